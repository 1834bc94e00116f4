"""The memory of tiles, and the races between accesses to its elements and the hardware's to whole boxes."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rutile.devices.sanitizer import allocation, places, reports
from rutile.devices.sanitizer.arrays import Array, variable_at
from rutile.devices.sanitizer.history import READ, WRITE, Access, History, Race, Touch, access_now, is_ordered
from rutile.devices.sanitizer.ordering import has_acquired
from rutile.devices.sanitizer.tensor.slots import Lease
from rutile.devices.sanitizer.threads import Thread, current_worker
from rutile.devices.sanitizer.views import TileView
from rutile.diagnostics.errors import RaceError
from rutile.diagnostics.span import Label, Span
from rutile.language.numbers import NumberType

_UNSET = -1
_STAMPS_AT_A_TIME = 2 * 1024  # one for each thread of a block, inside and outside `unsafe`


class Box(NamedTuple):
    """Rows and columns are those in memory."""

    top: int
    left: int
    rows: int
    columns: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.rows), slice(self.left, self.left + self.columns)

    def place_of(self, position: int) -> tuple[int, int]:
        return self.top + position // self.columns, self.left + position % self.columns

    def meets(self, other: Box) -> bool:
        return -other.rows < other.top - self.top < self.rows and -other.columns < other.left - self.left < self.columns


class Readers:
    """The threads that have had the hardware read one box."""

    def __init__(self) -> None:
        self.accesses: dict[Thread, Access] = {}
        self.in_flight: dict[Thread, Span] = {}
        self.latest = 0
        self.passed: set[tuple[Thread, int]] = set()  # the writers known to come after them, and how deep in `unsafe`

    def add(self, access: Access) -> None:
        self.accesses[access[0]], self.latest = access, access[1]
        self.passed.clear()


class Operand(NamedTuple):
    """A tile that a thread's product is still reading: one of a slot, or else one with these readers."""

    span: Span
    slot: Lease | None
    readers: Readers | None


