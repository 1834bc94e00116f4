"""Finds a launch whose threads spin for ever, by seeing the whole of it come back to a state that it was in."""

import enum
import itertools
from collections.abc import Sequence
from types import FunctionType, ModuleType

import numpy as np

from rutile.devices.sanitizer import places, reports
from rutile.devices.sanitizer.arrays import Array
from rutile.devices.sanitizer.conversions import Parcel
from rutile.devices.sanitizer.threads import Block
from rutile.devices.sanitizer.views import View
from rutile.language import records

_FIRST_LOOK = 32
_LONGEST_CYCLE = 4


class StallWatch:
    """A state is costly to take, so it looks for a few passes each time that the idle ones have doubled."""

    def __init__(self) -> None:
        self._idle_passes, self._next_look = 0, _FIRST_LOOK
        self._state: object = None

    def look(self, blocks: Sequence[Block], *, has_progressed: bool) -> None:
        self._idle_passes = 0 if has_progressed else self._idle_passes + 1
        if has_progressed:
            self._next_look = _FIRST_LOOK
        elif self._idle_passes == self._next_look:
            self._state = _state(blocks)
        elif self._idle_passes > self._next_look + _LONGEST_CYCLE:
            self._next_look *= 2
        elif self._idle_passes > self._next_look and _state(blocks) == self._state:
            raise _endless(blocks)


def _endless(blocks: Sequence[Block]) -> Exception:
    spinning = [block.paused[0] for block in blocks if block.paused]
    for thread in spinning:
        for waiting in thread.block.waiting, *(group.waiting for group in thread.groups()), list(thread.block.parked):
            if waiting:
                return reports.endless_spin(thread, waiting[0])
    return reports.endless_spin(spinning[0], None)


def _state(blocks: Sequence[Block]) -> object:
    threads = [thread for block in blocks for thread in block.threads]
    owners = [group.shared for block in blocks for group in (block, block.cluster)]
    owners += [thread.local or {} for thread in threads]
    views = itertools.chain(blocks[0].run.arrays, *(owner.values() for owner in owners))
    frames = [
        (
            sites.at(frame.f_code, instruction).number,
            [_frozen(value) for name, value in frame.f_locals.items() if not name.startswith(places.WHILE_COUNTER)],
        )
        for thread in threads
        for frame, instruction in places.stack(thread.worker.gr_frame if thread.worker else None)
        if (sites := places.sites_of(frame.f_code))
    ]
    return frames, [_contents(array) for view in views for array in view.array.arrays() if array.is_writable]


def _contents(array: Array) -> object:
    cells = array.host.values if array.host else array.cells
    return cells.tobytes() if isinstance(cells, np.ndarray) else _frozen(cells)


def _frozen(value: object) -> object:
    if isinstance(value, Parcel):
        return _frozen(value.number)
    if isinstance(value, tuple | list) or records.is_record(value):
        return type(value), [_frozen(item) for item in records.fields_of(value)]
    if isinstance(value, enum.Enum):
        return value.__class__, value.name, _frozen(value.value) if isinstance(value, enum.Flag) else None
    if isinstance(value, View):
        return value.array, value.offset, value.shape, value.strides
    if isinstance(value, int | float | complex | str | range | np.generic | np.dtype | type | ModuleType | None):
        return repr(value)
    # Any other object may hold a state of its own, so it equals nothing.
    return value.__code__ if isinstance(value, FunctionType) and not value.__defaults__ else object()
