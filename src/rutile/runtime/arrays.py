"""One description for every kind of array, whoever owns it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.devices.base import DEFAULT_STREAM, Device


@dataclass(slots=True, eq=False)
class ArrayInfo:
    owner: object  # keeps the memory alive
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype[Any]
    device: Device | None = None  # None for host memory
    is_writable: bool = True
    stream: int | None = DEFAULT_STREAM  # where its owner queues work on it; None if that is unknown
    has_own_stream: bool = False  # whether that is a framework's current stream, which a launch should use
    on_write: Callable[[], None] | None = None

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    def byte_range(self) -> tuple[int, int]:
        """The first address that it touches, and the one after the last."""
        low = high = self.address
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        return low, high + self.dtype.itemsize

    def as_numpy(self) -> npt.NDArray[Any]:
        """A NumPy view. Of device memory it serves for arithmetic on addresses, and must not be read or printed."""
        interface = {
            "version": 3,
            "data": (self.address or 1, False),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.dtype.itemsize}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=self.owner)).view(self.dtype)


def of_numpy(array: npt.NDArray[Any]) -> ArrayInfo:
    return ArrayInfo(array, array.ctypes.data, array.shape, array.strides, array.dtype, None, array.flags.writeable)
