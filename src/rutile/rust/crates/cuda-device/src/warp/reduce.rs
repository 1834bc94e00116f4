//! Combines the values of a warp's lanes, or of each run of `width` of them. Every device combines in one order.

use super::shuffle::{self, WarpShuffle};
use crate::cooperative_groups::ops::ReduceOp;
use crate::cpu::lanes::meet;
use crate::place::{first_lanes, lane, run_length, thread_count};
use crate::sys::rutile_on_gpu;

/// The mask of the first `count` lanes of this one's run.
#[inline]
pub fn lanes_of_run(width: u32, count: u32) -> u32 {
    first_lanes(count) << (lane() & !(width - 1))
}

/// Spelt out, as the optimiser may leave a loop that holds a shuffle.
macro_rules! for_each_distance {
    ($distance:ident in [$($each:literal),*] below $width:expr, $step:block) => {$(
        if $each < $width {
            let $distance: u32 = $each;
            $step
        }
    )*};
}

/// Over the whole of each run, which at a block's end may be short.
#[inline]
pub fn over_run<T: WarpShuffle, Op: ReduceOp<T>>(width: u32, mut value: T) -> T {
    let mask = lanes_of_run(width, width);
    // `redux.sync` serves one mask at a time, so shuffles are faster for the small parts of a warp.
    if Op::HAS_REDUX && width == 32 {
        return Op::redux(value);
    }
    if !rutile_on_gpu() || thread_count() & (width - 1) != 0 {
        return over_first::<T, Op>(width, run_length(width), value);
    }
    for_each_distance!(distance in [16, 8, 4, 2, 1] below width, {
        value = Op::combine(value, shuffle::xor(mask, value, distance, width));
    });
    value
}

/// Over the first `count` lanes of each run, which alone call it.
#[inline]
pub fn over_first<T: WarpShuffle, Op: ReduceOp<T>>(width: u32, count: u32, mut value: T) -> T {
    let (mask, rank) = (lanes_of_run(width, count), lane() & (width - 1));
    if !rutile_on_gpu() {
        return meet(mask, value.to_word(), |offers| {
            assert!(offers.lanes == mask, "none of a reduction's threads may have returned");
            let (mut values, mut at, mut distance) = ([value; 32], 0, width / 2);
            while at < count {
                values[(at & 31) as usize] = T::from_word(offers.of(lane() - rank + at));
                at += 1;
            }
            // The upper half of what is left folds onto the lower, last element first.
            while at > 1 {
                at -= 1;
                while distance > at {
                    distance /= 2;
                }
                let lower = ((at - distance) & 31) as usize;
                values[lower] = Op::combine(values[lower], values[(at & 31) as usize]);
            }
            values[0]
        });
    }
    for_each_distance!(distance in [16, 8, 4, 2, 1] below width, {
        let above = shuffle::down(mask, value, distance, width);
        if rank + distance < count {
            value = Op::combine(value, above);
        }
    });
    shuffle::at(mask, value, 0, width)
}

/// Over the lanes of each run up to this one.
#[inline]
pub fn scan<T: WarpShuffle, Op: ReduceOp<T>>(width: u32, mut value: T) -> T {
    let mut step = |distance| {
        let below = shuffle::up(lanes_of_run(width, width), value, distance, width);
        if lane() & (width - 1) >= distance {
            value = Op::combine(below, value);
        }
    };
    if rutile_on_gpu() {
        for_each_distance!(distance in [1, 2, 4, 8, 16] below width, { step(distance) });
    } else {
        let mut distance = 1;
        while distance < width {
            step(distance);
            distance *= 2;
        }
    }
    value
}

pub mod public {
    use crate::cooperative_groups::ops::{BitAnd, BitOr, BitXor, Max, Min, ReduceOp, Sum};
    use crate::cpu::lanes::meet;
    use crate::instruction::{Word, ptx};
    use crate::sys::rutile_on_gpu;

    macro_rules! redux {
        ($($name:ident: $type:ty, $op:ty, $suffix:literal;)*) => {$(
            #[doc = concat!("`redux.sync.", $suffix, "` over the lanes of `mask`.")]
            #[inline]
            pub fn $name(mask: u32, value: $type) -> $type {
                if rutile_on_gpu() {
                    return ptx!(warp, "=r,r,r", concat!("redux.sync.", $suffix, " %0, %1, %2;"), value, mask);
                }
                meet(mask, value.to_word(), |offers| {
                    let (mut lanes, mut total) = (offers.lanes, <$op as ReduceOp<$type>>::identity());
                    while lanes != 0 {
                        total = <$op>::combine(total, offers.of(lanes.trailing_zeros()) as $type);
                        lanes &= lanes - 1;
                    }
                    total
                })
            }
        )*};
    }

    redux! {
        redux_sync_add: u32, Sum, "add.u32";
        redux_sync_add_i32: i32, Sum, "add.s32";
        redux_sync_min_u32: u32, Min, "min.u32";
        redux_sync_min_i32: i32, Min, "min.s32";
        redux_sync_max_u32: u32, Max, "max.u32";
        redux_sync_max_i32: i32, Max, "max.s32";
        redux_sync_and: u32, BitAnd, "and.b32";
        redux_sync_or: u32, BitOr, "or.b32";
        redux_sync_xor: u32, BitXor, "xor.b32";
    }

    macro_rules! reductions {
        ($($whole:ident $partial:ident: $type:ty, $op:ty;)*) => {$(
            /// Over the warp, none of whose lanes may have returned. Each gets the result.
            #[inline]
            pub fn $whole(value: $type) -> $type {
                super::over_run::<$type, $op>(32, value)
            }

            /// Over the first `lanes` lanes, which alone call it. Each gets the result.
            #[inline]
            pub fn $partial(value: $type, lanes: u32) -> $type {
                assert!(crate::place::lane() < lanes, "only the lanes that a partial reduction counts may call it");
                super::over_first::<$type, $op>(32, if lanes < 32 { lanes } else { 32 }, value)
            }
        )*};
    }

    reductions! {
        reduce_sum_f32 reduce_sum_f32_partial: f32, Sum;
        reduce_min_f32 reduce_min_f32_partial: f32, Min;
        reduce_max_f32 reduce_max_f32_partial: f32, Max;
        reduce_sum_f64 reduce_sum_f64_partial: f64, Sum;
        reduce_min_f64 reduce_min_f64_partial: f64, Min;
        reduce_max_f64 reduce_max_f64_partial: f64, Max;
    }
}
