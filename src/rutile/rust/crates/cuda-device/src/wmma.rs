//! A warp's tensor-core instructions, only on a GPU. Fragments are laid out as the PTX manual says.
//!
//! # Safety
//! The whole warp must make the same call. An address must be that of a row of 16 bytes in shared memory, so aligned.

#![allow(clippy::missing_safety_doc)]

use crate::instruction::{Word, ptx, shared};

macro_rules! loads {
    ($($name:ident -> $result:ty: $shape:literal, $constraints:literal, $operands:literal,
        [$($word:ident),*] $made:expr;)*) => {$(
        #[doc = concat!("`ldmatrix.m8n8.", $shape, "`: each run of eight lanes gives the rows of one matrix.")]
        #[inline]
        pub unsafe fn $name(row: *const u32) -> $result {
            let [$($word),*] = ptx!([size_of::<$result>() / 4] barrier, $constraints,
                concat!("ldmatrix.sync.aligned.m8n8.", $shape, ".shared.b16 ", $operands), shared(row));
            $(let $word = $word as u32;)*
            $made
        }
    )*};
}

loads! {
    ldmatrix_x1 -> u32: "x1", "=r,r", "{%0}, [%1];", [a] a;
    ldmatrix_x1_trans -> u32: "x1.trans", "=r,r", "{%0}, [%1];", [a] a;
    ldmatrix_x2 -> [u32; 2]: "x2", "=r,=r,r", "{%0, %1}, [%2];", [a, b] [a, b];
    ldmatrix_x2_trans -> [u32; 2]: "x2.trans", "=r,=r,r", "{%0, %1}, [%2];", [a, b] [a, b];
    ldmatrix_x4 -> [u32; 4]: "x4", "=r,=r,=r,=r,r", "{%0, %1, %2, %3}, [%4];", [a, b, c, d] [a, b, c, d];
    ldmatrix_x4_trans -> [u32; 4]: "x4.trans", "=r,=r,=r,=r,r", "{%0, %1, %2, %3}, [%4];", [a, b, c, d] [a, b, c, d];
}

macro_rules! stores {
    ($($name:ident($($word:ident),*): $shape:literal, $constraints:literal, $operands:literal;)*) => {$(
        #[doc = concat!("`stmatrix.m8n8.", $shape, "`, which needs sm_90.")]
        #[inline]
        pub unsafe fn $name(row: *mut u8, $($word: u32),*) {
            ptx!(barrier, $constraints, concat!("stmatrix.sync.aligned.m8n8.", $shape, ".shared.b16 [%0], ", $operands),
                shared(row), $($word),*)
        }
    )*};
}

stores! {
    stmatrix_m8n8_x2(a, b): "x2", "r,r,r", "{%1, %2};";
    stmatrix_m8n8_x2_trans(a, b): "x2.trans", "r,r,r", "{%1, %2};";
    stmatrix_m8n8_x4(a, b, c, d): "x4", "r,r,r,r,r", "{%1, %2, %3, %4};";
    stmatrix_m8n8_x4_trans(a, b, c, d): "x4.trans", "r,r,r,r,r", "{%1, %2, %3, %4};";
}

/// Transposes an 8 by 8 matrix of 16-bit numbers.
#[inline]
pub unsafe fn movmatrix_trans_b16(fragment: u32) -> u32 {
    ptx!(warp, "=r,r", "movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;", fragment)
}

macro_rules! products {
    ($($name:ident: $total:ty, $constraints:literal, $suffix:literal;)*) => {$(
        #[doc = concat!("`c + a * b`, by `mma.", $suffix, "`.")]
        #[inline]
        pub unsafe fn $name(c: [$total; 4], a: [u32; 4], b: [u32; 2]) -> [$total; 4] {
            let d = ptx!([4] warp, concat!($constraints, ",r,r,r,r,r,r"),
                concat!("mma.sync.aligned.", $suffix,
                    " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"),
                c[0], c[1], c[2], c[3], a[0], a[1], a[2], a[3], b[0], b[1]);
            [Word::from_word(d[0]), Word::from_word(d[1]), Word::from_word(d[2]), Word::from_word(d[3])]
        }
    )*};
}

products! {
    mma_m16n8k16_f32_f16: f32, "+f,+f,+f,+f", "m16n8k16.row.col.f32.f16.f16.f32";
    mma_m16n8k16_f32_bf16: f32, "+f,+f,+f,+f", "m16n8k16.row.col.f32.bf16.bf16.f32";
    mma_m16n8k8_f32_tf32: f32, "+f,+f,+f,+f", "m16n8k8.row.col.f32.tf32.tf32.f32";
    mma_m16n8k32_s32_s8: i32, "+r,+r,+r,+r", "m16n8k32.row.col.s32.s8.s8.s32";
}

/// `c + a * b`, by `mma.m8n8k4` of `f64`.
#[inline]
pub unsafe fn mma_m8n8k4_f64(c: [f64; 2], a: f64, b: f64) -> [f64; 2] {
    let [low, high] = ptx!([2] warp, "+d,+d,d,d",
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};", c[0], c[1], a, b);
    [f64::from_bits(low), f64::from_bits(high)]
}
