"""The streams on which other frameworks queue their work."""

import sys
import weakref
from typing import Any

from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, PER_THREAD_STREAM, Queue

_MOST_REMEMBERED = 4

_torch_streams: dict[tuple[int, int], Any] = {}


def current_torch_stream() -> Any:
    """Takes a GPU's ordinal. `torch.cuda.current_stream` wraps it, and takes thirty times as long."""
    return sys.modules["torch"]._C._cuda_getCurrentRawStream


def own_torch_stream(ordinal: int, handle: int) -> Any:
    """PyTorch's object for its current stream, if that is one of its own, which it never destroys. Else None."""
    if (ordinal, handle) not in _torch_streams:
        stream = sys.modules["torch"].cuda.current_stream(ordinal)
        if stream.cuda_stream != handle or (handle and stream.stream_id == handle):  # as an `ExternalStream`'s is
            return None
        _torch_streams[ordinal, handle] = stream
    return _torch_streams[ordinal, handle]


def _torch_handle(device: Device) -> int:
    """The garbage collector may ask while the framework is half imported."""
    try:
        return current_torch_stream()(device.ordinal) if sys.modules["torch"].cuda.is_initialized() else DEFAULT_STREAM
    except (AttributeError, KeyError):
        return DEFAULT_STREAM


def _cupy_stream(device: Device) -> Any:
    try:
        return sys.modules["cupy"].cuda.get_current_stream(device.ordinal)
    except (AttributeError, KeyError):
        return None


def side_streams(device: Device) -> list[int]:
    """The frameworks' current streams on a GPU, but for the default one."""
    handles = []
    if "torch" in sys.modules and (handle := _torch_handle(device)):
        handles.append(handle)
    if "cupy" in sys.modules and (stream := _cupy_stream(device)) and stream.ptr:
        handles.append(stream.ptr)
    return handles


def capturing_stream(device: Device) -> int:
    """The one on which this thread has a framework record a graph, else the default stream."""
    for handle in side_streams(device) if device.is_gpu else ():
        if device.queue(handle).is_capturing():
            return handle
    return DEFAULT_STREAM


class Borrowers:
    """The other code that has an allocation's address. Use it with the lock held."""

    __slots__ = ("_device", "_remembered", "is_for_good", "loans")

    def __init__(self, device: Device) -> None:
        self._device = device
        self._remembered: dict[Queue, object] = {}  # each with what keeps its stream alive
        self.loans: weakref.WeakSet[Any] = weakref.WeakSet()  # each lives as long as a borrower does
        self.is_for_good = False  # whether there is one whose end nothing tells

    def __call__(self) -> list[Queue]:
        """Where it may be using the memory now."""
        device = self._device
        if not device.is_gpu:
            return []
        earlier = [queue for queue in self._remembered if not queue.is_capturing()]  # which may be another thread's
        return [device.default_queue, *map(device.queue, side_streams(device)), *earlier]

    def remember(self, queue: Queue, keeper: object) -> None:
        """A framework takes an array to belong to the stream on which it got it, whichever is current later."""
        if queue is not self._device.default_queue and not queue.is_capturing():
            self._remembered.pop(queue, None)
            self._remembered = dict([*self._remembered.items(), (queue, keeper)][-_MOST_REMEMBERED:])

    def remember_current_streams(self) -> None:
        """But for those that may be destroyed meanwhile."""
        device = self._device
        if handle := _torch_handle(device):
            queue = device.queue(handle)
            if queue.is_permanent or own_torch_stream(device.ordinal, handle) is not None:
                self.remember(queue, None)
        if (stream := _cupy_stream(device)) and stream.ptr > PER_THREAD_STREAM:
            queue = device.queue(stream.ptr)
            if queue.is_permanent or not isinstance(stream, sys.modules["cupy"].cuda.ExternalStream):
                self.remember(queue, stream)
