"""The CPU's streams. Each is a thread, but for the default one, whose work is done by whoever asks for it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future

from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, Action, HostSignal, Queue, Signal
from rutile.devices.workers import Workers


class CallersQueue(Queue):
    def __init__(self, device: Device) -> None:
        super().__init__(device, DEFAULT_STREAM)

    def is_idle(self) -> bool:
        return True

    def run(self, action: Action) -> object:
        return action(DEFAULT_STREAM)

    def signal(self, *, timed: bool = False) -> Signal:
        (signal := HostSignal()).set()
        return signal

    def hold_until(self, signal: Signal) -> bool:
        return False

    def keep(self, objects: object) -> None:
        pass


class WorkerQueue(Queue):
    def __init__(self, device: Device, catching: Callable[[Action], Callable[[], None]]) -> None:
        """`catching` makes a job of an action, and reports its failure to the device."""
        super().__init__(device, DEFAULT_STREAM)
        self._worker, self._catching = Workers(1, "rutile-stream"), catching
        self._latest: Future[object] | None = None  # of the jobs that can take long

    def is_idle(self) -> bool:
        return not self._latest or self._latest.done()

    def run(self, action: Action) -> None:
        try:
            self._latest = self._worker.submit(self._catching(action))
        except KeyboardInterrupt:  # the job may have been submitted
            self._latest = self._worker.submit(lambda: None)
            raise

    def signal(self, *, timed: bool = False) -> Signal:
        signal = HostSignal()
        if self.is_idle():
            signal.set()
        else:
            self._worker.submit(signal.set)
        return signal

    def hold_until(self, signal: Signal) -> bool:
        if not signal.is_set():
            self._latest = self._worker.submit(signal.wait)
        return True

    def keep(self, objects: object) -> None:
        self._worker.submit(lambda: id(objects))
