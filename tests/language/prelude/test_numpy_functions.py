import numpy as np
import pytest

from rutile import bf16, c64, f16, f32, i8, i64, u8, u64
from tests.oracle import ML_DTYPES_IS_CURRENT, assert_agrees, every
from tests.support import name_of


@pytest.mark.parametrize("cls", [i8, int, f16, f32, float, c64], ids=name_of)
def test_functions_of_one_number(cls):
    def apply(x):
        parts = np.real(x), np.imag(x), np.angle(x), np.angle(x, deg=True), np.isreal(x), np.iscomplex(x)
        return parts, np.nan_to_num(x), np.nan_to_num(x, nan=-1, posinf=9, neginf=-9.5), np.round(x)

    assert_agrees(apply, every(cls), ulps=4)


def test_sinc_and_infinities():
    def apply(x):
        return np.sinc(x), np.sinc(float(x)), np.isposinf(1 / x), np.isneginf(1 / x)

    assert_agrees(apply, every(f32([0, -0.0, 1e-30, 0.3, -0.5, 2.5])), ulps=4)


@pytest.mark.parametrize("classes", [(f32, float, int), (float, f32, f32), (u8, i8, f16), (i8, i8, i64)], ids=str)
def test_clip_and_where(classes):
    def apply(x, low, high):
        clipped = np.clip(x, low, high), np.clip(x, low, None), np.clip(x, None, high)
        return clipped, np.where(x, low, high), np.where(x > 1, x, 0)

    def reference(*row):
        clipped, *chosen = apply(*row)
        return clipped, *(array[()] for array in chosen)

    assert_agrees(apply, every(*classes)[::7], reference=reference, signed_zeros=False)


def test_a_python_int_beyond_the_type_does_not_clip():
    assert_agrees(
        lambda x, low, high: (np.clip(x, low, high), x.clip(max=high), np.clip(x, min=-1, max=256)),
        every(u8, [-300, -1, 0, 5], [9, 255, 256, 1000]),
        reference=lambda x, low, high: (u8(min(max(int(x), low), high)), u8(min(int(x), high)), x),
    )


@pytest.mark.skipif(not ML_DTYPES_IS_CURRENT, reason="needs ml_dtypes 0.7")
def test_bf16():
    assert_agrees(lambda x: (np.clip(x, -1, 2), np.clip(x, 0.5, None), np.round(x, 1)), every(bf16))


@pytest.mark.parametrize("classes", [(f32, f32), (float, float), (u64, int), (c64, f32)], ids=str)
def test_isclose(classes):
    def apply(a, b):
        return np.isclose(a, b), np.isclose(a, b, 0.7, equal_nan=True), np.isclose(a, b, atol=0.5)

    assert_agrees(apply, every(*classes), reference=lambda *row: tuple(map(np.bool_, apply(*row))))
