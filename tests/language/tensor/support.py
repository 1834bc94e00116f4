import numpy as np
import pytest

import rutile as rt
from rutile.devices import selection


def on_gpu_only(*cases):
    """Cases that check a layout against the hardware, and would show nothing more elsewhere."""
    return [pytest.param(*case, marks=pytest.mark.gpu) for case in cases]


def skip_unless_hopper():
    if (architecture := selection.current_device().architecture) and architecture.capability != 90:
        pytest.skip("needs sm_90")


def small_integers(shape, dtype, order="C", seed=0):
    """Every type holds these, and f32 their products' sums, so results are exact."""
    low = 0 if np.dtype(dtype).kind == "u" else -4
    return np.random.default_rng([seed, *shape]).integers(low, 5, shape).astype(dtype, order=order)


def distinct(shape, dtype=rt.u16, order="C"):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype, order=order)


def padded(array, order="C"):
    """A view with the same elements whose lines are aligned as TMA asks, in memory that is otherwise 77."""
    lines = array if order == "C" else array.T
    whole = np.full((*lines.shape[:-1], lines.shape[-1] // 16 * 16 + 16), 77, array.dtype)
    view = whole[..., : lines.shape[-1]]
    view[...] = lines
    return view if order == "C" else view.T


def piece(array, index, shape):
    """With zeros beyond the edges."""
    result = np.zeros(shape, array.dtype)
    if min(index) >= 0:
        found = array[index[0] * shape[0] :, index[1] * shape[1] :][: shape[0], : shape[1]]
        result[: found.shape[0], : found.shape[1]] = found
    return result


def case_name(value):
    if isinstance(value, tuple):
        return "x".join(map(case_name, value))
    return getattr(value, "__name__", None) or str(value)
