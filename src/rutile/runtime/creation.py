"""Makes buffers and page-locked arrays, for the current device and on its current stream."""

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from rutile.devices.selection import DeviceScope, current_device, open_device
from rutile.devices.tracebacks import hides_frames
from rutile.ir.types import dense_strides
from rutile.runtime import assignment, copies, elements, interop, scopes, transfer
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.buffer import Buffer, Storage

Shape = SupportsIndex | Sequence[SupportsIndex]


def _extents(shape: Shape) -> tuple[int, ...]:
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"an array cannot have the shape {extents}")
    return extents


@hides_frames
def empty(shape: Shape, dtype: npt.DTypeLike) -> Buffer:
    """A buffer on the current device, whose contents are unset."""
    extents, element, device = _extents(shape), elements.checked_dtype(dtype), current_device()
    info = transfer.allocate(scopes.current_queue(device), extents, element)
    assert info.allocation
    return Buffer(Storage(device, info.allocation), info)


@hides_frames
def full(shape: Shape, value: Any, dtype: npt.DTypeLike | None = None) -> Buffer:
    """A buffer on the current device with `value` everywhere. As in NumPy, the type defaults to the value's."""
    if isinstance(value, np.integer):  # which NumPy would wrap round to fit, as it does not an `int`
        value, dtype = int(value), value.dtype if dtype is None else dtype
    element = elements.as_element(value, dtype)
    buffer = empty(shape, element.dtype)
    if buffer.size:
        copies.fill(buffer._storage.device, buffer._info(), element).run()
    return buffer


@hides_frames
def zeros(shape: Shape, dtype: npt.DTypeLike) -> Buffer:
    """A buffer of zeros on the current device."""
    return full(shape, 0, elements.checked_dtype(dtype))


@hides_frames
def to_device(array: Any, *, non_blocking: bool = False) -> Buffer:
    """A copy of an array, or of anything that NumPy makes one from, on the current device. See `Buffer.copy_from`."""
    source = interop.of_values(array)
    buffer = empty(source.shape, source.dtype if source.dtype.isnative else source.dtype.newbyteorder("="))
    assignment.assign(buffer._info(), source, buffer._storage.device, non_blocking=non_blocking)
    return buffer


@hides_frames
def pinned(shape: Shape, dtype: npt.DTypeLike) -> npt.NDArray[Any]:
    """A NumPy array in page-locked memory, whose contents are unset. Copies of it are faster, and need not wait.

    Unless the current device is a GPU, the memory is ordinary.
    """
    extents, element = _extents(shape), elements.checked_dtype(dtype)
    memory = current_device().pin(math.prod(extents) * element.itemsize)
    return ArrayInfo(memory, memory.address, extents, dense_strides(extents, element.itemsize), element).as_numpy()


def restore(device_name: str, values: npt.NDArray[Any]) -> Buffer:
    with DeviceScope(open_device(device_name)):
        return to_device(values)
