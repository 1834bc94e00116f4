"""Every arithmetic function, in one kernel that is written from the tables here."""

import itertools
import math
import operator
from functools import partial

import numpy as np
import pytest

from tests.rust.intrinsics.references import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    TF32,
    extreme,
    fused,
    packed,
    parts,
    quotient,
    relu,
    root,
)
from tests.rust.support import load

# A table maps a call to what it gives for the words a, b and c. In the call, x, y and z are those words as `f32`s.


def rounded_floats():
    def meaning(exact, mode, *words):
        return [F32.rounded(exact(*map(F32.value, words), mode), mode)]

    for mode, (name, operands, exact) in itertools.product(
        ("rn", "rz", "rm", "rp"),
        [
            ("add", "x, y", lambda x, y, _, mode: fused(x, 1, y, mode)),
            ("sub", "x, y", lambda x, y, _, mode: fused(x, 1, -y, mode)),
            ("mul", "x, y", lambda x, y, *_: x * y),
            ("div", "x, y", lambda x, y, *_: quotient(x, y)),
            ("fma", "x, y, z", fused),
            ("rcp", "x", lambda x, *_: quotient(1, x)),
            ("sqrt", "x", lambda x, *_: root(x)),
        ],
    ):
        yield f"float::{name}_{mode}_f32({operands}).to_bits()", F32, partial(meaning, exact, mode)


def pairs_of_halves():
    def meaning(form, exact, flush, *words):
        halves = zip(*(parts(word, 16) for word in words), strict=True)
        return [flush(form.rounded(exact(*(flush(form.value(bits)) for bits in half)))) for half in halves]

    def saturated(*operands):
        return min(exact, 1) if (exact := fused(*operands)) > 0 else 0

    common = [
        ("add", "a, b", lambda a, b, _: fused(a, 1, b)),
        ("sub", "a, b", lambda a, b, _: fused(a, 1, -b)),
        ("mul", "a, b", lambda a, b, _: a * b),
        ("min", "a, b", lambda a, b, _: extreme(min, a, b)),
        ("max", "a, b", lambda a, b, _: extreme(max, a, b)),
        ("neg", "a", lambda a, *_: -a),
        ("abs", "a", lambda a, *_: abs(a)),
        ("fma", "a, b, c", fused),
        ("fma_relu", "a, b, c", lambda *operands: relu(fused(*operands))),
    ]
    more = [("fma_ftz", *common[-2][1:]), ("fma_ftz_relu", *common[-1][1:])]
    more += [(name, "a, b, c", saturated) for name in ("fma_sat", "fma_ftz_sat")]
    for module, form, functions in ("f16x2", F16, common + more), ("bf16x2", BF16, common):
        for name, operands, exact in functions:
            flush = form.flushed if "ftz" in name else float
            yield f"{module}::{name}_{module}({operands})", form, partial(meaning, form, exact, flush)


def conversions():
    def narrowed(name, form, *values):
        mode = next((mode for mode in ("rz", "rna") if mode in name), "rn")
        values = [relu(x) if "relu" in name else x for x in values]
        return [form.rounded(form.finite(x) if "satfinite" in name else x, mode) for x in values]

    def from_floats(name, form, count, *words):
        return narrowed(name, form, *map(F32.value, words[:count]))

    def from_pair(name, form, source, word, *_):
        return narrowed(name, form, *map(source.value, parts(word, source.width)[:2]))

    for kind, form in ("f16x2", F16), ("bf16x2", BF16):
        for name in "cvt", "cvt_rz", "cvt_rn_relu":
            yield f"convert::{name}_{kind}_f32(x, y)", form, partial(from_floats, name, form, 2)
        for at in 0, 1:
            call = f"convert::cvt_f32x2_{kind}(a).{at}.to_bits()"
            yield call, F32, lambda a, *_, form=form, at=at: [form.value(parts(a, 16)[at])]
    for (kind, form), clamp in itertools.product([("e4m3x2", E4M3), ("e5m2x2", E5M2)], ["", "_relu"]):
        name = f"convert::cvt_rn_satfinite{clamp}_{kind}"
        yield f"{name}_f32(x, y) as u32", form, partial(from_floats, name, form, 2)
        yield f"{name}_f16x2(a) as u32", form, partial(from_pair, name, form, F16)
        yield f"convert::cvt_rn{clamp}_f16x2_{kind}(a as u16)", F16, partial(from_pair, clamp, F16, form)
    for name in "rna", "rna_satfinite", "rn", "rn_relu", "rz", "rz_relu":
        # The low bits mean nothing, and a NaN's payload may be all in them.
        call = f"if x.is_nan() {{ a }} else {{ convert::cvt_{name}_tf32_f32(x) & !0x1fff }}"
        yield call, F32, partial(from_floats, name, TF32, 1)
    yield "convert::bf16_to_f32(convert::f32_to_bf16_rne(x)).to_bits()", F32, partial(from_floats, "", BF16, 1)


