"""Arrays of the same values, laid out in awkward ways."""

import numpy as np

import rutile as rt


def _within(x, shape, view):
    """A buffer's view, since a NumPy array with gaps would be packed on its way to a GPU."""
    part = view(rt.zeros(shape, x.dtype))
    part.copy_from(x)
    return part


LAYOUTS = {
    "dense": rt.to_device,
    "transposed": lambda x: _within(x, x.shape[::-1], lambda whole: whole.T),
    "reversed": lambda x: _within(x, x.shape, lambda whole: whole[::-1][..., ::-1]),
    "sliced": lambda x: _within(x, [2 * n + 1 for n in x.shape], lambda whole: whole[(slice(1, None, 2),) * x.ndim]),
    "misaligned": lambda x: _within(x, x.size + 1, lambda whole: whole[1:].reshape(x.shape)),
}


def values(shape, dtype):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    real, imaginary = rng.standard_normal((2, *np.empty(shape, bool).shape))
    return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real > 0 if dtype.kind == "b" else real).astype(
        dtype
    )
