import math

import numpy as np
import pytest

from rutile import bf16, c64, f32, f64, i8, i32, u8, u32, u64
from tests.oracle import assert_agrees, every
from tests.support import name_of, refusal


@pytest.mark.parametrize("cls", [np.bool_, i8, bf16, f32, c64], ids=name_of)
def test_methods_of_numpys_numbers(cls):
    assert_agrees(lambda x: (x.item(), x.conj(), x.conjugate(), x.astype(c64), x.astype(x.dtype)), every(cls))


def test_methods_of_floats():
    def apply(x):
        return x.is_integer(), float(x).is_integer(), x.view(u32), x.astype("float64"), x.clip(-1, 2), x.clip(min=0.5)

    assert_agrees(apply, every(f32))


def test_conversions_saturate_and_wrap():
    assert_agrees(
        lambda x: (x.astype(u8), x.astype(i32).astype(i8), (u64(2**64 - 1) - u64(x > 0)).item()),
        [(f64(300.5),), (f64(math.nan),)],
        reference=lambda x: (u8(255), i8(44), -2) if x > 0 else (u8(0), i8(0), -1),
    )


@pytest.mark.parametrize(
    ("function", "argument"),
    [(lambda x: x.astype(f32), 1.5), (lambda x: x.bit_length(), i32(1)), (lambda x: x.bit_count(), f32(1))],
)
def test_a_method_that_the_type_lacks_is_refused(function, argument):
    assert "has no attribute" in str(refusal(function, argument))
