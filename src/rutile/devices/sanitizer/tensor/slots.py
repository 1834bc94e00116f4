"""Who holds the slots of a pipeline, and what each turn has put in its tiles.

The mbarriers keep a turn's producers and consumers apart, so only the producers' own stores can race.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from rutile.devices.sanitizer import places, reports
from rutile.devices.sanitizer.faults import fault
from rutile.devices.sanitizer.history import History, Race
from rutile.devices.sanitizer.tensor.state import state_of
from rutile.devices.sanitizer.threads import Thread, current_worker
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import OwnershipError
from rutile.diagnostics.span import Label, Span
from rutile.ir.hardware import Ring, Role

if TYPE_CHECKING:
    from rutile.devices.sanitizer.tensor.tiles import Box, TileArray


class Contents:
    """Of one tile in one turn: a copy has filled it, or plain stores have set some of it."""

    def __init__(self, tile: TileArray, produced_at: Span) -> None:
        self._tile, self._produced_at = tile, produced_at
        self._history, self._is_set = History(), np.zeros(tile.shape[1:], bool)
        self._fillers: set[Thread] = set()
        self._written_at: Span | None = None  # first

    def store(self, thread: Thread, row: int, column: int, span: Span) -> None:
        if self._fillers:
            raise self._written_twice()
        at = row * self._tile.shape[2] + column
        try:
            self._history.write(at, thread, span)
        except Race as race:
            raise reports.race(race, self._tile.name_in_slot(row, column)) from None
        self._is_set[row, column], self._written_at = True, self._written_at or span

    def fill(self, thread: Thread, box: Box, span: Span) -> None:
        if (box.rows, box.columns) != self._is_set.shape:
            raise OwnershipError(
                "a copy into a slot must fill a whole tile, but this is a part of one",
                help="give the pipeline a `Layout` for each piece",
            )
        if thread in self._fillers or (self._written_at and not self._fillers):
            raise self._written_twice()
        self._fillers.add(thread)
        self._written_at = span

    def read(self, thread: Thread, box: Box) -> None:
        if not (self._fillers or (is_set := self._is_set[box.slices]).all()):
            element = self._tile.name_in_slot(*box.place_of(int(is_set.argmin())))
            raise fault(
                thread,
                RuntimeError,
                f"`{element}` is read, but nothing has set it in this turn",
                places.here(),
                [Label(self._produced_at, "the slot was produced here")],
                "a slot keeps nothing from earlier turns: set every element that the consumers read",
            )

    def _written_twice(self) -> OwnershipError:
        assert self._written_at
        return OwnershipError(
            "a copy fills this tile of the slot, and something else writes it in the same turn",
            labels=[Label(self._written_at, "it is also written here")],
            help="the copy goes on until a consumer opens the slot, so it must be the tile's one write in the turn",
        )


class Lease(int):
    """A slot's number, which also knows the `with` that it came from. Every index into the slot's tiles begins so."""

    role: Role
    span: Span
    is_open: bool
    contents: dict[object, Contents]

    def reach(self, tile: TileArray, *, writes: bool) -> Contents:
        if not self.is_open:
            message = "this tile belongs to a turn that has ended"
            help = "use a slot's tiles only inside the `with` that gave them"
        elif writes and self.role == "consume":
            message, help = "a consumer cannot write to a slot's tile", "write to a tile from `tensor_core.shared`"
        elif not writes and self.role == "produce":
            message, help = "a producer cannot read a slot's tile", "read it inside `with pipe.consume()`"
        else:
            return self.contents[tile]
        raise OwnershipError(message, labels=[Label(self.span, "the slot is taken here")], help=help)


class Pipeline:
    def __init__(self) -> None:
        self._turns: Counter[tuple[Thread, Role]] = Counter()
        self._held: dict[tuple[Thread, Role], Lease] = {}
        self._slots: dict[int, dict[object, Contents]] = {}
        self._most_turns: Counter[Role] = Counter()
        self._last_produced: tuple[Thread, Span] | None = None

    def open(self, thread: Thread, role: Role, slot: int, tiles: tuple[Any, ...]) -> Lease:
        if (held := self._held.get((thread, role))) is not None:
            raise OwnershipError(
                f"{thread} calls `{role}` while it still holds a slot of this pipeline in that role",
                labels=[Label(held.span, "the slot is taken here")],
                help="end one `with` before the next begins",
            )
        span = places.innermost_span()
        self._turns[thread, role] += 1
        if self._turns[thread, role] > self._most_turns[role]:
            self._most_turns[role] += 1
            if role == "produce":
                self._slots[slot] = {tile.array: Contents(tile.array, span) for tile in tiles}
                self._last_produced = thread, span
        lease = self._held[thread, role] = Lease(slot)
        lease.role, lease.span, lease.is_open, lease.contents = role, span, True, self._slots[slot]
        return lease

    def close(self, thread: Thread, role: Role) -> None:
        lease = self._held.pop((thread, role))
        for operand in thread.in_flight:
            if operand.slot is lease:
                raise reports.in_flight(f"{thread} releases a slot", operand.span, places.here())
        lease.is_open = False

    def check_drained(self) -> None:
        produced, consumed = self._most_turns["produce"], self._most_turns["consume"]
        if self._last_produced and produced != consumed:
            thread, span = self._last_produced
            message = f"the block ends with {produced} of this pipeline's turns produced, but {consumed} consumed"
            raise fault(thread, RuntimeError, message, span, help="consume each slot that is produced")


def open_slot(ring: Ring, role: Role, slot: int, barriers: View, tiles: tuple[Any, ...]) -> Lease:
    thread = current_worker().thread
    pipelines = state_of(thread.block).pipelines
    if barriers.array not in pipelines:
        pipelines[barriers.array] = Pipeline()
    return pipelines[barriers.array].open(thread, role, slot, tiles)


def close_slot(ring: Ring, role: Role, slot: int, barriers: View, tiles: tuple[Any, ...]) -> None:
    thread = current_worker().thread
    state_of(thread.block).pipelines[barriers.array].close(thread, role)
