"""Orders each piece of work after the earlier work that it conflicts with, whichever stream or thread that is on.

Two pieces conflict if their ranges of an allocation's bytes meet and either writes. Memory that Rutile did not
allocate, or has shared, may be used at any time on its owner's stream: that one is *bridged*, in both directions.

A thread that does work itself, such as a copy to pageable memory or a launch on the CPU, takes a *turn*. It may take
one on a GPU's memory within one on the host's, but not the other way round, so no two threads wait for each other.
"""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from rutile.devices.allocations import Allocation, Use
from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, LOCK, Action, HostSignal, Mark, Queue, Signal
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.interop import lifetimes
from rutile.runtime.interop.streams import Borrowers

Access = tuple[Allocation, int, int, bool]
"""The first address, the one after the last, and whether it writes."""


class Borrows(NamedTuple):
    """What a piece of work uses."""

    accesses: Sequence[Access]
    bridged: Collection[Queue] = ()
    kept: Sequence[object] = ()  # owners that might free their memory without regard to any stream
    pooled: Sequence[lifetimes.Pooled] = ()  # those that free it in the order of one, perhaps not the bridged one


def borrows_of(arrays: Sequence[ArrayInfo], mutable: Collection[int] = ()) -> Borrows:
    accesses, bridged, kept, pooled = list[Access](), set[Queue](), list[object](), list[lifetimes.Pooled]()
    for at, info in enumerate(arrays):
        if info.is_empty:
            continue
        if info.allocation:
            accesses.append((info.allocation, *info.byte_range(), at in mutable))
        elif info.device and not info.is_frozen:
            bridged.add(info.device.queue(info.stream or DEFAULT_STREAM))
            if info.is_pooled:
                pooled.append((info.device, info.stream or DEFAULT_STREAM, info.owner))
        if not (info.device and (info.allocation or info.is_pooled)):
            kept.append(info.owner)
    return Borrows(accesses, bridged, kept, pooled)


def conflicts(accesses: Iterable[Access]) -> list[Mark]:
    """The work that must be done first. All the ordering rests on this. Call it with the lock held."""
    return [
        use[3]
        for allocation, low, high, writes in accesses
        for use in allocation.uses
        if (writes or use[2]) and use[0] < high and low < use[1]
    ]


def _bridged(borrows: Borrows) -> set[Queue]:
    bridged = set(borrows.bridged)
    for access in borrows.accesses:
        if borrowers := access[0].borrowers:
            bridged.update(queues := list(borrowers()))
            if isinstance(borrowers, Borrowers) and not (borrowers.is_for_good or borrowers.loans):
                _take_back(access[0], queues)
    return bridged


def _take_back(allocation: Allocation, queues: Collection[Queue]) -> None:
    """Its borrowers are gone. What they have queued becomes one more use, and later work needs no bridge."""
    if not any(queue.is_capturing() for queue in queues):
        for queue in queues:
            allocation.add(Use(allocation.address, allocation.address + allocation.size, True, queue.close()))
        allocation.borrowers = None


def submit(queue: Queue, borrows: Borrows, action: Action) -> object:
    """Queues the action in its place, and gives what `Queue.run` does. Only work on the host can make it wait."""
    if not queue.device.is_gpu and (
        queue is queue.device.default_queue or any(access[0].borrowers for access in borrows.accesses)
    ):
        return run_on_host(queue, borrows, action)
    lifetimes.limit_backlog(queue.device)
    while True:
        with LOCK:
            start = begin(queue, borrows)
            if not isinstance(start, Signal):
                try:
                    result = start[0].run(action)
                    end(*start, borrows)
                except BaseException:  # an action that fails may have queued some work, and Ctrl-C may stop `end`
                    end(*start, borrows)
                    raise
                return result
        start.wait()


@contextmanager
def place_for(queue: Queue, borrows: Borrows) -> Iterator[Queue]:
    """As `submit`, for work that the caller queues inside the `with`, on the queue that it gives."""
    if not queue.device.is_gpu:
        queue.wait()
        with Turn(borrows), _holding_a_place():
            queue.device.raise_known_fault()  # that of work which the turn has waited for
            yield queue.device.default_queue
        return
    while True:
        with LOCK:
            start = begin(queue, borrows)
            if not isinstance(start, Signal):
                try:
                    with _holding_a_place():
                        yield start[0]
                    return
                finally:
                    end(*start, borrows)
        start.wait()


_places: ContextVar[tuple[list[bool], ...]] = ContextVar("places", default=())
"""Each is emptied at the end of its `with`, as a task that was made in there has a copy of the context."""


@contextmanager
def _holding_a_place() -> Iterator[None]:
    place = [True]
    _places.set((*filter(None, _places.get()), place))
    try:
        yield
    finally:
        place.clear()


def holds_a_place() -> bool:
    """Whether the caller is inside `place_for`, so that work on other threads may be waiting for it."""
    return any(_places.get())


def begin(queue: Queue, borrows: Borrows) -> tuple[Queue, set[Queue] | None] | Signal:
    """Gives the queue to use and those to bridge, or None for them in a capture; else a signal to wait for first."""
    bridged = _bridged(borrows)
    bridged.discard(queue)
    for each in (queue, *bridged):
        if each.handle and each.is_capturing():
            _hand_to_capture(each, borrows)
            return each, None
    if blocker := _follow(queue, conflicts(borrows.accesses)):
        return blocker
    for other in bridged:
        queue.follow(other.close())
    return queue, bridged


