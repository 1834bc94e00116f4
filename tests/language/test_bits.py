import math
import re

import numpy as np
import pytest

import rutile as rt
from rutile import bf16, bits, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from rutile.bits import bitcast, leading_zeros, mul_high, popcount, reverse
from tests.oracle import FP8, assert_agrees, edges, every
from tests.support import INTEGERS, name_of, refusal


def test_on_the_host():
    assert (popcount(i8(-1)), popcount(-1), popcount(u16(0x0F01))) == (8, 64, 5)
    assert (leading_zeros(u8(0)), leading_zeros(1), leading_zeros(i32(-1))) == (8, 63, 0)
    assert (reverse(u8(0b1101)), reverse(i16(1)), reverse(2)) == (0b10110000, -(2**15), 2**62)
    assert (mul_high(u32(2**31), 6), mul_high(i8(-128), i8(3)), mul_high(2**62, -8)) == (3, -2, -2)
    assert (bitcast(f32(1), u32), bitcast(-0.0, int), bitcast(u16(0x3F80), bf16)) == (0x3F800000, -(2**63), 1)
    with pytest.raises(TypeError, match="expected an integer"):
        popcount(1.5)


def everything(a, b):
    return popcount(a), leading_zeros(a), bits.reverse(a), rt.bits.mul_high(a, b), mul_high(-3, a)


@pytest.mark.parametrize("cls", [*INTEGERS, int], ids=name_of)
def test_kernels_agree_with_the_host(cls):
    values = [*edges(cls), *map(cls, np.random.default_rng(0).integers(0, 2**64, 8, u64).astype(cls))]
    first, second = values[-2:]
    assert_agrees(lambda a, b: (everything(a, b), everything(first, second)), every(values, values))


def test_results_of_constants_are_constants():
    def folded(_):
        sizes = popcount(2**64 - 1), leading_zeros(u8(1)), reverse(u8(128)), mul_high(2**62, 8), bitcast(i8(-1), u8)
        return tuple(len(rt.thread.local(size, u8)) for size in sizes)

    assert_agrees(folded, [(0,)], reference=lambda _: (64, 7, 1, 2, 255))


@pytest.mark.parametrize(
    ("cls", "other"), [(FP8[0], i8), (f16, bf16), (f32, u32), (float, int), (f64, u64)], ids=name_of
)
def test_bitcast_there_and_back(cls, other):
    rows = [row for row in every(cls) if not math.isnan(row[0])]
    assert_agrees(lambda x: (bitcast(x, other), bitcast(bitcast(x, dtype=other), type(x))), rows)


def test_bitcast_keeps_a_nans_payload():
    assert_agrees(
        lambda n: (bitcast(bitcast(n, f32), u32), bitcast(bitcast(u32(0xFFC01234), f32), u32)), [(u32(0x7F801234),)]
    )


@pytest.mark.usefixtures("assembler")
@pytest.mark.parametrize(("cls", "product"), [(u32, "u32"), (i32, "s32"), (u64, "u64"), (i64, "s64")], ids=name_of)
def test_each_is_one_instruction(cls, product):
    @rt.kernel(block=1)
    def kernel(x, out):
        out[:] = popcount(x[0]), leading_zeros(x[0]), reverse(x[0]), mul_high(x[0], x[1])

    ptx = kernel[1].compile(np.zeros(2, cls), np.zeros(4, cls)).ptx
    wanted = [f"{name}.b{product[1:]}" for name in ("popc", "clz", "brev")] + [f"mul.hi.{product}"]
    assert sorted(re.findall(r"\b(?:popc|clz|brev|mul\.hi)\.\w+", ptx)) == sorted(wanted)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: popcount(f32(x[0])), "take its bits with `bits.bitcast`"),
        (lambda x: reverse(x), "one element at a time"),
        (lambda x: mul_high(x[0], i32(x[0])), "integers of one type"),
        (lambda x: mul_high(x[0], 0.5), "expected an integer"),
        (lambda x: leading_zeros(x[0] if x[1] else -1), "its width is unclear"),
        (lambda x: bitcast(x[0], f64), "which has 32 bits"),
        (lambda x: bitcast(x[0], x[0]), "needs a type"),
    ],
)
def test_refused_at_the_users_line(function, words):
    error = refusal(function, np.ones(2, u32))
    assert words in str(error)
    assert error.lines == [function.__code__.co_firstlineno]
