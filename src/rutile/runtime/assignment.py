"""Copies between any two arrays: queued where the device can do it, else by way of the host."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.devices import selection
from rutile.devices.base import Device
from rutile.runtime import copies, ordering, scopes, transfer
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.overlap import overlaps_itself

_MOST_BYTES_OF_GAPS = 1 << 24  # to send over the bus. More are left out by a kernel.


def check(destination: ArrayInfo, source: ArrayInfo) -> None:
    """All but whether the values fit."""
    if source.shape != destination.shape:
        raise ValueError(f"cannot copy an array of shape {source.shape} into one of shape {destination.shape}")
    if not destination.is_writable or overlaps_itself(destination):
        raise ValueError("cannot copy into an array that is read-only, or whose indices share memory")
    if source.dtype != destination.dtype and not _converts(source.dtype, destination.dtype):
        raise TypeError(f"cannot copy an array of {source.dtype} into one of {destination.dtype}")


def _converts(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """NumPy would match the fields of records by position, broadcast a field, and cut a number's text short."""
    if given.shape != wanted.shape or given.base.names != wanted.base.names:
        return False
    given, wanted = given.base, wanted.base
    if given.names:
        return all(_converts(given[name], wanted[name]) for name in given.names)
    return _are_integers(given, wanted) or (np.can_cast(given, wanted, "same_kind") and wanted.kind not in "SU")


def assign(destination: ArrayInfo, source: ArrayInfo, home: Device, *, non_blocking: bool = False) -> None:
    """`home` is the device of the buffer that is one of the two."""
    check(destination, source)
    selection.raise_known_fault()
    if destination.is_empty:
        return
    is_visible = any(map(_is_visible, (destination, source)))
    can_queue = source.dtype == destination.dtype and (non_blocking or not is_visible)
    if can_queue and (work := copies.copy(destination, source, home)):
        work.run()
    else:
        _through_the_host(destination, source, home)


def _is_visible(array: ArrayInfo) -> bool:
    """Whether host code can read and write it in place."""
    allocation = array.allocation
    return not array.device and not (allocation and array.owner is allocation and not allocation.borrowers)


def _through_the_host(destination: ArrayInfo, source: ArrayInfo, home: Device) -> None:
    """It also waits for the current stream, as a synchronous copy in CUDA does."""
    if source.device and _has_wide_gaps(source):
        assign(dense := _dense_like(source, source.device), source, home)
        source = dense
    if destination.device and _has_wide_gaps(destination):
        _through_the_host(dense := _dense_like(destination, destination.device), source, home)
        assign(destination, dense, home)
        return
    scopes.current_queue(home).wait()
    home.finish_wait()
    on_host = [array for array in (destination, source) if not array.device]
    with ordering.Turn(ordering.borrows_of(on_host, () if destination.device else (0,))):
        if on_write := destination.on_write:
            on_write()
        if source.dtype == destination.dtype and not destination.device:
            transfer.download(source, destination.as_numpy())
        else:
            values = transfer.download(source) if source.device else source.as_numpy()
            transfer.upload(destination, converted(values, destination.dtype))
    for device in {home, source.device or home}:
        device.finish_wait()


def _has_wide_gaps(array: ArrayInfo) -> bool:
    low, high = array.byte_range()
    return high - low - math.prod(array.shape) * array.dtype.itemsize > _MOST_BYTES_OF_GAPS


def _dense_like(array: ArrayInfo, device: Device) -> ArrayInfo:
    return transfer.allocate(scopes.current_queue(device), array.shape, array.dtype)


def _are_integers(*dtypes: np.dtype[Any]) -> bool:
    return all(dtype.kind in "iu" for dtype in dtypes)


def converted(values: npt.NDArray[Any], dtype: np.dtype[Any]) -> npt.NDArray[Any]:
    result = values.astype(dtype, copy=False)
    if result is not values and not _keeps_integers(values, result):
        raise OverflowError(f"some of these integers do not fit an array of {dtype}")
    return result


def _keeps_integers(values: npt.NDArray[Any], result: npt.NDArray[Any]) -> bool:
    if names := values.dtype.names:
        return all(_keeps_integers(values[name], result[name]) for name in names)
    return not _are_integers(values.dtype, result.dtype) or np.array_equal(result, values)
