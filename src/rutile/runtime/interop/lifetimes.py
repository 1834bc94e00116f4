"""Has other frameworks' memory outlive the work that uses it.

PyTorch and CuPy give a dropped array's memory at once to the next one on the stream that allocated it, which need not
be the current one. PyTorch can be told to wait. Any other memory is kept by a reference until the work is done.
"""

import weakref
from collections.abc import Iterable
from typing import Any

from rutile.devices.base import Device
from rutile.runtime.interop.streams import own_torch_stream

_LEAST_BYTES_COUNTED = 1 << 20
_MOST_BYTES_ABANDONED = 1 << 31

Pooled = tuple[Device, int, Any]
"""A GPU, a framework's current stream there, and a tensor or a CuPy array."""


class _Hold(weakref.ref[object]):
    """Keeps an array's memory, and learns when the user has dropped the array."""

    __slots__ = ("__weakref__", "keeper", "size")
    keeper: object
    size: int


_abandoned: weakref.WeakValueDictionary[int, _Hold] = weakref.WeakValueDictionary()  # one for each keeper


def _abandon(hold: Any) -> None:
    _abandoned[id(hold.keeper)] = hold


def held(keeper: object, array: object, size: int) -> object:
    """What to keep in place of `keeper`, which must not keep `array` alive."""
    if size < _LEAST_BYTES_COUNTED:
        return keeper
    hold = _Hold(array, _abandon)
    hold.keeper, hold.size = keeper, size
    return hold


def limit_backlog(device: Device) -> None:
    """A host that runs far ahead of the GPU would else fill its memory with temporaries that only Rutile keeps."""
    if _abandoned and sum(hold.size for each in _abandoned.valuerefs() if (hold := each())) > _MOST_BYTES_ABANDONED:
        device.wait_to_let_go()


def protect(device: Device, handle: int, arrays: Iterable[Any]) -> list[object]:
    """For work that their current stream waits for. Gives what must be kept until it is done."""
    kept, stream = [], None
    for array in arrays:
        if hasattr(array, "record_stream"):
            stream, memory = stream or own_torch_stream(device.ordinal, handle), array.untyped_storage()
            if stream and memory.resizable():  # else it is not from PyTorch's pool
                array.record_stream(stream)
            else:
                kept.append(held(memory, array if array._base is None else array._base, memory.nbytes()))
        else:
            memory = array.data.mem
            kept.append(held(memory, array if array.base is None else array.base, memory.size))
    return kept
