"""Helpers for the tests of tile kernels."""

import contextlib

import numpy as np
import pytest

import rutile as rt
from rutile import tile
from tests.support import marked_line

everywhere = pytest.mark.parametrize(
    "device", [contextlib.nullcontext, lambda: rt.device("sanitizer")], ids=["compiled", "sanitizer"]
)


def whole_numbers(shape, dtype, seed=0):
    """Small enough for their sums and products to be exact."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def results_of(function, *arrays):
    """What a function of the arrays, as tiles, gives as a tuple. NumPy runs it too, for the shapes and types."""
    with np.errstate(all="ignore"):
        wanted = [np.asarray(each) for each in function(np, *arrays)]
    outs = [np.zeros_like(each) for each in wanted]
    shapes, dtypes = tuple(array.shape for array in arrays), tuple(each.dtype for each in wanted)
    _call(function, arrays, shapes, dtypes, tuple(tile.partition(out, out.shape) for out in outs))
    return outs, wanted


@tile.kernel
def _call(function, arrays, shapes: rt.Const[tuple], dtypes: rt.Const[tuple], outs):
    given = tuple(tile.load(array, (0,) * len(shape), shape) for array, shape in zip(arrays, shapes, strict=True))
    for result, out, dtype in zip(function(tile, *given), outs, dtypes, strict=True):
        assert result.dtype == dtype
        assert (result.shape if isinstance(result, tile.Tile) else ()) == out.tile_shape
        out.store(result)


def assert_like_numpy(function, *arrays, rtol=0):
    """The function takes `np` or `tile` first."""
    for at, (found, wanted) in enumerate(zip(*results_of(function, *arrays), strict=True)):
        wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(found.astype(wide), wanted.astype(wide), rtol, err_msg=f"result {at}")


def assert_refused(function, message, error=rt.CompileError):
    """The function takes an (8, 8) array and an output in pieces of (4, 8), and marks a line."""
    with pytest.raises(error, match=message) as caught:
        tile.kernel(function)(np.ones((8, 8), rt.f32), tile.partition(np.zeros((8, 8), rt.f32), (4, 8)))
    assert marked_line(function) in caught.value.lines
