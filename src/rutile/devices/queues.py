"""A device's streams as the runtime sees them, and points in their work."""

from __future__ import annotations

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rutile.devices.base import Device

DEFAULT_STREAM = 0
LEGACY_STREAM = 1  # another name for it, for protocols in which 0 could mean the next
PER_THREAD_STREAM = 2

LOCK: Any = threading.RLock()
"""Held while work is ordered and queued, on any device, so that each piece has one place in one history."""

os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)

LONGEST_SLEEP = 0.1
"""In seconds. A Ctrl-C that comes just as a thread goes to sleep does not wake it, so no wait sleeps without end."""

Action = Callable[[int], object]
"""Hands work to the stream with this handle. On a host device it does the work, and the handle means nothing."""


class Signal(ABC):
    """Set once, when some work is done."""

    __slots__ = ()

    was_interrupted = False
    """Whether Ctrl-C has ended a wait for any, since the devices were last idle."""

    @abstractmethod
    def is_set(self) -> bool: ...

    def wait(self) -> None:
        try:
            self._wait()
        except KeyboardInterrupt:
            Signal.was_interrupted = True
            raise

    @abstractmethod
    def _wait(self) -> None: ...

    @abstractmethod
    def seconds_since(self, earlier: Any) -> float:
        """Both are timed signals of one device, and are set."""

    @property
    def handle(self) -> int:
        return 0


class HostSignal(Signal):
    """Not a `threading.Event`, as Ctrl-C in the middle of its `wait` can leave that locked for good."""

    __slots__ = ("_gate", "_is_set", "_time")

    def __init__(self) -> None:
        self._gate, self._is_set, self._time = threading.Lock(), False, 0.0
        self._gate.acquire()

    def set(self) -> None:
        self._time, self._is_set = time.perf_counter(), True
        self._open()

    def _open(self) -> None:
        with suppress(RuntimeError):  # it is open already
            self._gate.release()

    def is_set(self) -> bool:
        return self._is_set

    def _wait(self) -> None:
        while not self._is_set:
            if self._gate.acquire(timeout=LONGEST_SLEEP):
                self._open()  # for the next waiter

    def seconds_since(self, earlier: HostSignal) -> float:
        return self._time - earlier._time


class Mark:
    """The end of some work. Until its queue closes it, it moves on to take in all that is queued there."""

    __slots__ = ("followers", "is_known_reached", "queue", "signal")

    def __init__(self, queue: Queue | None, signal: Signal | None = None) -> None:
        self.queue, self.signal = queue, signal  # it has no queue if a host thread does the work itself
        self.followers: tuple[Queue | None, ...] = (queue,)  # whose later work is ordered after it already
        self.is_known_reached = False

    def closed(self) -> Signal:
        """Call it with the lock held."""
        if self.signal is None:
            assert self.queue
            self.queue.close()
        assert self.signal
        return self.signal

    def is_reached(self) -> bool:
        """Call it with the lock held."""
        self.is_known_reached = self.is_known_reached or self.closed().is_set()
        return self.is_known_reached


class Queue(ABC):
    """Work runs in the order in which it was queued. But for `wait` and `is_idle`, use it with the lock held."""

    is_permanent = True  # else its owner may destroy the stream at any time

    def __init__(self, device: Device, handle: int) -> None:
        self.device, self.handle = device, handle
        self.open = Mark(self)
        self.is_lazy = False  # whether a mark stays open until something needs it, which spares a launch the signal

    def close(self) -> Mark:
        """The end of all that has been queued so far, by anyone."""
        mark, following = self.open, Mark(self)
        mark.signal = self.signal()
        self.open = following
        return mark

    def follow(self, mark: Mark) -> bool:
        """Has later work wait for the mark. False if only the host can do that waiting."""
        if not (mark.is_known_reached or self in mark.followers):
            if not (self.hold_until(mark.closed()) or mark.is_reached()):
                return False
            mark.followers += (self,)
        return True

    def wait(self) -> None:
        """For all that has been queued so far."""
        with LOCK:
            mark = self.close()
        mark.closed().wait()
        mark.is_known_reached = True

    def is_capturing(self) -> bool:
        """Whether its work goes into a graph, or anything done with it would ruin one that is being recorded."""
        return False

    @abstractmethod
    def is_idle(self) -> bool: ...

    @abstractmethod
    def run(self, action: Action) -> object:
        """Queues the action's work. It gives the action's result, unless the action itself has to wait its turn."""

    @abstractmethod
    def signal(self, *, timed: bool = False) -> Signal:
        """A new one, which is set once all that has been queued so far is done."""

    @abstractmethod
    def hold_until(self, signal: Signal) -> bool:
        """Has later work wait for the signal, if this device can."""

    @abstractmethod
    def keep(self, objects: object) -> None:
        """Holds a reference until all that has been queued so far is done."""