class TileArray(Array):
    """Its axes are the slot, the row and the column. Its own checks are for a tile in no slot."""

    __slots__ = ("_loads", "_readers", "_stamps", "_tag", "matrices", "starting_load")
    history: History

    def __init__(self, shape: tuple[int, ...], type: NumberType, tag: int) -> None:
        super().__init__(shape, type, np.zeros(math.prod(shape), type.part.numpy))
        self.history, self.allocated_at, self._tag = History(), places.innermost_span(), tag
        self.matrices = self.cells.reshape(shape)
        self.starting_load: Box | None = None  # one that names a raw mbarrier, while it writes
        self._loads: dict[Box, Access] = {}
        self._readers: dict[Box, Readers] = {}
        self._stamps = np.full(shape[1:], _UNSET)  # equal for the writes that the same things order

    def get(self, slot: int, row: int, column: int, span: Span | None) -> Any:
        if type(slot) is Lease:
            slot.reach(self, writes=False).read(current_worker().thread, Box(row, column, 1, 1))
            return self.matrices[slot, row, column]
        if self._loads:
            self._check_loads_ended(Box(row, column, 1, 1))
        return self.load(row * self.shape[2] + column, span)

    def set(self, slot: int, row: int, column: int, value: Any, span: Span | None) -> None:
        thread, span = current_worker().thread, span or places.innermost_span()
        if type(slot) is Lease:
            slot.reach(self, writes=True).store(thread, row, column, span)
            self.matrices[slot, row, column] = value if type(value) is self.cls else self.convert(value)
            return
        if self._loads:
            self._check_loads_ended(Box(row, column, 1, 1))
        if self._readers:
            self._check_readers(thread, row, column, span)
        self.store(row * self.shape[2] + column, value, span)
        self._stamps[row, column] = thread.block.time * _STAMPS_AT_A_TIME + 2 * thread.rank + bool(thread.unsafe_depth)

    def read_box(self, thread: Thread, box: Box, span: Span) -> Readers:
        self._check_loads_ended(box)
        stamps, access = self._stamps[box.slices], access_now(thread, span)
        if stamps.max() >= thread.block.synced_at * _STAMPS_AT_A_TIME:
            for position in np.unique(stamps, return_index=True)[1].tolist():
                write = self.history.last_write(at := self._position(box, position))
                if write and not is_ordered(write, thread):
                    raise reports.race(Race(Touch(WRITE, write), Touch(READ, access)), self.element_name(at))
        if stamps.min() == _UNSET:
            self.note_unset_read(self._position(box, int(stamps.argmin())), thread)
        readers = self._readers.setdefault(box, Readers())
        readers.add(access)
        return readers

    def finish_writing(self, thread: Thread, span: Span) -> None:
        """The elements of a load are written at once, but only a wait at its mbarrier may reveal them."""
        if self.starting_load:
            self._loads[self.starting_load], self.starting_load = access_now(thread, span), None

    def _position(self, box: Box, position: int) -> int:
        row, column = box.place_of(position)
        return row * self.shape[2] + column

    def _check_loads_ended(self, box: Box) -> None:
        thread = current_worker().thread
        for loaded, (loader, time, _, span) in self._loads.items():
            if loaded.meets(box) and not has_acquired(thread, loader, time):
                raise RaceError(
                    f"{thread} uses `{variable_at(self.allocated_at)}` while a load may still be filling it",
                    labels=[Label(span, f"{loader} starts the load here")],
                    help="`arrive` at the load's mbarrier after starting it, and `wait` for that phase",
                )

    def _check_readers(self, thread: Thread, row: int, column: int, span: Span) -> None:
        writer = thread, thread.unsafe_depth
        for box, readers in list(self._readers.items()):
            if writer in readers.passed or not box.meets(Box(row, column, 1, 1)):
                continue
            name = self.element_name(row * self.shape[2] + column)
            if readers.in_flight:
                raise reports.in_flight(f"{thread} writes `{name}`", [*readers.in_flight.values()][-1], places.here())
            if readers.latest < thread.block.synced_at:
                del self._readers[box]
            elif rival := next((read for read in readers.accesses.values() if not is_ordered(read, thread)), None):
                raise reports.race(Race(Touch(READ, rival), Touch(WRITE, access_now(thread, span))), name)
            readers.passed.add(writer)

    def element_name(self, at: int) -> str:
        return f"{variable_at(self.allocated_at)}[{at // self.shape[2]}, {at % self.shape[2]}]"

    def name_in_slot(self, row: int, column: int) -> str:
        return f"{variable_at(self.allocated_at)}[tile {self._tag}][{row}, {column}]"


def allocate_tile(shape: tuple[int, int, int], dtype: Any, swizzle: int, tag: int) -> Any:
    def make(extents: tuple[int, ...], type: Any) -> TileView:
        return TileView(TileArray(extents, type, tag))

    return allocation.allocate("shared", shape, dtype, make, (swizzle, tag))


def settle() -> None:
    thread = current_worker().thread
    for span, _, readers in thread.in_flight:
        if readers:
            readers.in_flight.pop(thread, None)
            readers.add(access_now(thread, span))
    thread.in_flight = ()


def mark(use: str, tile: TileArray, slot: int, box: Box) -> None:
    """The hardware accesses the box for the current thread."""
    thread, span, readers = current_worker().thread, places.innermost_span(), None
    lease = slot if type(slot) is Lease else None
    if use in ("tma", "copy"):
        if lease is None:
            tile.starting_load = box
        else:
            lease.reach(tile, writes=True).fill(thread, box, span)
    elif lease is None:
        readers = tile.read_box(thread, box, span)
    else:
        lease.reach(tile, writes=False).read(thread, box)
    if use == "operand":
        thread.in_flight += (Operand(span, lease, readers),)
        if readers:
            readers.in_flight[thread] = span
