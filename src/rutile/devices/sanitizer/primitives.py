"""Runs the functions that `language` declares as primitives."""

import math
import operator
from collections.abc import Callable
from typing import Any

from rutile.devices.sanitizer import places, scheduler
from rutile.devices.sanitizer.arrays import Array
from rutile.devices.sanitizer.atomics import ATOMICS
from rutile.devices.sanitizer.conversions import Parcel, converter, type_of
from rutile.devices.sanitizer.functions import in_kernel
from rutile.devices.sanitizer.history import History
from rutile.devices.sanitizer.real import c_math
from rutile.devices.sanitizer.threads import WARP_SIZE, current_worker
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import CompileError
from rutile.language import lanes, numbers, primitives
from rutile.language import thread as thread_module

_to_word = converter(numbers.U32)


def _coordinate(register: str, axis: int) -> int:
    thread = current_worker().thread
    if register == "thread":
        return thread.index[axis]
    block = thread.block
    if register == "grid":
        return block.run.grid[axis]
    block.run.grid_axes.add(axis)
    return block.index[axis]


def _grid_index(axis: int) -> int:
    thread = current_worker().thread
    run = thread.block.run
    run.grid_axes.add(axis)
    return thread.block.index[axis] * run.block[axis] + thread.index[axis]


def _allocate(space: str, shape: Any, dtype: Any) -> View:
    element = numbers.of_dtype(dtype)
    if element is None:
        raise CompileError(f"`{dtype}` is not an element type", help="name a type such as `f32`, or pass `x.dtype`")
    extents = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
    thread, is_shared = current_worker().thread, space == "shared"
    if not is_shared and thread.local is None:
        thread.local = {}
    known = thread.block.shared if is_shared or thread.local is None else thread.local
    key = places.place(with_turns=False), element, extents
    if is_shared and thread.block.asked_for.setdefault(places.place(with_turns=True), key) != key:
        raise CompileError(
            "the threads of a block ask for different shapes or types of one shared array",
            span=places.innermost_span(),
            help="use a constant shape, and name the type, as in `f32` or `x.dtype`",
        )
    if key not in known:
        if not all(0 <= extent < 2**31 for extent in extents):
            raise CompileError(f"an array cannot have the shape {extents}")
        array = Array(extents, element, [element.python_class(0)] * math.prod(extents))
        if is_shared:
            array.history, array.allocated_at = History(), places.innermost_span()
        known[key] = View.of(array)
    return known[key]


def _map_words(function: Any, value: Any) -> Any:
    if isinstance(value, tuple | list):
        items = [_map_words(function, item) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    type_of(value)
    moved = in_kernel(function)(Parcel(value))
    return moved.number if type(moved) is Parcel else value  # else the word was unset, which is reported


def _check(condition: Any, kind: type[Exception], message: str, *values: Any) -> None:
    if not condition:
        raise kind(message.format(*values))


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise CompileError(message)


PRIMITIVES: dict[object, Callable[..., Any]] = {
    primitives.coordinate: _coordinate,
    primitives.block_extent: lambda axis: current_worker().thread.block.run.block[axis],
    primitives.allocate: _allocate,
    primitives.barrier: scheduler.barrier,
    primitives.exchange: lambda word, lane: scheduler.exchange(_to_word(word), int(lane)),
    primitives.gathered: lambda kind, group, result, offered, position: result,
    primitives.map_words: _map_words,
    primitives.c_math: c_math,
    primitives.check: _check,
    primitives.require: _require,
    primitives.is_constant: lambda value: False,
    **ATOMICS,
}

# These few are most of what small kernels and collectives call, and would be ten times slower instrumented.
SHORTCUTS: dict[object, Callable[..., Any]] = {
    thread_module.index_1d: lambda: _grid_index(0),
    thread_module.index_2d: lambda: (_grid_index(1), _grid_index(0)),
    lanes.thread_count: lambda: current_worker().thread.block.size,
    lanes.thread_rank: lambda: current_worker().thread.rank,
    lanes.lane: lambda: current_worker().thread.rank % WARP_SIZE,
    lanes.lane_count: lambda: current_worker().thread.warp.size,
}
