"""Slicing, membership, assignment to a view, and what iteration is written in."""

import contextlib
import itertools
import operator
from collections.abc import Iterator
from types import FunctionType, GeneratorType
from typing import Any, NoReturn

from rutile.language import records
from rutile.language.helpers import unroll
from rutile.language.numbers import Kind, of_number, u64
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
    items = iterable(items)
    if isinstance(items, GeneratorType):  # which must not run on past the item
        return any(wanted == item for item in items)
    found = False
    for item in items:
        found = found or bool(wanted == item)
    return found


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


def stepped(generator: Any) -> Iterator[Any]:
    """Its items, taken one at a time, so that it can go on from where it stands and is not used up."""
    while True:
        for item in upcoming(generator):  # noqa: B007
            break
        else:
            return
        yield item


def exactly(generator: Any, count: int) -> Any:
    items: Any = ()
    for taken in unroll(range(count)):
        for item in upcoming(generator):
            items += (item,)
            break
        else:
            raise ValueError(f"expected {count} values to unpack, found {taken}")
    for _ in upcoming(generator):
        raise ValueError(f"expected {count} values to unpack, found more")
    return items


def remaining(items: Any, start: int) -> Iterator[tuple[int, Any]]:
    """The items from a position on, each with the position after it. A generator knows its own position."""
    if isinstance(items, GeneratorType):
        for item in stepped(items):
            yield 0, item
    elif isinstance(items, tuple | list) and is_constant(start):
        for position in unroll(range(start, len(items))):
            yield position + 1, items[position]
    elif not isinstance(items, tuple | list) or len(items):
        for position in range(start, len(items)):
            yield position + 1, items[position]


def until_index_error(get_item: Any) -> Iterator[Any]:
    position = 0
    while True:
        for item in indexed(get_item, position):  # noqa: B007
            break
        else:
            return
        yield item
        position += 1


def first(items: Any, *default: Any) -> Any:
    for item in items:
        return item
    return default[0] if default else fail(StopIteration, "next() of an iterator that has no more items")


def fail(kind: type[Exception], message: str) -> NoReturn:
    raise kind(message)


def getter(get: Any, key: Any, *more: Any) -> Any:
    return lambda owner: tuple(get(owner, each) for each in (key, *more)) if more else get(owner, key)


# The front end evaluates the rest itself. Their bodies say what they mean.


def give(item: Any) -> None:
    """`yield item`."""


def give_each(items: Any) -> None:
    """`yield from items`."""


def iterable(value: Any) -> Any:
    """A range, an array, a tuple or a generator with the value's items."""
    return value


def unpack(items: Any, count: int) -> Any:
    """A tuple of the items, for `count` variables. If how many there are is no constant, that is checked."""
    return tuple(items)


def special(value: Any, name: str) -> Any:
    """The value's special method of this name, if it has one that is written in Python; else None."""
    return getattr(value, name) if isinstance(getattr(type(value), name, None), FunctionType) else None


def attribute(value: Any, path: str) -> Any:
    return operator.attrgetter(path)(value)


def upcoming(generator: Any) -> Any:
    """The generator's next item, if it has one. Like the two below, it is only for the head of a `for`."""
    return itertools.islice(generator, 1)


def indexed(get_item: Any, position: int) -> Any:
    """`get_item(position)`, unless that raises `IndexError`."""
    with contextlib.suppress(IndexError):
        return (get_item(position),)
    return ()


def contents(held: Any) -> Any:
    """The item in a box, if it has one."""
    return held


def box() -> Any:
    """An empty box, which a loop can replace by a tuple of one item."""
    return ()


def unbox(held: Any, kind: type[Exception], message: str) -> Any:
    """The item in a box. It is a fault if there is none."""
    return held[0] if held else fail(kind, message)


def floats_in(value: Any) -> Any:
    """A tuple of the floats among a value's fields and items, at any depth."""
    if isinstance(value, tuple | list) or records.is_record(value):
        return sum(map(floats_in, records.fields_of(value)), ())
    return (value,) if (number_type := of_number(value)) and number_type.kind is Kind.FLOAT else ()
