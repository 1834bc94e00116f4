"""What a buffer can hold."""

import enum
from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.language import layouts, numbers, records


def checked_dtype(element: Any) -> np.dtype[Any]:
    """It also takes a record class or an enum."""
    is_own = records.is_record_class(element) or isinstance(element, enum.EnumType)
    dtype: np.dtype[Any] = layouts.dtype(element) if is_own else np.dtype(element)
    if dtype.names:
        layouts.of_dtype(dtype)
    elif numbers.of_dtype(dtype) is None:
        raise TypeError(f"a buffer cannot hold {dtype}: it holds bools, integers, floats, complex numbers or records")
    return dtype


def as_element(value: Any, dtype: Any) -> npt.NDArray[Any]:
    """A 0-D array. With no dtype, it has the value's own."""
    dtype = type(value) if dtype is None and records.is_record(value) else dtype
    return np.asarray(_plain(value), None if dtype is None else checked_dtype(dtype)).reshape(())


def _plain(value: Any) -> Any:
    """A record as NumPy takes one."""
    if records.is_record(value) or isinstance(value, tuple):
        return tuple(map(_plain, records.fields_of(value)))
    return value.value if isinstance(value, enum.Enum) else value
