"""Slicing, membership, folding, and assignment to a view."""

import functools
from typing import Any

from rutile.language.helpers import unroll
from rutile.language.numbers import u64
from rutile.language.primitives import check, is_constant, require

NO_ITEMS = "min() and max() need at least one item"


def range_length(start: int, stop: int, step: int) -> int:
    if is_constant(step) and step == 1:
        return stop - start if start < stop else 0
    # Unsigned, because the distance and the step's magnitude can each need all 64 bits.
    if step > 0:
        return int(u64(stop - start - 1) // u64(step)) + 1 if start < stop else 0
    return int(u64(start - stop - 1) // u64(-step)) + 1 if start > stop and step < 0 else 0


def slice_indices(start: int | None, stop: int | None, step: int, length: int) -> tuple[int, int]:
    """The first index and the length of a slice whose bounds already count from the start."""
    low, high = (0, length) if step > 0 else (-1, length - 1)
    # A rising slice that starts past the end is empty wherever it starts, and an index is simpler without the clamp.
    first = (
        (low if step > 0 else high) if start is None else max(start, low) if step > 0 else min(max(start, low), high)
    )
    last = (high if step > 0 else low) if stop is None else min(max(stop, low), high)
    return first, range_length(first, last, step)


def contains(items: Any, wanted: Any) -> bool:
    found = False
    for item in items:
        found = found or bool(wanted == item)
    return found


def fold(function: Any, items: Any, finish: Any, default: Any) -> Any:
    """What `frontend/iteration.py` does in its own way, with no tuple."""
    items = tuple(items)
    return finish(functools.reduce(function, items)) if items else of_no_items(default)


def of_no_items(default: Any) -> Any:
    if default is None:
        raise ValueError(NO_ITEMS)
    return default


def range_contains(items: range, wanted: int) -> bool:
    number = int(wanted)
    inside = items.start <= number < items.stop if items.step > 0 else items.stop < number <= items.start
    return bool(inside and number == wanted and number % items.step == items.start % items.step)


def tuples_equal(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    if len(a) != len(b):
        return False
    equal = True
    for position in unroll(range(len(a))):
        equal = equal and bool(a[position] == b[position])
    return equal


def compare_tuples(compare: Any, a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    for position in unroll(range(min(len(a), len(b)))):
        if a[position] != b[position]:
            return compare(a[position], b[position])
    return compare(len(a), len(b))


def assign(view: Any, value: Any) -> None:
    """`view[...] = value`, broadcasting a number or nested tuples as NumPy does."""
    require(_depth(value) <= view.ndim, "the tuple has more dimensions than the view that it is assigned to")
    if _depth(value) < view.ndim:
        for position in range(len(view)):
            view[position] = value
    elif len(value) == 1:
        assign(view, value[0])
    else:
        check(len(view) == len(value), ValueError, "cannot assign {} values to a view of {}", len(value), len(view))
        for position in unroll(range(len(value))):
            view[position] = value[position]


def _depth(value: Any) -> int:
    return 0 if not isinstance(value, tuple | list) else 1 + (_depth(value[0]) if value else 0)


def give(item: Any) -> None:
    """`yield item`, which the front end evaluates itself."""


def give_each(items: Any) -> None:
    """`yield from items`, which the front end evaluates itself."""
