import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rutile.ir.types import OFFSET_MARGIN, Scalar, offset_unit
from rutile.optimize.layouts import Layout, layout_of

LONGEST = 2**31 - OFFSET_MARGIN


@pytest.mark.parametrize(
    ("address", "shape", "strides", "itemsize", "expected"),
    [
        (256, (LONGEST,), (4,), 4, Layout(True, 16, True)),
        (256, (LONGEST + 1,), (4,), 4, Layout(True, 16, False)),
        (264, (LONGEST,), (-4,), 4, Layout(False, 4, True)),
        (256, (LONGEST + 1,), (0,), 4, Layout(False, 16, False)),
        (256, (1, 5, 1), (2**60 + 1, 8, 3), 4, Layout(True, 8, True)),
        (256, (2**16, 2**15 + 1), (2**17, -4), 4, Layout(False, 4, False)),
        (256, (4,), (12,), 8, Layout(False, 4, False)),
        (258, (), (), 2, Layout(False, 2, True)),
    ],
)
def test_layouts(address, shape, strides, itemsize, expected):
    assert layout_of(address, shape, strides, itemsize)[:3] == expected[:3]


def test_short_rows_that_follow_each_other():
    assert layout_of(256, (9, 3), (12, 4), 4) == Layout(True, 4, True, 3, 16)
    assert layout_of(256, (2, 10, 3), (120, 12, 4), 4) == Layout(True, 4, True, 3, 8)
    for shape, strides in [((9, 3), (16, 4)), ((9, 3), (-12, 4)), ((9, 3), (12, 0)), ((9, 64), (256, 4))]:
        assert not layout_of(256, shape, strides, 4).short_row


AXES = st.tuples(st.sampled_from([1, 2, 2**15, 2**16, 2**31, 2**40]), st.sampled_from([0, 4, -8, 12, 2**17, -(2**18)]))


@given(st.lists(AXES, min_size=1, max_size=3), st.sampled_from([1, 4, 8, 12]))
def test_every_part_of_a_compact_offset_fits(axes, itemsize):
    shape, strides = zip(*axes, strict=True)
    unit, limits = offset_unit(itemsize), Scalar.I32.limits
    corners = [sum(ends) for ends in itertools.product(*((0, (size - 1) * step) for size, step in axes))]
    fits = max(shape) - 1 in limits and all(offset % unit == 0 and offset // unit in limits for offset in corners)
    assert fits or not layout_of(0, shape, strides, itemsize).is_compact
