"""Arrays in awkward layouts, and a way to reach the kernels for tensor cores on any device."""

import numpy as np
import pytest

from rutile.devices import selection
from rutile.ops.calls import Call

_RANDOM = np.random.default_rng(0)


def random(shape, dtype):
    kind = np.dtype(dtype).kind
    if kind in "iub":
        return _RANDOM.random(shape) < 0.1 if kind == "b" else _RANDOM.integers(-(2**40), 2**40, shape).astype(dtype)
    real = _RANDOM.standard_normal(shape)
    return np.asarray(real + 1j * _RANDOM.standard_normal(shape) if kind == "c" else real).astype(dtype)


def _padded(x, before, after):
    """A NaN on each side shows any read beyond a row."""
    wide = np.full((*x.shape[:-1], before + x.shape[-1] + after), np.nan, x.dtype)
    view = wide[..., before : before + x.shape[-1]]
    view[...] = x
    return view


LAYOUTS = {
    "dense": lambda x: x,
    "padded": lambda x: _padded(x, 0, 8 + -x.shape[-1] % 8),
    "misaligned": lambda x: _padded(x, 1, 2),
    "transposed": lambda x: x.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "spaced": lambda x: x.repeat(2, -1)[..., ::2],
}

_ERRORS = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "complex64": 1e-5}


def assert_close(result, exact, dtype):
    """Within a rounding of the largest element, which tf32 would miss for f32."""
    assert (result.shape, result.dtype) == (exact.shape, dtype)
    error = _ERRORS.get(result.dtype.name, 1e-13) * abs(exact).max(initial=0)
    np.testing.assert_allclose(result.astype(exact.dtype), exact, rtol=0, atol=error, equal_nan=False)


def act_as(monkeypatch, capability):
    """Has ops choose the kernels for such a GPU."""
    architecture = selection.current_device().architecture
    if capability == 90 and architecture and architecture.capability != 90:
        pytest.skip("`wgmma` needs sm_90")
    monkeypatch.setattr(Call, "capability", capability)
