//! Arithmetic on pairs of 16-bit floats, each pair in a `u32`.

use crate::cpu::rounding::Format;
use crate::cpu::rounding::Mode::Nearest;

/// Applies `operation` to the operands' low halves, and to their high halves. `flushes` is PTX's `.ftz`.
#[inline]
fn by_halves(format: Format, flushes: bool, [a, b, c]: [u32; 3], operation: impl Fn(f64, f64, f64) -> f64) -> u32 {
    let flush = |bits| if flushes { format.flushed(bits) } else { bits };
    let half = |shift: u32| {
        let operand = |pair: u32| format.widen(flush(pair >> shift));
        flush(format.narrow(operation(operand(a), operand(b), operand(c)), Nearest)) << shift
    };
    half(0) | half(16)
}

/// PTX's `min`, which passes over a NaN and puts -0 below 0.
#[inline]
fn least(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
}

/// PTX's `.sat`.
#[inline]
fn saturated(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

macro_rules! common {
    ($type:literal, $format:ident: $add:ident $sub:ident $mul:ident $min:ident $max:ident $neg:ident $abs:ident) => {
        binary! {
            $type, $format:
            $add "add.rn." |a, b| sum(a, b, Nearest),
            $sub "sub.rn." |a, b| sum(a, -b, Nearest),
            $mul "mul.rn." |a, b| a * b,
            $min "min." |a, b| least(a, b),
            $max "max." |a, b| -least(-a, -b)
        }

        arithmetic! {
            $neg(a: u32) -> u32 = "=r,r", concat!("neg.", $type, " %0, %1;"), a ^ 0x8000_8000;
            $abs(a: u32) -> u32 = "=r,r", concat!("abs.", $type, " %0, %1;"), a & 0x7fff_7fff;
        }
    };
}

macro_rules! binary {
    ($type:literal, $format:ident: $($name:ident $instruction:literal |$a:ident, $b:ident| $meaning:expr),*) => {
        arithmetic! {$(
            $name(a: u32, b: u32) -> u32 = "=r,r,r", concat!($instruction, $type, " %0, %1, %2;"),
                by_halves($format, false, [a, b, 0], |$a, $b, _| $meaning);
        )*}
    };
}

macro_rules! fused {
    ($format:ident: $($name:ident $suffix:literal $flushes:literal $clamp:path),*) => {
        arithmetic! {$(
            $name(a: u32, b: u32, c: u32) -> u32 = "=r,r,r,r", concat!("fma.rn.", $suffix, " %0, %1, %2, %3;"),
                by_halves($format, $flushes, [a, b, c], |a, b, c| $clamp(sum(a * b, c, Nearest)));
        )*}
    };
}

/// Pairs of `f16`s, each in a `u32`. `sat` clamps to between 0 and 1, and `ftz` takes subnormal numbers for 0.
pub mod f16x2 {
    use core::convert::identity;

    use super::{Nearest, by_halves, least, saturated};
    use crate::cpu::rounding::{F16, relu, sum};
    use crate::instruction::arithmetic;

    common!("f16x2", F16: add_f16x2 sub_f16x2 mul_f16x2 min_f16x2 max_f16x2 neg_f16x2 abs_f16x2);

    fused! {
        F16: fma_f16x2 "f16x2" false identity, fma_ftz_f16x2 "ftz.f16x2" true identity,
        fma_relu_f16x2 "relu.f16x2" false relu, fma_ftz_relu_f16x2 "ftz.relu.f16x2" true relu,
        fma_sat_f16x2 "sat.f16x2" false saturated, fma_ftz_sat_f16x2 "ftz.sat.f16x2" true saturated
    }
}

/// Pairs of `bf16`s, each in a `u32`. `add`, `sub` and `mul` need sm_90.
pub mod bf16x2 {
    use core::convert::identity;

    use super::{Nearest, by_halves, least};
    use crate::cpu::rounding::{BF16, relu, sum};
    use crate::instruction::arithmetic;

    common!("bf16x2", BF16: add_bf16x2 sub_bf16x2 mul_bf16x2 min_bf16x2 max_bf16x2 neg_bf16x2 abs_bf16x2);
    fused!(BF16: fma_bf16x2 "bf16x2" false identity, fma_relu_bf16x2 "relu.bf16x2" false relu);
}
