//! Conversions to and from narrow floats, which are held as their bits. The first of a pair is in the low bits.
//!
//! `rn` rounds to nearest even, `rna` to nearest with ties away from zero, and `rz` towards zero. `relu` makes what is
//! negative 0, and `satfinite` makes what is too large the largest finite number. The 8-bit formats need sm_89.

use crate::cpu::rounding::Mode::{self, Nearest, NearestAway, Zero};
use crate::cpu::rounding::{BF16, E4M3, E5M2, F16, Format, TF32, relu};
use crate::instruction::arithmetic;

const PLAIN: u32 = 0;
const RELU: u32 = 1;
const FINITE: u32 = 2;

#[inline]
fn narrow(value: f64, format: Format, mode: Mode, clamps: u32) -> u32 {
    let value = if clamps & RELU != 0 { relu(value) } else { value };
    format.narrow(if clamps & FINITE != 0 { format.finite(value) } else { value }, mode)
}

macro_rules! pairs {
    ($($name:ident -> $result:ty: $register:literal, $suffix:literal, $format:ident, $mode:ident, $clamps:expr;)*) => {
        arithmetic! {$(
            $name(low: f32, high: f32) -> $result = concat!($register, ",f,f"),
                concat!("cvt.", $suffix, ".f32 %0, %2, %1;"),
                (narrow(low as f64, $format, $mode, $clamps)
                    | narrow(high as f64, $format, $mode, $clamps) << (<$result>::BITS / 2)) as $result;
        )*}
    };
}

pairs! {
    cvt_f16x2_f32 -> u32: "=r", "rn.f16x2", F16, Nearest, PLAIN;
    cvt_rz_f16x2_f32 -> u32: "=r", "rz.f16x2", F16, Zero, PLAIN;
    cvt_rn_relu_f16x2_f32 -> u32: "=r", "rn.relu.f16x2", F16, Nearest, RELU;
    cvt_bf16x2_f32 -> u32: "=r", "rn.bf16x2", BF16, Nearest, PLAIN;
    cvt_rz_bf16x2_f32 -> u32: "=r", "rz.bf16x2", BF16, Zero, PLAIN;
    cvt_rn_relu_bf16x2_f32 -> u32: "=r", "rn.relu.bf16x2", BF16, Nearest, RELU;
    cvt_rn_satfinite_e4m3x2_f32 -> u16: "=h", "rn.satfinite.e4m3x2", E4M3, Nearest, FINITE;
    cvt_rn_satfinite_relu_e4m3x2_f32 -> u16: "=h", "rn.satfinite.relu.e4m3x2", E4M3, Nearest, FINITE | RELU;
    cvt_rn_satfinite_e5m2x2_f32 -> u16: "=h", "rn.satfinite.e5m2x2", E5M2, Nearest, FINITE;
    cvt_rn_satfinite_relu_e5m2x2_f32 -> u16: "=h", "rn.satfinite.relu.e5m2x2", E5M2, Nearest, FINITE | RELU;
}

/// Converts the two numbers of `from` bits each in `pair`, to `to` bits each.
#[inline]
fn recode(pair: u32, (source, from): (Format, u32), (target, to): (Format, u32), clamps: u32) -> u32 {
    narrow(source.widen(pair), target, Nearest, clamps)
        | narrow(source.widen(pair >> from), target, Nearest, clamps) << to
}

macro_rules! between_halves_and_bytes {
    ($($narrow:ident $widen:ident: $relu:literal, $name:literal, $format:ident, $clamps:ident;)*) => {
        arithmetic! {$(
            $narrow(pair: u32) -> u16 = "=h,r", concat!("cvt.rn.satfinite", $relu, ".", $name, ".f16x2 %0, %1;"),
                recode(pair, (F16, 16), ($format, 8), $clamps | FINITE) as u16;
            $widen(pair: u16) -> u32 = "=r,h", concat!("cvt.rn", $relu, ".f16x2.", $name, " %0, %1;"),
                recode(pair as u32, ($format, 8), (F16, 16), $clamps);
        )*}
    };
}

