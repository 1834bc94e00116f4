import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.overlap import overlap, overlaps_itself


@st.composite
def arrays(draw):
    axes = draw(st.lists(st.tuples(st.integers(0, 4), st.integers(-20, 20)), max_size=3))
    shape, strides = zip(*axes, strict=True) if axes else ((), ())
    return ArrayInfo(None, draw(st.integers(1000, 1020)), shape, strides, np.dtype(draw(st.sampled_from("bhi"))))


def touched(array):
    starts = (array.address + int(np.dot(index, array.strides)) for index in np.ndindex(array.shape))
    return [start + byte for start in starts for byte in range(array.dtype.itemsize)]


@given(arrays(), arrays())
def test_overlap_is_exact(a, b):
    assert overlap(a, b) == bool(set(touched(a)) & set(touched(b)))


@given(arrays())
def test_overlap_with_itself_is_exact(array):
    assert overlaps_itself(array) == (len(set(touched(array))) < len(touched(array)))
