"""Barriers that count arrivals. A thread that waits at one is parked, so that a deadlock shows at once."""

from typing import Any

from rutile.devices.sanitizer import scheduler
from rutile.devices.sanitizer.ordering import Releases
from rutile.devices.sanitizer.tensor.state import state_of
from rutile.devices.sanitizer.threads import Scope, Thread, current_worker
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import OwnershipError
from rutile.ir.hardware import MbarrierKind


class Mbarrier:
    def __init__(self, arrivals: int) -> None:
        self._arrivals = self._missing = arrivals
        self._parity = 0
        self._waiting: list[Thread] = []
        self._released, self._published = Releases(), Releases()  # by every arrival, and by those of ended phases

    def arrive(self, thread: Thread, *, releases: bool) -> None:
        if releases:
            self._released.write(thread, Scope.BLOCK, releases=True)
        thread.block.run.scheduler.progress += 1
        self._missing -= 1
        if not self._missing:
            self._missing, self._parity, self._published = self._arrivals, self._parity ^ 1, self._released.snapshot()
            for waiting in self._waiting:
                scheduler.wake(waiting)
            self._waiting.clear()

    def wait(self, thread: Thread, parity: int, awaited: str) -> None:
        while self._parity == parity:
            self._waiting.append(thread)
            scheduler.park(thread, awaited)
        self._published.read(thread, Scope.BLOCK, acquires=True)


def mbarrier(kind: MbarrierKind, barriers: View, index: Any, number: Any, awaited: str) -> None:
    thread = current_worker().thread
    state, key = state_of(thread.block), (barriers.array, int(index))
    if kind == "wait":
        state.mbarriers[key].wait(thread, int(number), awaited)
    elif kind == "arrive":
        state.mbarriers[key].arrive(thread, releases=barriers.array not in state.pipelines)
    elif key in state.mbarriers:
        raise OwnershipError("a block can make a pipeline or an mbarrier only once", help="make it before the loop")
    else:
        state.mbarriers[key] = Mbarrier(int(number))
