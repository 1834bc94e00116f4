"""One thread watches for the end of all the work that nobody is waiting for in person.

The driver's own wait spins, so a thread for each would take a core for each.
"""

import functools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from rutile.devices.queues import Mark
from rutile.diagnostics.errors import DeviceError

_SHORTEST_NAP, _LONGEST_NAP = 0.00002, 0.002
_NAP_SHARE = 0.05  # of the time for which nothing has happened
_FEW_WATCHES = 8
_REST = 4  # times as long as a round of looks took, so that hundreds of watches leave the interpreter to others

_Watch = tuple[list[Mark], Callable[[], object]]


def are_reached(marks: Iterable[Mark]) -> bool:
    """For closed ones. A device that has failed counts, as whatever is next asked of it raises."""
    try:
        return all(mark.is_known_reached or mark.closed().is_set() for mark in marks)
    except DeviceError:
        return True


def when_reached(marks: Sequence[Mark], callback: Callable[[], object]) -> None:
    """The callback must be brief, and must not raise."""
    watcher = _watcher()
    watcher.new.append((list(marks), callback))
    watcher.news.set()


class _Watcher:
    def __init__(self) -> None:
        self.new: deque[_Watch] = deque()
        self.news = threading.Event()
        threading.Thread(target=self._watch, name="rutile-watcher", daemon=True).start()

    def _watch(self) -> None:
        watches: list[_Watch] = []
        last_event = 0.0
        while True:
            self.news.clear()
            start, count = time.perf_counter(), len(watches)
            while self.new:
                watches.append(self.new.popleft())
            watches = [watch for watch in watches if not _has_ended(*watch)]
            now = time.perf_counter()
            if len(watches) != count:
                last_event = now
            if len(watches) > _FEW_WATCHES:
                time.sleep(_REST * min(now - start, _LONGEST_NAP))
            nap = min(max((now - last_event) * _NAP_SHARE, _SHORTEST_NAP), _LONGEST_NAP)
            self.news.wait(nap if watches else None)


_watcher = functools.cache(_Watcher)
os.register_at_fork(after_in_child=_watcher.cache_clear)


def _has_ended(marks: list[Mark], callback: Callable[[], object]) -> bool:
    while marks and are_reached(marks[-1:]):
        marks.pop()
    if not marks:
        callback()
    return not marks
