"""Which stream work runs on. A shortcut repeats the choice in `shortcuts/queueing.py`."""

from collections.abc import Collection, Sequence
from contextvars import ContextVar

from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, Queue
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.interop.streams import capturing_stream

ENTERED: ContextVar[tuple[Queue, ...]] = ContextVar("streams", default=())
"""The innermost comes first."""


def entered_queue(device: Device) -> Queue | None:
    """That of the innermost `with` for this device."""
    for queue in ENTERED.get():
        if queue.device is device:
            return queue
    return None


def current_queue(device: Device) -> Queue:
    return entered_queue(device) or device.default_queue


def leader(arrays: Sequence[ArrayInfo], mutable: Collection[int], device: Device) -> int | None:
    """The position of the array whose framework's current stream is used outside any `with`, if any has one."""
    in_order = (*sorted(mutable), *range(len(arrays)))
    return next((at for at in in_order if arrays[at].has_own_stream and arrays[at].device is device), None)


def queue_for(arrays: Sequence[ArrayInfo], mutable: Collection[int], device: Device) -> Queue:
    """Work on buffers alone still belongs to the graph that a framework is recording."""
    if entered := entered_queue(device):
        return entered
    at = leader(arrays, mutable, device)
    return device.queue(capturing_stream(device) if at is None else arrays[at].stream or DEFAULT_STREAM)
