"""One description for every kind of array, whoever owns it."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from rutile.devices.allocations import Allocation
from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM


class Footprint(NamedTuple):
    """Where an array's bytes lie, from its address."""

    low: int
    high: int  # just after the last
    step: int  # the greatest common divisor of the strides that matter
    is_nested: bool  # each stride steps past all that the smaller ones reach, as in any ordinary array


@functools.lru_cache(maxsize=1024)
def footprint(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> Footprint:
    low, high, step, is_nested = 0, itemsize, 0, True
    for size, stride, extent in sorted(zip(map(abs, strides), strides, shape, strict=True)):
        if extent > 1:
            step, is_nested = math.gcd(step, size), is_nested and size >= high - low
        if stride < 0:
            low += (extent - 1) * stride
        else:
            high += (extent - 1) * stride
    return Footprint(low, high, step, is_nested)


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
    allocation: Allocation | None = None  # if the memory is Rutile's. For a buffer, it is the owner too.
    storage: object = None  # of a buffer, which knows whether it has been freed
    is_pooled: bool = False  # whether its owner gives the memory again only to later work on its stream
    is_frozen: bool = False  # whether it is ready, and nothing can write it while its owner lives

    @property
    def is_pinned(self) -> bool:
        return bool(self.allocation and self.allocation.is_pinned)

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    def footprint(self) -> Footprint:
        return footprint(self.shape, self.strides, self.dtype.itemsize)

    def byte_range(self) -> tuple[int, int]:
        """The first address that it touches, and the one after the last."""
        low, high, _, _ = footprint(self.shape, self.strides, self.dtype.itemsize)
        return self.address + low, self.address + high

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


_pointer_at = ctypes.c_size_t.from_address


def address_of(array: npt.NDArray[Any]) -> int:
    """NumPy's ABI fixes it as the first field of an array. Asking through `array.ctypes` takes ten times as long."""
    return _pointer_at(id(array) + object.__basicsize__).value


def allocation_under(array: npt.NDArray[Any]) -> Allocation | None:
    """For a view of one that `ArrayInfo.as_numpy` made, as `rt.pinned` does."""
    base: object = array.base
    while isinstance(base, np.ndarray):
        base = base.base
    owner = getattr(base, "owner", None) if type(base) is SimpleNamespace else None
    return owner if isinstance(owner, Allocation) else None


def of_numpy(array: npt.NDArray[Any]) -> ArrayInfo:
    info = ArrayInfo(array, address_of(array), array.shape, array.strides, array.dtype, None, array.flags.writeable)
    if array.base is not None:
        info.allocation = allocation_under(array)
    return info
