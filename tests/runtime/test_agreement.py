import numpy as np

import rutile as rt
from rutile.runtime.agreement import agree_as_multisets, first_difference

PARTICLE = np.dtype([("id", rt.i32), ("at", rt.f32, 2), ("spin", [("z", rt.c64)])], align=True)


def test_records_are_compared_number_by_number():
    expected = np.array([(1, (0.5, np.nan), (1j,)), (2, (3, 4), (2,))], PARTICLE)
    found = expected.copy()
    found["at"] *= 1 + 1e-6
    assert first_difference(found, expected) is None
    assert agree_as_multisets(found[::-1], expected)
    found["at"][1, 1] = 5
    assert first_difference(found, expected) == (1,)
    assert not agree_as_multisets(found[::-1], expected)


def test_fp8_may_be_off_by_one_place():
    expected = np.array([1.0, 1.0])
    assert first_difference(np.array([1.125, 1.25], rt.f8e4m3), expected) == (1,)
