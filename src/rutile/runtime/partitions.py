"""Outputs that are cut into pieces, and the programs that those call for."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from rutile.diagnostics.errors import LaunchError
from rutile.language.tile import shapes
from rutile.language.tile.memory import Out
from rutile.runtime.arguments import Arguments
from rutile.runtime.shortcuts.arrays import writer_for

_HOW = "pass `tile.partition(array, tile_shape)`, by itself or in a tuple"


def _shape_of(array: Any) -> tuple[int, ...]:
    cls: Any = type(array)
    return tuple(array.shape) if writer_for(cls) else Arguments().take_array("array", array, None).info.shape


def partition(array: Any, tile_shape: int | Iterable[int]) -> Out[Any]:
    """An output of a tile kernel, which runs one program for each piece of this shape. The last ones may be ragged."""
    try:
        own = shapes.checked(tile_shape)
    except ValueError as error:
        raise LaunchError(str(error)) from None
    if len(own) != len(shape := _shape_of(array)):
        raise LaunchError(f"cannot cut an array of the shape {shape} into pieces of {own}: they need as many axes")
    return Out(array, own)


def outputs_in(values: Iterable[object]) -> Iterator[Out[Any]]:
    for value in values:
        if type(value) is Out:
            yield value
        elif isinstance(value, tuple):
            yield from outputs_in(value)


def program_count(name: str, outputs: list[Out[Any]]) -> int:
    """Axes with one piece do not count, so that a sum of each row can go with whole rows."""
    if not outputs:
        raise LaunchError(f"`{name}` needs an output, whose pieces give the grid: {_HOW}")
    grids = []
    for out in outputs:
        try:
            pairs = zip(_shape_of(out.array), out.tile_shape, strict=True)
            grids.append(tuple([len(range(0, extent, length)) for extent, length in pairs]))
        except (TypeError, ValueError):
            raise LaunchError(f"an output of `{name}` is malformed: {_HOW}") from None
        if min(out.tile_shape, default=1) < 1:
            partition(out.array, out.tile_shape)  # which says what is wrong
    first, *others = grids
    for grid in others:
        if [count for count in grid if count != 1] != [count for count in first if count != 1]:
            raise LaunchError(
                f"the outputs of `{name}` are cut into {first} and {grid} pieces, but each program needs one of each"
            )
    return math.prod(first)
