"""A program's allocations, copies and fills."""

import ctypes
from collections.abc import Callable

from rutile.devices.allocations import Allocation
from rutile.devices.queues import Action, Queue
from rutile.diagnostics.errors import DeviceError
from rutile.runtime import copies, ordering
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.work import Work
from rutile.rust.programs.errors import refused
from rutile.rust.programs.faults import Faults
from rutile.rust.programs.regions import Region, Regions
from rutile.rust.programs.streams import Streams
from rutile.rust.programs.table import HOST_MEMORY

_TO_DEVICE, _FROM_DEVICE, _WAITING = 1, 2, 4
_MOST_SENT_WITH_THE_CALL = 1 << 15  # bytes, which the driver takes at once, without waiting for the stream


class Memory:
    def __init__(self, streams: Streams, faults: Faults) -> None:
        self._streams, self._faults = streams, faults
        self.regions = Regions()
        self.on_free: list[Callable[[Allocation], None]] = []
        self.unsafe_queues: set[Queue] = set()
        """Those that have had unsafe code, which may reach any memory by an address that no argument shows."""

    def allocate(self, stream: int, size: int) -> int:
        queue = self._streams.at(stream).queue
        return self.regions.add(Region(_allocated(lambda: queue.device.allocate(size, queue)), queue.device))

    def pin(self, ordinal: int, size: int) -> int:
        device = self._streams.at(ordinal).queue.device
        return self.regions.add(Region(_allocated(lambda: device.pin(size)), device, is_pinned=True))

    def free(self, address: int) -> None:
        """The memory lasts until all work that may use it is done."""
        if not address:
            return
        region = self.regions.remove(address)
        for listener in self.on_free:
            listener(region.allocation)
        for queue in list(self.unsafe_queues):
            if not queue.is_idle():
                ordering.submit(queue, ordering.borrows_of([region.whole()]), lambda _: None)

    def _on_device(self, what: str, address: int, size: int) -> ArrayInfo:
        if not (region := self.regions.around(address)):
            raise refused(f"{what} is {address:#x}, which is not in the device's memory, or has been freed")
        if complaint := region.overrun(address, size):
            raise refused(f"{what} {complaint}")
        return region.part(address, size)

    def _end(self, what: str, address: int, size: int, is_on_device: int) -> ArrayInfo | None:
        """None for pageable memory."""
        region = None if is_on_device else self.regions.around(address)
        if is_on_device or (region and address < region.end):
            return self._on_device(what, address, size)
        if not address:
            raise refused(f"{what} is null")
        return None

    def copy(self, handle: int, to: int, source: int, size: int, kind: int) -> None:
        queue = (stream := self._streams.at(handle)).queue
        if size:
            written = self._end("the destination of a copy", to, size, kind & _TO_DEVICE)
            read = self._end("the source of a copy", source, size, kind & _FROM_DEVICE)
            if kind & _WAITING or not written:
                copy_now(queue, to, source, size, written, read)
            elif not read:
                send(queue, written, source)
            elif (work := copies.copy(written, read, queue.device)) and work.device is queue.device:
                work.run(queue)
            else:
                copy_now(queue, to, source, size, written, read)
        elif kind & _WAITING:
            queue.wait()
        if kind & _WAITING:
            self._faults.tell(queue.device, stream)

    def fill(self, handle: int, address: int, value: int, width: int, count: int) -> None:
        queue = self._streams.at(handle).queue
        if not count:
            return
        target = self._on_device("the destination of a fill", address, width * count)
        if address % width:
            raise refused(f"cannot fill {address:#x} with elements of {width} bytes, as it is not aligned for them")
        element = value.to_bytes(8, "little")[:width]
        _write(queue, target, lambda stream: queue.device.fill(address, element, count, stream))


def _allocated(allocate: Callable[[], Allocation]) -> Allocation:
    try:
        return allocate()
    except DeviceError as error:
        raise (error if error.status else refused(str(error), "OUT_OF_MEMORY")) from None


def send(queue: Queue, target: ArrayInfo, source: int) -> None:
    """From pageable memory, which has been read when this returns."""
    device, [size] = queue.device, target.shape
    if size > _MOST_SENT_WITH_THE_CALL or target.device not in (None, device):
        copy_now(queue, target.address, source, size, target, None)
        return
    snapshot = ctypes.create_string_buffer(HOST_MEMORY[source : source + size], size)
    _write(queue, target, lambda stream: device.copy(target.address, ctypes.addressof(snapshot), size, stream))


def _write(queue: Queue, target: ArrayInfo, action: Action) -> None:
    Work(queue.device, [target], [0], lambda _, stream: action(stream), takes_pinned=True).run(queue)


def copy_now(queue: Queue, to: int, source: int, size: int, written: ArrayInfo | None, read: ArrayInfo | None) -> None:
    """After the queue's work so far. An end that is pageable memory has no array."""
    ends = [end for end in (written, read) if end]
    queue.wait()
    with ordering.Turn(ordering.borrows_of(ends, [0] if written else [])):
        next((end.device for end in ends if end.device), queue.device).copy_now(to, source, size)
