"""Memory that Rutile allocated, with the work on it that may not be done yet."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final, NamedTuple

from rutile.devices.queues import Mark, Queue

_FEW_USES = 16
_MOST_USES = 256


class Use(NamedTuple):
    low: int
    high: int  # just after the last byte
    writes: bool
    mark: Mark


class Allocation:
    """Dropping it frees the memory, once the work on it is done. Use it with the lock held."""

    __slots__ = ("_room", "address", "borrowers", "keeper", "reading", "size", "uses", "writing")

    is_pinned = False
    is_foreign = False  # if so, the work on a GPU that uses it keeps its keeper

    def __init__(self, address: int, size: int, keeper: object = None) -> None:
        self.address, self.size, self.keeper = address, size, keeper
        self.uses: Final[list[Use]] = []  # those of a queue that read, and those that write, are each in its order
        self._room = _FEW_USES
        # While one of these is a queue's open mark, more such work on that queue needs neither a wait nor a note.
        self.reading: Mark | None = None
        self.writing: Mark | None = None
        # Once other code has the address: gives the queues on which that code may be using the memory, unseen.
        self.borrowers: Callable[[], Iterable[Queue]] | None = None

    def share(self, borrowers: Callable[[], Iterable[Queue]]) -> None:
        self.borrowers, self.reading, self.writing = borrowers, None, None

    def note(self, low: int, high: int, writes: bool, mark: Mark) -> None:
        """Of queued work that follows all its conflicts. So it stands for each earlier use that it covers."""
        queue, uses = mark.queue, []
        for use in self.uses:
            is_covered = use[3].queue if writes else use[3].queue is queue and not use[2]  # a thread removes its own
            if not is_covered or use[0] < low or high < use[1]:
                uses.append(use)
        uses.append(tuple.__new__(Use, (low, high, writes, mark)))  # in half the time of `Use(...)`
        self._set(uses)
        if mark.signal is None and low <= self.address and self.address + self.size <= high and not self.borrowers:
            self.reading, self.writing = mark, mark if writes else None

    def add(self, use: Use) -> None:
        self._set([*self.uses, use])

    def _set(self, uses: list[Use]) -> None:
        """All at once, lest Ctrl-C leave some work with nothing to stand for it. It may close their marks."""
        self.reading = self.writing = None
        self.uses[:] = uses
        if len(uses) > self._room:
            self._make_room()

    def _make_room(self) -> None:
        self.uses[:] = [use for use in self.uses if not use.mark.is_reached()]
        if len(self.uses) > _MOST_USES:  # each queue's are merged, which can only order more than is needed
            merged: dict[object, Use] = {}
            for low, high, writes, mark in self.uses:
                known = merged.get(key := (mark.queue or mark, writes), Use(low, high, writes, mark))
                merged[key] = Use(min(low, known.low), max(high, known.high), writes, mark)
            self.uses[:] = merged.values()
        self._room = max(2 * len(self.uses), _FEW_USES)
