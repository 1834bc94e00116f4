"""A program's streams and events."""

import ctypes
import itertools
import struct
import threading
from dataclasses import dataclass, field

from rutile.devices.base import Device
from rutile.devices.queues import LOCK, Queue, Signal
from rutile.rust.programs.devices import Devices
from rutile.rust.programs.errors import refused
from rutile.rust.programs.faults import Faults, Launcher

_FIRST_HANDLE = 4096  # a smaller number is a device's ordinal, and stands for its default stream
_HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_uint64)


@dataclass(eq=False)
class Stream:
    queue: Queue
    launchers: dict[int, Launcher] = field(default_factory=dict)  # by thread


@dataclass
class _Event:
    is_timed: bool
    point: tuple[Stream, Signal] | None = None


class Streams:
    def __init__(self, devices: Devices, faults: Faults) -> None:
        self._devices, self._faults = devices, faults
        self._streams: dict[int, Stream] = {}
        self._events: dict[int, _Event] = {}
        self._handles = itertools.count(_FIRST_HANDLE)

    def at(self, handle: int) -> Stream:
        if stream := self._streams.get(handle):
            return stream
        if handle >= _FIRST_HANDLE:
            raise refused(f"{handle:#x} is not a stream of this program, or it has been dropped", "INVALID_HANDLE")
        return self._streams.setdefault(handle, Stream(self._devices.at(handle).default_queue))

    def launcher_on(self, stream: Stream) -> Launcher:
        """The calling thread."""
        if not (launcher := stream.launchers.get(thread := threading.get_ident())):
            launcher = stream.launchers[thread] = self._faults.new_launcher(stream.queue.device, stream)
        return launcher

    def used_devices(self) -> set[Device]:
        return {stream.queue.device for stream in list(self._streams.values())}

    def synchronize_device(self, ordinal: int) -> None:
        device = self._devices.at(ordinal)
        self._faults.wait_for(device)
        self._faults.tell(device)

    def new_stream(self, ordinal: int) -> int:
        queue = self.at(ordinal).queue.device.take_queue()
        self._streams[handle := queue.handle or next(self._handles)] = Stream(queue)
        return handle

    def drop_stream(self, handle: int) -> None:
        """Its work goes on."""
        if handle < _FIRST_HANDLE:
            raise refused("the default stream cannot be destroyed", "INVALID_HANDLE")
        queue = self.at(handle).queue
        del self._streams[handle]
        with LOCK:
            queue.device.give_back(queue)

    def synchronize_stream(self, handle: int, is_for_launcher: int) -> None:
        (stream := self.at(handle)).queue.wait()
        self._faults.tell(stream.queue.device, stream, is_for_launcher=bool(is_for_launcher))

    def stream_is_done(self, handle: int) -> bool:
        if is_done := (stream := self.at(handle)).queue.is_idle():
            self._faults.tell(stream.queue.device, stream)
        return is_done

    def wait_for_event(self, handle: int, event: int) -> None:
        queue = self.at(handle).queue
        if point := self._event(event).point:
            with LOCK:
                is_held = queue.hold_until(point[1])
            if not is_held:
                point[1].wait()

    def host_function(self, handle: int, function: int, data: int) -> None:
        queue = self.at(handle).queue
        if queue.device.is_gpu:
            from rutile.rust.programs import gpus

            gpus.call_driver(queue.device, "cuLaunchHostFunc", (queue.handle, function, data))
        elif queue is queue.device.default_queue:
            _HostFunction(function)(data)
        else:
            with LOCK:
                queue.run(lambda _: _HostFunction(function)(data))

    def _event(self, handle: int) -> _Event:
        if event := self._events.get(handle):
            return event
        raise refused(f"{handle:#x} is not an event of this program, or it has been dropped", "INVALID_HANDLE")

    def new_event(self, is_timed: int) -> int:
        self._events[handle := next(self._handles)] = _Event(bool(is_timed))
        return handle

    def drop_event(self, handle: int) -> None:
        self._event(handle)
        del self._events[handle]

    def record_event(self, handle: int, on: int) -> None:
        event, stream = self._event(handle), self.at(on)
        with LOCK:
            event.point = stream, stream.queue.signal(timed=event.is_timed)

    def synchronize_event(self, handle: int) -> None:
        if point := self._event(handle).point:
            point[1].wait()
            self._faults.tell(point[0].queue.device, point[0])

    def event_is_done(self, handle: int) -> bool:
        if not (point := self._event(handle).point):
            return True
        if is_done := point[1].is_set():
            self._faults.tell(point[0].queue.device, point[0])
        return is_done

    def seconds_between(self, first: int, second: int) -> int:
        """The bits of an `f64`."""
        start, end = self._event(first), self._event(second)
        if not (start.is_timed and end.is_timed):
            advice = "make it with `Some(sys::CUevent_flags_enum_CU_EVENT_DEFAULT)`"
            raise refused(f"an event was made with timing disabled: {advice}", "INVALID_HANDLE")
        if not (start.point and end.point):
            raise refused("an event cannot be timed until it has been recorded", "INVALID_HANDLE")
        (earlier_stream, earlier), (stream, later) = start.point, end.point
        if stream.queue.device is not earlier_stream.queue.device:
            raise refused("the two events are on different devices", "INVALID_HANDLE")
        earlier.wait()
        later.wait()
        self._faults.tell(stream.queue.device, stream)
        return int.from_bytes(struct.pack("<d", later.seconds_since(earlier)), "little")
