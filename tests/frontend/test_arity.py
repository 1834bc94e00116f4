"""A starred row has as many items as the callee takes."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import rutile as rt
from rutile import f32
from tests.frontend.shapes import Pair, Vec
from tests.support import on_device, refusal

ROWS = np.arange(6, dtype=f32).reshape(2, 3)


@dataclass
class Vec3:
    x: f32 = 0.0
    y: f32 = 0.0
    z: f32 = 0.0

    def dot(self, x, y, z):
        return self.x * x + self.y * y + self.z * z


def spreads(row):
    def pick(first, x, y, z, last, scale=1):
        return (first + y - last) * scale

    made = Vec3(*row).dot(*row), Vec3(*row[1:]).y, Vec3(*row[2:], z=7).x, Pair._make(row[1:]).high
    return *made, Vec(*row[:2]).y, pick(1, *row, 9, scale=2), math.copysign(*row[1:])


def test_like_python():
    expected = f32([spreads(row) for row in ROWS])
    np.testing.assert_array_equal(on_device(spreads, ROWS, like=expected), expected)


def test_a_row_of_another_length_faults():
    with pytest.raises(rt.KernelFault, match="expected 1 to 2 values to unpack, found 3"):
        on_device(lambda row: Pair(*row).low, ROWS, like=ROWS[:, 0])


def test_a_callee_that_takes_any_number_needs_the_length():
    def longest(x):
        x[0] = max(*x)

    assert "`row.reshape(3)`" in str(refusal(longest, f32([1, 2])))