between_halves_and_bytes! {
    cvt_rn_satfinite_e4m3x2_f16x2 cvt_rn_f16x2_e4m3x2: "", "e4m3x2", E4M3, PLAIN;
    cvt_rn_satfinite_relu_e4m3x2_f16x2 cvt_rn_relu_f16x2_e4m3x2: ".relu", "e4m3x2", E4M3, RELU;
    cvt_rn_satfinite_e5m2x2_f16x2 cvt_rn_f16x2_e5m2x2: "", "e5m2x2", E5M2, PLAIN;
    cvt_rn_satfinite_relu_e5m2x2_f16x2 cvt_rn_relu_f16x2_e5m2x2: ".relu", "e5m2x2", E5M2, RELU;
}

macro_rules! to_tf32 {
    ($($name:ident: $suffix:literal, $mode:ident, $clamps:expr;)*) => {
        arithmetic! {$(
            $name(value: f32) -> u32 = "=r,f", concat!("cvt.", $suffix, ".tf32.f32 %0, %1;"),
                narrow(value as f64, TF32, $mode, $clamps) << 13;
        )*}
    };
}

to_tf32! {
    cvt_rna_tf32_f32: "rna", NearestAway, PLAIN;
    cvt_rna_satfinite_tf32_f32: "rna.satfinite", NearestAway, FINITE;
    cvt_rn_tf32_f32: "rn", Nearest, PLAIN;
    cvt_rn_relu_tf32_f32: "rn.relu", Nearest, RELU;
    cvt_rz_tf32_f32: "rz", Zero, PLAIN;
    cvt_rz_relu_tf32_f32: "rz.relu", Zero, RELU;
}

arithmetic! {
    f32_to_bf16_rne(value: f32) -> u16 = "=h,f", "cvt.rn.bf16.f32 %0, %1;", BF16.narrow(value as f64, Nearest) as u16;
    cvt_f32_f16x2_lo(pair: u32) -> f32 =
        "=f,r", "{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low; }", F16.widen(pair) as f32;
    cvt_f32_f16x2_hi(pair: u32) -> f32 =
        "=f,r", "{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high; }", F16.widen(pair >> 16) as f32;
}

#[inline]
pub fn cvt_f32x2_f16x2(pair: u32) -> (f32, f32) {
    (cvt_f32_f16x2_lo(pair), cvt_f32_f16x2_hi(pair))
}

#[inline]
pub fn bf16_to_f32(bits: u16) -> f32 {
    cvt_f32_bf16x2_lo(bits as u32)
}

#[inline]
pub fn cvt_f32_bf16x2_lo(pair: u32) -> f32 {
    f32::from_bits(pair << 16)
}

#[inline]
pub fn cvt_f32_bf16x2_hi(pair: u32) -> f32 {
    f32::from_bits(pair & 0xffff_0000)
}

#[inline]
pub fn cvt_f32x2_bf16x2(pair: u32) -> (f32, f32) {
    (cvt_f32_bf16x2_lo(pair), cvt_f32_bf16x2_hi(pair))
}

/// Drops the low bits, so a NaN whose payload is all in them becomes infinite.
#[inline]
pub fn f32_to_bf16(value: f32) -> u16 {
    (value.to_bits() >> 16) as u16
}

#[inline]
pub const fn pack_bf16_pair(low: u16, high: u16) -> u32 {
    low as u32 | (high as u32) << 16
}

pub use pack_bf16_pair as pack_f16_pair;

/// Packs the [`f32_to_bf16`] of each.
#[inline]
pub fn f32_pair_to_packed_bf16(low: f32, high: f32) -> u32 {
    pack_bf16_pair(f32_to_bf16(low), f32_to_bf16(high))
}
