"""Whether an array that a kernel wrote agrees with the one that was expected."""

from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.ir.types import Scalar
from rutile.language import numbers

TOLERANCES = {
    Scalar.F8E4M3: 0.125,
    Scalar.F8E5M2: 0.25,
    Scalar.F16: 1e-2,
    Scalar.BF16: 4e-2,
    Scalar.F32: 1e-4,
    Scalar.F64: 1e-11,
}
"""How far a float may be off, as a share of the expected value or of the array's median magnitude, whichever is more.

The median is there because a sum that cancels keeps the rounding errors of its terms.
"""


def first_difference(found: npt.NDArray[Any], expected: npt.NDArray[Any]) -> tuple[int, ...] | None:
    """The first index at which two arrays of one shape disagree. The type of `found` sets the tolerance."""
    wrong = ~_agree(found, expected)
    return tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape))) if wrong.any() else None


def agree_as_multisets(found: npt.NDArray[Any], expected: npt.NDArray[Any]) -> bool:
    ordered = [array.ravel()[np.lexsort(list(map(_widened, _columns(array.ravel()))))] for array in (found, expected)]
    return bool(_agree(*ordered).all())


def _columns(array: npt.NDArray[Any]) -> list[npt.NDArray[Any]]:
    """For each number in an element, such as a record, an array of the same shape."""
    if not array.dtype.names:
        return [array]
    fields = [array[name] for name in array.dtype.names]
    items = (field[(..., *at)] for field in fields for at in np.ndindex(field.shape[array.ndim :]))
    return [column for item in items for column in _columns(item)]


def _agree(found: npt.NDArray[Any], expected: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
    columns, wanted = _columns(found), _columns(expected)
    if len(columns) != len(wanted):
        return np.zeros(found.shape, np.bool_)
    return np.asarray(np.all(list(map(_numbers_agree, columns, wanted)), axis=0))


def _numbers_agree(found: npt.NDArray[Any], expected: npt.NDArray[Any]) -> npt.NDArray[np.bool_]:
    type = numbers.of_dtype(found.dtype)
    if type is None or type.part not in TOLERANCES:
        is_exact = expected.dtype.kind in "biu"  # else NumPy would round the integers to compare them
        return np.asarray(found == expected if is_exact else found.astype(object) == _widened(expected).astype(object))
    with np.errstate(all="ignore"):
        # Rounding makes what is too large for the type infinite, as in the kernel.
        is_lossy = expected.dtype.kind == "c" and found.dtype.kind != "c"
        wanted, given = _widened(expected if is_lossy else expected.astype(found.dtype)), _widened(found)
        sizes = np.asarray(np.abs(wanted))
        usual = sizes[np.isfinite(sizes) & (sizes > 0)]
        median = np.quantile(usual, 0.5, method="lower") if usual.size else 0
        is_close = np.abs(given - wanted) <= TOLERANCES[type.part] * np.maximum(sizes, median)
    return np.asarray((is_close & np.isfinite(wanted)) | (given == wanted) | (np.isnan(given) & np.isnan(wanted)))


def _widened(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return array if array.dtype.kind in "biu" else array.astype(complex if array.dtype.kind == "c" else float)
