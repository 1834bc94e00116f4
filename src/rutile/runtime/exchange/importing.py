"""`rt.from_dlpack`."""

from typing import Any

from rutile.devices import selection
from rutile.devices.allocations import Allocation
from rutile.devices.queues import LOCK
from rutile.runtime import elements, interop, ordering
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.buffer import Buffer, Storage
from rutile.runtime.exchange import lending
from rutile.runtime.interop.lifetimes import held


class _Foreign(Allocation):
    __slots__ = ("__weakref__",)
    is_foreign = True


def from_dlpack(array: Any, /) -> Buffer:
    """A buffer over the memory of an array that has `__dlpack__` or `__cuda_array_interface__`, with no copy.

    It keeps that memory alive, and is read-only if the array is. Its work is ordered against that of the array's owner.
    """
    if isinstance(array, Buffer):
        return array[...]
    info = _described(array)
    current = info.device or selection.current_device()
    device = current if info.device or not current.is_gpu else selection.open_device("cpu")
    allocation = info.allocation or _allocation_of(info)
    with LOCK:
        borrowers = ordering.share(allocation, device)
        if device.is_gpu:
            borrowers.remember_current_streams()
            if info.stream and not info.is_pooled:  # the array interface has it last as long as the array
                borrowers.remember(device.queue(info.stream), None)
            lending.join(device.default_queue, ordering.Borrows((), borrowers()))
    return Buffer(Storage(device, allocation, info.on_write), info)


def _described(array: Any) -> ArrayInfo:
    try:
        if not (info := interop.describe(array)):
            raise TypeError(
                f"a `{type(array).__name__}` has neither `__dlpack__` nor `__cuda_array_interface__`: "
                "`rt.to_device(...)` copies anything that NumPy makes an array from"
            )
        if info.on_write:  # a tensor, whose `.data` can be replaced
            info = interop.describe(array.detach()) or info
    except interop.Unfit as unfit:
        raise BufferError(str(unfit)) from None
    try:
        elements.checked_dtype(info.dtype)
    except TypeError as error:
        raise BufferError(*error.args) from None
    if not info.dtype.isnative:
        raise BufferError("this array is not in this machine's byte order: `rt.to_device(...)` converts it")
    return info


def _allocation_of(info: ArrayInfo) -> Allocation:
    low, high = (info.address, info.address) if info.is_empty else info.byte_range()
    allocation = _Foreign(low, high - low)
    allocation.keeper = held(info.owner, allocation, allocation.size)
    return allocation