def integers():
    def dot(width, is_signed, a, b, c):
        return (c + sum(map(operator.mul, parts(a, width, is_signed), parts(b, 8, is_signed)))) % 2**32

    def picked(source_of, a, b, c):
        return packed([(parts(a, 8) + parts(b, 8))[source_of(at, c % 4) % 8] for at in range(4)], 8)

    def permuted(a, b, c):
        source = parts(a, 8, True) + parts(b, 8, True)
        return packed([source[nibble % 8] >> 7 * (nibble > 7) for nibble in parts(c, 4)[:4]], 8)

    def either(pick, width, is_signed, floor, a, b, _):
        return packed([max(x, floor) for x in map(pick, parts(a, width, is_signed), parts(b, width, is_signed))], width)

    for name, width in ("dp4a", 8), ("dp2a", 16):
        yield f"dotprod::{name}_u32(a, b, c)", partial(dot, width, False)
        yield f"dotprod::{name}_s32(a, b, c as i32) as u32", partial(dot, width, True)
    yield "prmt::prmt(a, b, c)", permuted
    yield "prmt::prmt_f4e(a, b, c)", partial(picked, operator.add)
    yield "prmt::prmt_b4e(a, b, c)", partial(picked, lambda at, which: which - at)
    yield "prmt::prmt_rc8(a, c)", partial(picked, lambda _, which: which)
    yield "prmt::prmt_ecl(a, c)", partial(picked, max)
    yield "prmt::prmt_ecr(a, c)", partial(picked, min)
    yield "prmt::prmt_rc16(a, c)", partial(picked, lambda at, which: at % 2 + which % 2 * 2)
    for pick in min, max:
        yield f"int::{pick.__name__}_relu_s32(a as i32, b as i32) as u32", partial(either, pick, 32, True, 0)
        yield f"i16x2::{pick.__name__}_relu_s16x2(a, b)", partial(either, pick, 16, True, 0)
        yield f"i16x2::{pick.__name__}_s16x2(a, b)", partial(either, pick, 16, True, -(2**15))
        yield f"i16x2::{pick.__name__}_u16x2(a, b)", partial(either, pick, 16, False, 0)
    yield "convert::f32_pair_to_packed_bf16(x, y)", lambda a, b, _: packed([a >> 16, b >> 16], 16)
    yield "swizzle::Swizzle::<3, 4, 3>::apply(a as usize) as u32", lambda a, *_: a ^ (a // 128 % 8 * 16)
    yield "CuSimd::new([a, b, c]).z() ^ CuSimd::new([a, b])[c as usize & 1]", lambda a, b, c: c ^ (a, b)[c & 1]
    vectors = "vector::as_vectors::<vector::U32x2>(&vector::U32x4::new([a, b, c, c]).as_slice()[c as usize & 1..][..2])"
    yield f"{vectors}.map_or(7, |pairs| pairs[0].to_array()[1])", lambda a, b, c: 7 if c & 1 else b


FLOATS = [*rounded_floats(), *pairs_of_halves(), *conversions()]
INTEGERS = dict(integers())
APPROXIMATIONS = {
    f"float::{name}_approx{flush}_f32((a % 3000 + 1) as f32 / 1024.0).to_bits()": function
    for name, function in [
        *[("ex2", np.exp2), ("lg2", np.log2), ("sin", np.sin), ("cos", np.cos), ("tanh", np.tanh)],
        *[("rcp", np.reciprocal), ("sqrt", np.sqrt), ("rsqrt", lambda x: x**-0.5)],
    ]
    for flush in ("", "_ftz")[: 1 + (name != "tanh")]
}
# The low word of each shows any difference in rounding. `p` and `q` have full significands.
DOUBLES = {
    "float::add_rn_f64(p * q, -1.0)": lambda p, q: p * q - 1,
    "float::sub_rn_f64(1.0, p * q)": lambda p, q: 1 - p * q,
    "(float::mul_rn_f64(p, q) - 1.0)": lambda p, q: p * q - 1,
    "float::fma_rn_f64(p, q, -1.0)": lambda p, q: float(fused(p, q, -1)),
    "float::div_rn_f64(p, q)": operator.truediv,
    "float::rcp_rn_f64(p)": lambda p, _: 1 / p,
    "float::sqrt_rn_f64(p)": lambda p, _: math.sqrt(p),
}
CALLS = [*(call for call, *_ in FLOATS), *INTEGERS, *APPROXIMATIONS, *(f"{call}.to_bits() as u32" for call in DOUBLES)]
SOURCE = """
use cuda_device::*;

#[kernel]
pub fn everything(words: &[u32], mut out: DisjointSlice<u32>) {
    let i = thread::index_1d().get();
    if (i + 1) * COUNT <= out.len() {
        let (a, b, c) = (words[3 * i], words[3 * i + 1], words[3 * i + 2]);
        let (x, y, z) = (f32::from_bits(a), f32::from_bits(b), f32::from_bits(c));
        let (p, q) = (a as f64 / 3e9 + 0.5, b as f64 / 7e9 + 0.5);
        unsafe { out.as_mut_ptr().cast::<[u32; COUNT]>().add(i).write([CALLS]) }
    }
}
"""


def operands():
    random = np.random.default_rng(1)
    edges = [0, 1, 0x0080_0400, 0x3F80_0000, 0x3F80_8000, 0x3F80_1000, 0x3C00_3C01, 0x43E8_5F40, 0x477F_F000]
    edges += [0x7BFF_7BFF, 0x7C00_7C00, 0x7F7F_FFFF, 0x7F80_0000, 0x7FC0_7E00, 0x3380_1000, 0x0D80_0001]
    edges += [edge ^ 0x8000_8000 for edge in edges] + [0x8000_0000, 0xBF80_0000, 0xFF80_0000]
    cancelling = [[0x3F80_0000, 0xBF80_0000, 0x3F80_0000], [0, 0x8000_8000, 0x8000_8000], [0x8000_8000, 0, 0]]
    # Each product lies halfway between two numbers, and the tiny addend decides which is nearer.
    ties = [[0x3F80_0800, 0x3F80_0800, 1], [0x3F88_3F88, 0x3F88_3F88, 0x0080_8080]]
    ordinary = random.normal(size=(24, 3)).astype(np.float32).view(np.uint32)
    mixed = np.transpose([edges, random.permutation(edges), random.permutation(edges)])
    return np.uint32([*cancelling, *ties, *ordinary, *mixed, *random.integers(0, 2**32, (16, 3))])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("arithmetic") / "arithmetic.rs"
    path.write_text(SOURCE.replace("COUNT", str(len(CALLS))).replace("CALLS", ",\n".join(CALLS)))
    words = operands()
    out = np.zeros((len(words), len(CALLS)), np.uint32)
    load(path).everything.over(len(words))(words.ravel(), out.ravel())
    return {
        call: list(zip(words.tolist(), column, strict=True)) for call, column in zip(CALLS, out.T.tolist(), strict=True)
    }


def test_floats_are_rounded_exactly(results):
    for call, form, meaning in FLOATS:
        # The manual leaves open which zero a clamp gives.
        text = (lambda x: repr(x + 0.0)) if "relu" in call or "_sat_" in call else repr
        for words, result in results[call]:
            expected = meaning(*words)
            found = map(form.value, parts(result, form.width)[: len(expected)])
            assert list(map(text, found)) == list(map(text, expected)), (call, list(map(hex, words)))


def test_integers(results):
    for call, meaning in INTEGERS.items():
        assert [result for _, result in results[call]] == [meaning(*words) for words, _ in results[call]], call


def test_approximations_are_close(results):
    for call, function in APPROXIMATIONS.items():
        x, found = np.array([((a % 3000 + 1) / 1024, F32.value(result)) for (a, *_), result in results[call]]).T
        np.testing.assert_allclose(found, function(x), rtol=1e-3 if "tanh" in call else 1e-6, atol=2e-6, err_msg=call)


def test_doubles_are_fused_only_where_they_say(results):
    for call, meaning in DOUBLES.items():
        for (a, b, _), result in results[f"{call}.to_bits() as u32"]:
            assert result == np.float64(meaning(a / 3e9 + 0.5, b / 7e9 + 0.5)).view(np.uint64) % 2**32, call
