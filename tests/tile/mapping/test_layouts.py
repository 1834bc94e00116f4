import itertools
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rutile.tile.mapping import layouts


def holders(layout, threads):
    """How many times the first of the threads that hold the same elements hold each."""
    counts = np.zeros([layouts.cover(axis) for axis in layout.axes], int)
    for thread in (thread for thread in range(threads) if not thread & ~layout.mask):
        firsts = [
            sum(((thread & level.mask) >> (level.shift or 0)) * n for level, n in layouts.weighted(axis))
            for axis in layout.axes
        ]
        counts[
            np.ix_(*(np.add(first, layouts.offsets(axis)) for first, axis in zip(firsts, layout.axes, strict=True)))
        ] += 1
    return counts


@settings(max_examples=60)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=3), st.sampled_from([32, 128]), st.sampled_from([1, 4, 8]))
def test_each_element_has_one_owner(shape, threads, run):
    for layout in layouts.blocked(tuple(shape), threads, run, 0), layouts.squared(tuple(shape[:2]), threads):
        counts = holders(layout, threads)
        assert (counts == 1).all()
        assert all(np.greater_equal(counts.shape, layout.shape))


def test_powers_of_two_have_no_padding_and_wide_runs():
    for shape in itertools.product([1, 4, 64], [1024, 256]):
        layout = layouts.blocked(shape, 32, 8)
        assert math.prod(layout.held) * 32 == math.prod(shape)
        assert (layouts.run_of(layout.axes[1]), layout.fastest) == (8, 1)
