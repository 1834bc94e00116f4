"""CUDA streams, Rutile's own and other frameworks'."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from rutile.devices.cuda.driver import checked
from rutile.devices.cuda.signals import CudaSignal, is_ready
from rutile.devices.queues import PER_THREAD_STREAM, Action, Mark, Queue, Signal

if TYPE_CHECKING:
    from rutile.devices.cuda.device import CudaDevice


class CudaQueue(Queue):
    device: CudaDevice

    def __init__(self, device: CudaDevice, handle: int, *, is_permanent: bool) -> None:
        super().__init__(device, handle)
        self.is_permanent = is_permanent  # else its owner may destroy it after any call, so its marks must be closed
        self._context, self._driver = device.context, device.context.driver
        self.stream = self._driver.CUstream(handle)
        self.usable = self._context.implied if handle > PER_THREAD_STREAM else self._context.current
        self._kept: deque[tuple[Mark, object]] = deque()

    def is_capturing(self) -> bool:
        with self.usable():  # for the default stream, the call fails while one that waits for it is capturing
            status, capture = self._driver.cuStreamIsCapturing(self.stream)
        return bool(status or capture)

    def is_idle(self) -> bool:
        with self._context.beside_captures():
            return not self.is_capturing() and is_ready(self._driver.cuStreamQuery, self.stream)

    def run(self, action: Action) -> object:
        return action(self.handle)

    def signal(self, *, timed: bool = False) -> Signal:
        with self.usable():
            signal = (self.device.timed_events if timed else self.device.events).take()
            checked(self._driver.cuEventRecord, signal.event, self.stream)
        return signal

    def hold_until(self, signal: Signal) -> bool:
        if not isinstance(signal, CudaSignal):
            return False
        with self.usable():
            checked(self._driver.cuStreamWaitEvent, self.stream, signal.event, 0)
        return True

    def keep(self, objects: object) -> None:
        self.let_go()
        self._kept.append((self.close(), objects))
        self.device.keeping.add(self)

    def end_of_keeping(self) -> Mark:
        return self._kept[-1][0]

    def let_go(self) -> None:
        """Of what was kept for work that is done."""
        while self._kept and self._kept[0][0].is_reached():
            self._kept.popleft()
        if not self._kept:
            self.device.keeping.discard(self)
