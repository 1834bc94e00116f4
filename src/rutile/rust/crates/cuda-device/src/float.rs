//! Float arithmetic that is rounded as it says and never fused, and the GPU's fast approximations.
//!
//! `rn` rounds to nearest even, `rz` towards zero, `rm` down and `rp` up. `ftz` takes subnormal numbers for 0. On the
//! CPU an approximation is the C library's result, which is nearer the truth.

use crate::cpu::rounding::Mode::{Down, Nearest, Up, Zero};
use crate::cpu::rounding::{F32, sum};
use crate::instruction::arithmetic;

unsafe extern "C" {
    safe fn sqrt(x: f64) -> f64;
    safe fn fma(a: f64, b: f64, c: f64) -> f64;
    safe fn exp2f(x: f32) -> f32;
    safe fn log2f(x: f32) -> f32;
    safe fn sinf(x: f32) -> f32;
    safe fn cosf(x: f32) -> f32;
    safe fn tanhf(x: f32) -> f32;
}

// An `f64` holds a product of `f32`s exactly, and a quotient or a root too closely for its rounding to matter.
macro_rules! rounded {
    ($($suffix:literal $mode:ident:
        $add:ident $sub:ident $mul:ident $div:ident $fma:ident $rcp:ident $sqrt:ident;)*) => {
        $(rounded! {
            @each $suffix $mode:
            $add(a, b) "=f,f,f" "add" "%1, %2" sum(a, b, $mode);
            $sub(a, b) "=f,f,f" "sub" "%1, %2" sum(a, -b, $mode);
            $mul(a, b) "=f,f,f" "mul" "%1, %2" a * b;
            $div(a, b) "=f,f,f" "div" "%1, %2" a / b;
            $fma(a, b, c) "=f,f,f,f" "fma" "%1, %2, %3" sum(a * b, c, $mode);
            $rcp(a) "=f,f" "rcp" "%1" 1.0 / a;
            $sqrt(a) "=f,f" "sqrt" "%1" sqrt(a);
        })*
    };
    (@each $suffix:literal $mode:ident:
        $($name:ident($($operand:ident),*) $constraints:literal $instruction:literal $operands:literal
        $exact:expr;)*) => {
        arithmetic! {$(
            $name($($operand: f32),*) -> f32 =
                $constraints, concat!($instruction, $suffix, ".f32 %0, ", $operands, ";"), {
                $(let $operand = $operand as f64;)*
                f32::from_bits(F32.narrow($exact, $mode))
            };
        )*}
    };
}

rounded! {
    ".rn" Nearest: add_rn_f32 sub_rn_f32 mul_rn_f32 div_rn_f32 fma_rn_f32 rcp_rn_f32 sqrt_rn_f32;
    ".rz" Zero: add_rz_f32 sub_rz_f32 mul_rz_f32 div_rz_f32 fma_rz_f32 rcp_rz_f32 sqrt_rz_f32;
    ".rm" Down: add_rm_f32 sub_rm_f32 mul_rm_f32 div_rm_f32 fma_rm_f32 rcp_rm_f32 sqrt_rm_f32;
    ".rp" Up: add_rp_f32 sub_rp_f32 mul_rp_f32 div_rp_f32 fma_rp_f32 rcp_rp_f32 sqrt_rp_f32;
}

/// Hides where a number came from, so that a product is not fused with a sum.
#[inline]
fn settled(value: f64) -> f64 {
    unsafe { (&raw const value).read_volatile() }
}

arithmetic! {
    add_rn_f64(a: f64, b: f64) -> f64 = "=d,d,d", "add.rn.f64 %0, %1, %2;", settled(a) + settled(b);
    sub_rn_f64(a: f64, b: f64) -> f64 = "=d,d,d", "sub.rn.f64 %0, %1, %2;", settled(a) - settled(b);
    mul_rn_f64(a: f64, b: f64) -> f64 = "=d,d,d", "mul.rn.f64 %0, %1, %2;", settled(a * b);
    div_rn_f64(a: f64, b: f64) -> f64 = "=d,d,d", "div.rn.f64 %0, %1, %2;", a / b;
    fma_rn_f64(a: f64, b: f64, c: f64) -> f64 = "=d,d,d,d", "fma.rn.f64 %0, %1, %2, %3;", fma(a, b, c);
    rcp_rn_f64(a: f64) -> f64 = "=d,d", "rcp.rn.f64 %0, %1;", 1.0 / a;
    sqrt_rn_f64(a: f64) -> f64 = "=d,d", "sqrt.rn.f64 %0, %1;", sqrt(a);
    tanh_approx_f32(a: f32) -> f32 = "=f,f", "tanh.approx.f32 %0, %1;", tanhf(a);
}

#[inline]
fn flushed(value: f32) -> f32 {
    f32::from_bits(F32.flushed(value.to_bits()))
}

macro_rules! approximations {
    ($($name:ident $flushing:ident: $instruction:literal, |$a:ident| $meaning:expr;)*) => {
        arithmetic! {$(
            $name($a: f32) -> f32 = "=f,f", concat!($instruction, ".approx.f32 %0, %1;"), $meaning;
            $flushing(a: f32) -> f32 = "=f,f", concat!($instruction, ".approx.ftz.f32 %0, %1;"),
                flushed($name(flushed(a)));
        )*}
    };
}

approximations! {
    ex2_approx_f32 ex2_approx_ftz_f32: "ex2", |a| exp2f(a);
    lg2_approx_f32 lg2_approx_ftz_f32: "lg2", |a| log2f(a);
    sin_approx_f32 sin_approx_ftz_f32: "sin", |a| sinf(a);
    cos_approx_f32 cos_approx_ftz_f32: "cos", |a| cosf(a);
    rcp_approx_f32 rcp_approx_ftz_f32: "rcp", |a| 1.0 / a;
    sqrt_approx_f32 sqrt_approx_ftz_f32: "sqrt", |a| sqrt(a as f64) as f32;
    rsqrt_approx_f32 rsqrt_approx_ftz_f32: "rsqrt", |a| (1.0 / sqrt(a as f64)) as f32;
}
