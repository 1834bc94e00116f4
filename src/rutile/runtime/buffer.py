"""Arrays that Rutile allocates."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn, SupportsIndex

import numpy as np
import numpy.typing as npt

from rutile.devices.base import Device
from rutile.devices.selection import DeviceScope, current_device, open_device
from rutile.diagnostics.errors import BorrowError
from rutile.language import layouts, numbers, records
from rutile.runtime import interop, transfer
from rutile.runtime.arrays import ArrayInfo

Shape = SupportsIndex | Sequence[SupportsIndex]


class _Storage:
    """What a buffer shares with its slices."""

    def __init__(self, device: Device, owner: object) -> None:
        self.device = device
        self.owner: object | None = owner


class Buffer:
    """An array in a device's memory, made by `empty`, `zeros`, `full` or `to_device`.

    Its memory is given back when it and its slices are dropped, or on `free()`; work already queued is safe either way.
    """

    def __init__(self, storage: _Storage, layout: ArrayInfo) -> None:
        self._storage = storage
        self._layout = replace(layout, owner=None)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> DeviceScope:
        return DeviceScope(self._storage.device)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-D buffer has no length")
        return self.shape[0]

    def __getitem__(self, index: Any) -> Buffer:
        """A view, by integers and slices as in NumPy."""
        items = index if isinstance(index, tuple) else (index,)
        if any(isinstance(item, bool) or not isinstance(item, _BASIC_INDICES) for item in items):
            raise TypeError("a buffer is indexed by integers and slices")
        # With an ellipsis NumPy always gives a view, and never reads an element.
        view = self._info().as_numpy()[items if ... in items else (*items, ...)]
        return Buffer(
            self._storage, replace(self._layout, address=view.ctypes.data, shape=view.shape, strides=view.strides)
        )

    def numpy(self) -> npt.NDArray[Any]:
        """Waits for the device, and gives a copy on the host."""
        info = self._info()
        self._storage.device.synchronize()
        return transfer.download(info)

    def copy_from(self, array: Any) -> None:
        """Overwrites the buffer with an array of the same shape. Floats may round, but nothing else may be lost."""
        info, values = self._info(), _host_values(array)
        if values.shape != self.shape:
            raise ValueError(f"cannot copy an array of shape {values.shape} into a buffer of shape {self.shape}")
        if self.dtype.names and values.dtype.names != self.dtype.names:  # NumPy would match the fields by position
            raise TypeError(f"cannot copy an array of {values.dtype} into a buffer of {self.dtype}")
        are_integers = values.dtype.kind in "iu" and self.dtype.kind in "iu"
        converted = values.astype(self.dtype, casting="unsafe" if are_integers else "same_kind", copy=False)
        if are_integers and converted is not values and not np.array_equal(converted, values):
            raise OverflowError(f"some of these integers do not fit a buffer of {self.dtype}")
        self._storage.device.synchronize()
        transfer.upload(info, converted)

    def free(self) -> None:
        """Gives the memory back. Using the buffer, or any slice of the same memory, is then a `BorrowError`."""
        self._storage.owner = None

    def _info(self) -> ArrayInfo:
        if (owner := self._storage.owner) is None:
            raise BorrowError("this buffer has been freed")
        layout = self._layout
        return ArrayInfo(owner, layout.address, layout.shape, layout.strides, layout.dtype, layout.device)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a buffer is not converted to a NumPy array silently: call `.numpy()`")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle holds the values, and not the address."""
        return _restore, (self._storage.device.name, self.numpy())

    def __repr__(self) -> str:
        state = ", freed" if self._storage.owner is None else ""
        return f"<Buffer {self.shape} of {self.dtype} on {self._storage.device.name}{state}>"


_BASIC_INDICES = (int, np.integer, slice, type(...), type(None))

interop.register(Buffer, Buffer._info)


def _restore(device_name: str, values: npt.NDArray[Any]) -> Buffer:
    with DeviceScope(open_device(device_name)):
        return to_device(values)


def _host_values(array: Any) -> npt.NDArray[Any]:
    info = interop.describe(array)
    if info is None or isinstance(array, np.ndarray):
        return np.asarray(array)
    if info.device:
        info.device.synchronize()
    return transfer.download(info)


def _dtype(element: Any) -> np.dtype[Any]:
    is_own = records.is_record_class(element) or isinstance(element, enum.EnumType)
    return layouts.dtype(element) if is_own else np.dtype(element)


def _plain(value: Any) -> Any:
    """A record as NumPy takes one."""
    if records.is_record(value) or isinstance(value, tuple):
        return tuple(map(_plain, records.fields_of(value)))
    return value.value if isinstance(value, enum.Enum) else value


def empty(shape: Shape, dtype: npt.DTypeLike) -> Buffer:
    """A buffer on the current device, whose contents are unset."""
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"a buffer cannot have the shape {extents}")
    element = _dtype(dtype)
    if element.names:
        layouts.of_dtype(element)
    elif numbers.of_dtype(element) is None:
        raise TypeError(f"a buffer cannot hold {element}: it holds bools, integers, floats, complex numbers or records")
    device = current_device()
    info = transfer.allocate(device, extents, element)
    return Buffer(_Storage(device, info.owner), info)


def full(shape: Shape, value: Any, dtype: npt.DTypeLike | None = None) -> Buffer:
    """A buffer on the current device with `value` everywhere. As in NumPy, the type defaults to the value's."""
    dtype = type(value) if dtype is None and records.is_record(value) else dtype
    element = np.asarray(_plain(value), None if dtype is None else _dtype(dtype)).reshape(())
    buffer = empty(shape, element.dtype)
    transfer.fill(buffer._storage.device, buffer._info(), element)
    return buffer


def zeros(shape: Shape, dtype: npt.DTypeLike) -> Buffer:
    """A buffer of zeros on the current device."""
    return full(shape, 0, _dtype(dtype))


def to_device(array: Any) -> Buffer:
    """A copy of an array, or of anything that NumPy makes one from, on the current device."""
    values = _host_values(array)
    buffer = empty(values.shape, values.dtype.newbyteorder("=") if not values.dtype.isnative else values.dtype)
    transfer.upload(buffer._info(), values.astype(buffer.dtype, copy=False))
    return buffer
