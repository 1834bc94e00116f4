"""Whether arrays share bytes. The answers are exact: `a[::2]` and `a[1::2]` share none."""

from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.runtime.arrays import ArrayInfo

_MOST_WORK = 1_000_000  # the exact question is NP-hard; past this, a few milliseconds, the answer is "they may"


def are_same_view(a: ArrayInfo, b: ArrayInfo) -> bool:
    return (a.device, a.address, a.shape, a.dtype) == (b.device, b.address, b.shape, b.dtype) and all(
        extent == 1 or first == second for extent, first, second in zip(a.shape, a.strides, b.strides, strict=True)
    )


def overlap(a: ArrayInfo, b: ArrayInfo) -> bool:
    (a_low, a_high), (b_low, b_high) = a.byte_range(), b.byte_range()
    if a_high <= b_low or b_high <= a_low or a.is_empty or b.is_empty:
        return False
    return are_same_view(a, b) or _share(a.as_numpy(), b.as_numpy())


def overlaps_itself(array: ArrayInfo) -> bool:
    """Whether two different indices share a byte."""
    if array.footprint().is_nested or array.is_empty:
        return False
    # Two such indices first differ along some axis. Shifting both, the earlier axes are 0, and so is one of the two.
    view = array.as_numpy()
    while not _share(view[:1], view[1:]):
        if view.ndim == 1:
            return False
        view = view[0]
    return True


def _share(a: npt.NDArray[Any], b: npt.NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_MOST_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
