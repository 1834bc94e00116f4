//! The operands of `ptx_asm!`.

/// A type that fits the constraint `KIND`. A narrower integer is extended, as `as` does.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not fit the PTX constraint {KIND}",
    note = "h is 16 bits, r 32, l 64 or a pointer, q 128, f an `f32`, d an `f64`, and n a constant integer"
)]
pub trait Register<const KIND: char, Bits> {
    fn bits(self) -> Bits;
    fn of_bits(bits: Bits) -> Self;
}

macro_rules! register {
    ($kind:literal: $($type:ty),*; $bits_type:ty, |$value:ident| $to:expr, |$bits:ident| $from:expr) => {$(
        impl Register<$kind, $bits_type> for $type {
            #[inline]
            fn bits(self) -> $bits_type {
                let $value = self;
                $to
            }

            #[inline]
            fn of_bits($bits: $bits_type) -> Self {
                $from
            }
        }
    )*};
    ($kind:literal: $($type:ty),*) => { register!($kind: $($type),*; u64, |value| value as _, |bits| bits as _); };
}

register!('h': u8, i8, u16, i16);
register!('r': u8, i8, u16, i16, u32, i32);
register!('l': u32, i32, u64, i64, usize, isize);
register!('n': u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
register!('r': bool; u64, |value| value as u64, |bits| bits as u32 != 0);
register!('r': f32; u64, |value| value.to_bits() as u64, |bits| f32::from_bits(bits as u32));
register!('f': f32; u64, |value| value.to_bits() as u64, |bits| f32::from_bits(bits as u32));
register!('l': f64; u64, |value| value.to_bits(), |bits| f64::from_bits(bits));
register!('d': f64; u64, |value| value.to_bits(), |bits| f64::from_bits(bits));
register!('q': u128, i128; (u64, u64),
    |value| (value as u64, (value >> 64) as u64), |bits| (bits.0 as u128 | (bits.1 as u128) << 64) as _);

macro_rules! pointer_registers {
    ($($type:ty),*) => {$(
        impl<T> Register<'l', u64> for $type {
            #[inline]
            fn bits(self) -> u64 {
                self as u64
            }

            #[inline]
            fn of_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
pointer_registers!(*const T, *mut T);

/// A template with its "C" operands spliced in. It has room to spare, since a length cannot depend on a generic.
pub struct Joined<const CAPACITY: usize>([u8; CAPACITY], usize);

impl<const CAPACITY: usize> Joined<CAPACITY> {
    /// Each piece ends at its first NUL, if it has one.
    pub const fn of(mut pieces: &[&[u8]]) -> Self {
        let mut joined = Self([0; CAPACITY], 0);
        while let [piece, others @ ..] = pieces {
            let mut piece = *piece;
            while let [byte @ 1..=255, rest @ ..] = piece {
                assert!(joined.1 < CAPACITY, "a \"C\" operand of ptx_asm! has at most 256 bytes");
                joined.0[joined.1] = *byte;
                joined.1 += 1;
                piece = rest;
            }
            pieces = others;
        }
        joined
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}