def _follow(queue: Queue, marks: Iterable[Mark]) -> Signal | None:
    """Gives a signal that the host must wait for first, if there is one."""
    for mark in marks:
        if mark.queue is not queue and not (_is_own_turn(mark) or queue.follow(mark)):
            return mark.signal
    return None


def end(queue: Queue, bridged: Collection[Queue] | None, borrows: Borrows) -> None:
    if bridged is None:
        return
    kept = [access[0].keeper for access in borrows.accesses if access[0].is_foreign]
    kept += borrows.kept
    if borrows.pooled and (queue.handle or bridged):  # on the default stream alone, a shortcut could not afford it
        for device, stream, array in borrows.pooled:
            kept += lifetimes.protect(device, stream, [array])
    if kept:
        queue.keep(kept)
    mark = queue.close() if bridged or (borrows.accesses and not queue.is_lazy) else queue.open
    for allocation, low, high, writes in borrows.accesses:
        allocation.note(low, high, writes, mark)
    for other in bridged:
        other.follow(mark)


def protect(device: Device, stream: int, arrays: Sequence[object]) -> None:
    """For a shortcut that has just queued work on these tensors or CuPy arrays, which their current stream follows."""
    if kept := lifetimes.protect(device, stream, arrays):
        with LOCK:
            if not (queue := device.queue(stream)).is_capturing():
                queue.keep(kept)
        lifetimes.limit_backlog(device)


def settle(queue: Queue, read: Sequence[Allocation], written: Sequence[Allocation]) -> bool:
    """Notes all of each allocation as in use up to a lazy queue's open mark, if no more than that is needed.

    A shortcut then queues its work without letting go of the lock.
    """
    accesses = [(each, each.address, each.address + each.size, each in written) for each in (*read, *written)]
    if not queue.is_lazy or any(each.borrowers for each, *_ in accesses) or _follow(queue, conflicts(accesses)):
        return False
    mark = queue.open
    for allocation, low, high, writes in accesses:
        allocation.note(low, high, writes, mark)
    return mark is queue.open  # else a note has closed it, ahead of the work


def _hand_to_capture(queue: Queue, borrows: Borrows) -> None:
    """Another framework's graph cannot wait for an outside event, and replays on that framework's stream, unseen."""
    for mark in conflicts(borrows.accesses):
        if mark.queue and not mark.is_known_reached:
            mark.closed().wait()
    for allocation, *_ in borrows.accesses:
        share(allocation, queue.device)
        CAPTURED.add(allocation)


CAPTURED: set[Allocation] = set()
"""Nothing tells when another framework drops a graph. So what one uses is kept until it is freed by hand."""


def share(allocation: Allocation, device: Device, loan: object = None) -> Borrowers:
    """Other frameworks may now use the memory on their streams or on the host: while `loan` lives, else for good."""
    with LOCK:
        if not isinstance(borrowers := allocation.borrowers, Borrowers):
            allocation.share(borrowers := Borrowers(device))
        if loan is None:
            borrowers.is_for_good = True
        else:
            borrowers.loans.add(loan)
    return borrowers


def run_on_host(queue: Queue, borrows: Borrows, action: Action) -> object:
    """For the CPU's work that is done when the call returns."""
    if not queue.is_idle():
        queue.wait()
        queue.device.raise_known_fault()
    with Turn(borrows):
        queue.device.raise_known_fault()  # that of work which the turn has waited for
        return action(DEFAULT_STREAM)


class _TurnMark(Mark):
    __slots__ = ("thread",)

    def __init__(self, signal: Signal) -> None:
        super().__init__(None, signal)
        self.thread = threading.get_ident()


def _is_own_turn(mark: Mark) -> bool:
    return isinstance(mark, _TurnMark) and mark.thread == threading.get_ident()


def _is_in_own_turn(allocation: Allocation, low: int, high: int, writes: bool) -> bool:
    """If so, later work waits for this thread, which must not wait for that work."""
    return any(
        _is_own_turn(use.mark) and use.low <= low and high <= use.high and use.writes >= writes
        for use in allocation.uses
    )


class Turn:
    """Waits for all conflicting work. Whatever conflicts with it in turn waits for the end of the `with`."""

    def __init__(self, borrows: Borrows) -> None:
        self._borrows = borrows
        self._done: HostSignal | None = None

    def __enter__(self) -> None:
        borrows = self._borrows
        if not (borrows.accesses or borrows.bridged):
            return
        try:
            with LOCK:
                new = [access for access in borrows.accesses if not _is_in_own_turn(*access)]
                earlier = [mark for mark in conflicts(new) if not _is_own_turn(mark)]
                earlier += [queue.close() for queue in _bridged(borrows)]
                signals = [mark.closed() for mark in earlier if not mark.is_known_reached]
                self._done = HostSignal()
                mark = _TurnMark(self._done)
                for allocation, low, high, writes in new:
                    allocation.add(Use(low, high, writes, mark))
            for signal in signals:
                signal.wait()
        except BaseException:
            self.__exit__()
            raise
        for each in earlier:
            each.is_known_reached = True

    def __exit__(self, *exception: object) -> None:
        if done := self._done:
            done.set()
            with LOCK:
                for allocation, *_ in self._borrows.accesses:
                    allocation.uses[:] = [
                        use for use in allocation.uses if not (use.mark.is_known_reached or use.mark.signal is done)
                    ]


def reading(*arrays: ArrayInfo) -> Turn:
    return Turn(borrows_of(arrays))


def writing(*arrays: ArrayInfo) -> Turn:
    return Turn(borrows_of(arrays, range(len(arrays))))
