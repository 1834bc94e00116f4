//! What reductions and scans combine values with. Integers wrap, and `Min` and `Max` pass over a NaN.

use crate::warp;

/// An associative and commutative operation.
pub trait ReduceOp<T> {
    /// Whether one instruction reduces a warp, as [`Self::redux`].
    #[doc(hidden)]
    const HAS_REDUX: bool = false;

    #[doc(hidden)]
    #[inline]
    fn redux(_value: T) -> T {
        unreachable!()
    }

    fn identity() -> T;
    fn combine(a: T, b: T) -> T;
}

macro_rules! operations {
    ($($name:ident { $($type:ty = $identity:expr, |$a:ident, $b:ident| $combined:expr $(, $redux:ident)?;)* })*) => {$(
        pub struct $name;

        $(impl ReduceOp<$type> for $name {
            $(
                const HAS_REDUX: bool = true;

                #[inline]
                fn redux(value: $type) -> $type {
                    warp::$redux(u32::MAX, value)
                }
            )?

            #[inline]
            fn identity() -> $type {
                $identity
            }

            #[inline]
            fn combine($a: $type, $b: $type) -> $type {
                $combined
            }
        })*
    )*};
}

operations! {
    Sum {
        u32 = 0, |a, b| a.wrapping_add(b), redux_sync_add;
        i32 = 0, |a, b| a.wrapping_add(b), redux_sync_add_i32;
        u64 = 0, |a, b| a.wrapping_add(b);
        i64 = 0, |a, b| a.wrapping_add(b);
        f32 = 0.0, |a, b| a + b;
        f64 = 0.0, |a, b| a + b;
    }
    Min {
        u32 = u32::MAX, |a, b| a.min(b), redux_sync_min_u32;
        i32 = i32::MAX, |a, b| a.min(b), redux_sync_min_i32;
        u64 = u64::MAX, |a, b| a.min(b);
        i64 = i64::MAX, |a, b| a.min(b);
        f32 = f32::INFINITY, |a, b| a.min(b);
        f64 = f64::INFINITY, |a, b| a.min(b);
    }
    Max {
        u32 = 0, |a, b| a.max(b), redux_sync_max_u32;
        i32 = i32::MIN, |a, b| a.max(b), redux_sync_max_i32;
        u64 = 0, |a, b| a.max(b);
        i64 = i64::MIN, |a, b| a.max(b);
        f32 = f32::NEG_INFINITY, |a, b| a.max(b);
        f64 = f64::NEG_INFINITY, |a, b| a.max(b);
    }
    BitAnd {
        u32 = !0, |a, b| a & b, redux_sync_and;
        u64 = !0, |a, b| a & b;
    }
    BitOr {
        u32 = 0, |a, b| a | b, redux_sync_or;
        u64 = 0, |a, b| a | b;
    }
    BitXor {
        u32 = 0, |a, b| a ^ b, redux_sync_xor;
        u64 = 0, |a, b| a ^ b;
    }
}
