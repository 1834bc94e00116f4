"""Moves arrays of any strides between the host and a device, and waits for that.

Each function takes its turn on a GPU's memory. The caller takes one on host memory, if work may be using that.
"""

import ctypes
import math
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.codegen.abi import MAP_STEP
from rutile.devices.base import Device
from rutile.devices.queues import Queue
from rutile.ir.types import dense_strides
from rutile.runtime import ordering
from rutile.runtime.arrays import ArrayInfo, of_numpy

_KEPT_ALIGNMENT = 256


def allocate(queue: Queue, shape: tuple[int, ...], dtype: np.dtype[Any]) -> ArrayInfo:
    device = queue.device
    memory = device.allocate(math.prod(shape) * dtype.itemsize, queue)
    form = memory.address, shape, dense_strides(shape, dtype.itemsize), dtype, device if device.is_gpu else None
    return ArrayInfo(memory, *form, allocation=memory)


def staged_place(array: ArrayInfo, *, is_mapped: bool = False) -> tuple[int, tuple[int, ...]]:
    """Where `stage(array)` starts in its allocation, and its strides.

    They are its own if it has no gaps; else dense, but a broadcast stays one, and one that suits TMA still does.
    """
    if _has_no_gaps(array):
        return array.address - array.byte_range()[0], array.strides
    if is_mapped and not array.is_empty:
        return 0, _padded_strides(array)
    dense = dense_strides(_stored_shape(array), array.dtype.itemsize)
    return 0, tuple(new if old else 0 for old, new in zip(array.strides, dense, strict=True))


def _padded_strides(array: ArrayInfo) -> tuple[int, ...]:
    """In the order of its own. A contiguous axis stays so, and each of the others steps by whole `MAP_STEP`s."""
    strides, reach = list(array.strides), array.dtype.itemsize
    for own, axis in sorted((own, axis) for axis, own in enumerate(array.strides) if array.shape[axis] > 1):
        strides[axis] = own if own == array.dtype.itemsize else reach + -reach % MAP_STEP
        reach = strides[axis] * array.shape[axis]
    return tuple(strides)


def _has_no_gaps(array: ArrayInfo) -> bool:
    """Whether its whole range of bytes is no more than its elements take, as for a transpose or a sliding window."""
    low, high = array.byte_range()
    return not array.is_empty and high - low <= math.prod(_stored_shape(array)) * array.dtype.itemsize


def _stored_shape(array: ArrayInfo) -> tuple[int, ...]:
    return tuple(
        extent if stride else min(extent, 1) for extent, stride in zip(array.shape, array.strides, strict=True)
    )


def stage(queue: Queue, array: ArrayInfo, *, is_mapped: bool = False) -> ArrayInfo:
    """A copy of a host array on the queue's GPU."""
    if _has_no_gaps(array):
        return _stage_span(queue, array)
    if is_mapped and not array.is_empty:
        padded = replace(array, strides=_padded_strides(array))
        padded = _laid_over(of_numpy(np.empty(padded.footprint().high, np.uint8)), padded)
        padded.as_numpy()[...] = array.as_numpy()
        return _stage_span(queue, padded)
    stored = allocate(queue, _stored_shape(array), array.dtype)
    upload(stored, replace(array, shape=stored.shape).as_numpy())
    return replace(stored, shape=array.shape, strides=staged_place(array)[1])


def _stage_span(queue: Queue, array: ArrayInfo) -> ArrayInfo:
    low, high = array.byte_range()
    span = allocate(queue, (high - low,), np.dtype(np.uint8))
    with ordering.writing(span):
        queue.device.copy_now(span.address, low, high - low)
    return _laid_over(span, array)


def overwrite(into: npt.NDArray[Any], values: npt.NDArray[Any]) -> None:
    """NumPy's own assignment goes wrong for 1-D arrays that overlap and have different strides."""
    into[...] = values.copy() if into.strides != values.strides and np.may_share_memory(into, values) else values


def upload(array: ArrayInfo, values: npt.NDArray[Any]) -> None:
    if array.is_empty:
        return
    if array.device is None:
        overwrite(array.as_numpy(), values)
    elif array.as_numpy().flags.c_contiguous:
        dense = np.ascontiguousarray(values)
        with ordering.writing(array):
            array.device.copy_now(array.address, dense.ctypes.data, dense.nbytes)
    else:
        with ordering.writing(array):
            span, view = _download_span(array.device, array)
            view[...] = values
            array.device.copy_now(array.byte_range()[0], span.ctypes.data, span.nbytes)


def download(array: ArrayInfo, into: npt.NDArray[Any] | None = None) -> npt.NDArray[Any]:
    """The array's values on the host."""
    into = np.empty(array.shape, array.dtype) if into is None else into
    if array.is_empty:
        return into
    if array.device is None:
        overwrite(into, array.as_numpy())
    elif into.flags.c_contiguous and array.as_numpy().flags.c_contiguous:
        with ordering.reading(array):
            array.device.copy_now(into.ctypes.data, array.address, into.nbytes)
    else:
        with ordering.reading(array):
            into[...] = _download_span(array.device, array)[1]
    return into


def copy_to_host(array: ArrayInfo) -> ArrayInfo:
    """A copy with the same strides and alignment, for which a launch picks the same machine code."""
    if array.is_empty:
        return of_numpy(download(array))
    low, high = array.byte_range()
    room = np.empty(high - low + _KEPT_ALIGNMENT, np.uint8)
    span = of_numpy(room[(low - room.ctypes.data) % _KEPT_ALIGNMENT :])
    copy, stored = _laid_over(span, array), _stored_shape(array)
    if array.device:
        with ordering.reading(array):
            array.device.copy_now(span.address, low, high - low)
    elif _has_no_gaps(array):
        ctypes.memmove(span.address, low, high - low)
    else:
        download(replace(array, shape=stored), replace(copy, shape=stored).as_numpy())
    return copy


def _download_span(device: Device, array: ArrayInfo) -> tuple[npt.NDArray[np.uint8], npt.NDArray[Any]]:
    """Every byte from the array's first to its last, and a view of the array among them."""
    low, high = array.byte_range()
    span = np.empty(high - low, np.uint8)
    device.copy_now(span.ctypes.data, low, span.nbytes)
    return span, _laid_over(of_numpy(span), array).as_numpy()


def _laid_over(span: ArrayInfo, array: ArrayInfo) -> ArrayInfo:
    """The array as it lies in a copy of its range of bytes."""
    address = span.address + array.address - array.byte_range()[0]
    return replace(span, address=address, shape=array.shape, strides=array.strides, dtype=array.dtype)
