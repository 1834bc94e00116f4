//! Instructions on the parts of a word.

/// `c` plus the products of the parts of `a` with as many low bytes of `b`: four bytes, or two halves. It wraps.
pub mod dotprod {
    use crate::instruction::arithmetic;

    macro_rules! products {
        ($($name:ident: $instruction:literal, $sum:ty, $part:ty, $byte:ty, $($at:literal)*;)*) => {
            arithmetic! {$(
                $name(a: u32, b: u32, c: $sum) -> $sum = "=r,r,r,r", concat!($instruction, " %0, %1, %2, %3;"),
                    c $(.wrapping_add(
                        (a >> (<$part>::BITS * $at)) as $part as $sum * (b >> (8 * $at)) as $byte as $sum
                    ))*;
            )*}
        };
    }

    products! {
        dp4a_s32: "dp4a.s32.s32", i32, i8, i8, 0 1 2 3;
        dp4a_u32: "dp4a.u32.u32", u32, u8, u8, 0 1 2 3;
        dp2a_s32: "dp2a.lo.s32.s32", i32, i16, i8, 0 1;
        dp2a_u32: "dp2a.lo.u32.u32", u32, u16, u8, 0 1;
    }
}

/// Picks four of the eight bytes of `a` and `b`, which are numbered from `a`'s lowest.
pub mod prmt {
    use crate::instruction::arithmetic;

    #[inline]
    fn picked(a: u32, b: u32, selectors: u32) -> u32 {
        let byte = |at: u32| {
            let selector = selectors >> (4 * at);
            let byte = (((b as u64) << 32 | a as u64) >> (8 * (selector & 7))) as i8;
            ((if selector & 8 != 0 { byte >> 7 } else { byte }) as u8 as u32) << (8 * at)
        };
        byte(0) | byte(1) | byte(2) | byte(3)
    }

    arithmetic! {
        /// Each of the four low nibbles of `selectors` names a byte. With its top bit set it gives that byte's sign.
        prmt(a: u32, b: u32, selectors: u32) -> u32 = "=r,r,r,r", "prmt.b32 %0, %1, %2, %3;", picked(a, b, selectors);
    }

    macro_rules! modes {
        ($($name:ident: $mode:literal, $selectors:literal;)*) => {
            arithmetic! {$(
                #[doc = concat!("[`prmt`] by one of the selectors in ", stringify!($selectors), ", from the right.")]
                $name(a: u32, b: u32, which: u32) -> u32 = "=r,r,r,r", concat!("prmt.b32.", $mode, " %0, %1, %2, %3;"),
                    picked(a, b, ($selectors >> (16 * (which & 3))) as u32);
            )*}
        };
    }

    modes! {
        prmt_f4e: "f4e", 0x6543_5432_4321_3210_u64;
        prmt_b4e: "b4e", 0x0123_7012_6701_5670_u64;
    }

    macro_rules! modes_of_one_word {
        ($($name:ident: $mode:literal, $selectors:literal;)*) => {
            arithmetic! {$(
                #[doc = concat!("[`prmt`] by one of the selectors in ", stringify!($selectors), ", from the right.")]
                $name(a: u32, which: u32) -> u32 = "=r,r,r", concat!("prmt.b32.", $mode, " %0, %1, 0, %2;"),
                    picked(a, 0, ($selectors >> (16 * (which & 3))) as u32);
            )*}
        };
    }

    modes_of_one_word! {
        prmt_rc8: "rc8", 0x3333_2222_1111_0000_u64;
        prmt_ecl: "ecl", 0x3333_3222_3211_3210_u64;
        prmt_ecr: "ecr", 0x3210_2210_1110_0000_u64;
        prmt_rc16: "rc16", 0x3232_1010_3232_1010_u64;
    }
}

/// The least or greatest of two integers, or 0 if that is negative. It needs sm_90.
pub mod int {
    crate::instruction::arithmetic! {
        min_relu_s32(a: i32, b: i32) -> i32 = "=r,r,r", "min.relu.s32 %0, %1, %2;", a.min(b).max(0);
        max_relu_s32(a: i32, b: i32) -> i32 = "=r,r,r", "max.relu.s32 %0, %1, %2;", a.max(b).max(0);
    }
}

/// Pairs of 16-bit integers, each in a `u32`. `relu` makes what is negative 0. They need sm_90.
pub mod i16x2 {
    macro_rules! by_halves {
        ($($name:ident: $instruction:literal, $type:ty, $pick:ident, $floor:expr;)*) => {
            crate::instruction::arithmetic! {$(
                $name(a: u32, b: u32) -> u32 = "=r,r,r", concat!($instruction, " %0, %1, %2;"), {
                    let half = |shift: u32| {
                        (((a >> shift) as $type).$pick((b >> shift) as $type).max($floor) as u16 as u32) << shift
                    };
                    half(0) | half(16)
                };
            )*}
        };
    }

    by_halves! {
        min_s16x2: "min.s16x2", i16, min, i16::MIN;
        max_s16x2: "max.s16x2", i16, max, i16::MIN;
        min_u16x2: "min.u16x2", u16, min, 0;
        max_u16x2: "max.u16x2", u16, max, 0;
        min_relu_s16x2: "min.relu.s16x2", i16, min, 0;
        max_relu_s16x2: "max.relu.s16x2", i16, max, 0;
    }
}
