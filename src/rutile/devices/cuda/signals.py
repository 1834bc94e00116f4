"""CUDA events, and waits for them that Ctrl-C can end."""

from __future__ import annotations

import threading
import time
from typing import Any

from rutile.devices.cuda.context import Context
from rutile.devices.cuda.driver import checked, failure
from rutile.devices.queues import Signal

_SPIN_SECONDS = 0.02  # after which a wait sleeps between looks
_NAP_SHARE = 0.002  # of the time waited so far, which is about the most that sleeping adds to it
_LONGEST_NAP = 0.01
_NOT_READY = 600


class Events:
    """Makes events, and takes them back to use again."""

    def __init__(self, context: Context, *, timed: bool) -> None:
        flags = context.driver.CUevent_flags
        self.context, self._flags = context, flags.CU_EVENT_DEFAULT if timed else flags.CU_EVENT_DISABLE_TIMING
        self.spares: list[Any] = []

    def take(self) -> CudaSignal:
        """Call it with the lock held. The caller records the event."""
        if self.spares:
            return CudaSignal(self, self.spares.pop())
        with self.context.current():
            return CudaSignal(self, checked(self.context.driver.cuEventCreate, self._flags))


class CudaSignal(Signal):
    __slots__ = ("_events", "event")

    def __init__(self, events: Events, event: Any) -> None:
        self._events, self.event = events, event

    def __del__(self) -> None:
        self._events.spares.append(self.event)  # a stream that waits for it is not affected by its next recording

    @property
    def handle(self) -> int:
        return int(self.event)

    def is_set(self) -> bool:
        context = self._events.context
        with context.beside_captures():
            if is_set := is_ready(context.driver.cuEventQuery, self.event):
                self._block()
        return is_set

    def _wait(self) -> None:
        """The driver's own wait is deaf to signals, which only the main thread gets."""
        context, start = self._events.context, time.perf_counter()
        with context.beside_captures():
            hears_signals = threading.current_thread() is threading.main_thread()
            while hears_signals and not is_ready(context.driver.cuEventQuery, self.event):
                if (waited := time.perf_counter() - start) > _SPIN_SECONDS:
                    time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP))
            self._block()

    def _block(self) -> None:
        """Even for an event that is set, as compute-sanitizer takes no order from a query."""
        checked(self._events.context.driver.cuEventSynchronize, self.event)

    def seconds_since(self, earlier: CudaSignal) -> float:
        context = self._events.context
        with context.beside_captures():
            return float(checked(context.driver.cuEventElapsedTime, earlier.event, self.event)) / 1000


def is_ready(query: Any, handle: object) -> bool:
    [result] = query(handle)
    if result and result != _NOT_READY:
        raise failure(query, result)
    return not result
