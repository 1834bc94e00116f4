"""What stands in, inside a kernel, for the built-in functions that take or give iterables."""

import builtins
import functools
import itertools
import math
import operator
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

from rutile.language.declare import replaces
from rutile.language.helpers import unroll
from rutile.language.prelude import sequences
from rutile.language.prelude.sequences import NO_ITEMS, box, contents, getter, iterable, special, unbox, upcoming
from rutile.language.primitives import check, is_constant, require

MOST_SORTED = 64

_UNEVEN = "zip() of iterables with different lengths"
_NO_ORDER = "sorted() cannot put a NaN in order"
_TOO_LONG = f"in a kernel, `sorted` takes at most {MOST_SORTED} items: sort a `thread.local` array in a loop"


def _fold(function: Any, items: Any) -> Any:
    """A box with the result, unless there are no items."""
    result = box()
    for item in items:
        for so_far in contents(result):
            item = function(so_far, item)
        result = (item,)
    return result


def _extreme(beats: Any, first: Any, rest: tuple[Any, ...], key: Any, default: Any) -> Any:
    require(not rest or default is ..., "`default` goes with one iterable: put the values in a tuple")
    items = (first, *rest) if rest else iterable(first)
    if key is not None:
        keyed = ((key(item), item) for item in items)
        found = _fold(lambda best, pair: pair if beats(pair[0], best[0]) else best, keyed)
    elif isinstance(items, GeneratorType):
        found = _fold(lambda best, item: item if beats(item, best) else best, items)
    else:
        return _extreme_of_sequence(beats, items, default)
    if default is ...:
        best = unbox(found, ValueError, NO_ITEMS)
        return best if key is None else best[1]
    for best in contents(found):
        return best if key is None else best[1]
    return default


def _extreme_of_sequence(beats: Any, items: Any, default: Any) -> Any:
    if default is ...:
        check(len(items) > 0, ValueError, NO_ITEMS)
    elif len(items) == 0:
        return default
    best = items[0]
    for item in items[1:] if isinstance(items, tuple | list) else items:
        if beats(item, best):
            best = item
    return best


@replaces(builtins.min)
def _min(first: Any, /, *rest: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.lt, first, rest, key, default)


@replaces(builtins.max)
def _max(first: Any, /, *rest: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.gt, first, rest, key, default)


@replaces(builtins.sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@replaces(builtins.any)
def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110, as this is `any`
        if item:
            return True
    return False


@replaces(builtins.all)
def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110, as this is `all`
        if not item:
            return False
    return True


def positions(sequence: Any) -> Any:
    return unroll(range(len(sequence))) if isinstance(sequence, tuple | list) else range(len(sequence))


@replaces(builtins.iter)
def _iter(items: Any, /) -> Any:
    items = iterable(items)
    return items if isinstance(items, GeneratorType) else _each(items)


def _each(items: Any) -> Iterator[Any]:
    yield from items


@replaces(builtins.enumerate)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    return _numbered(sequences.iterable(iterable), operator.index(start))


def _numbered(items: Any, number: int) -> Iterator[Any]:
    if isinstance(items, GeneratorType):
        for item in items:
            yield number, item
            number += 1
    else:
        for k in positions(items):
            yield number + k, items[k]


@replaces(builtins.reversed)
def _reversed(sequence: Any, /) -> Any:
    if isinstance(sequence, type):
        return _backwards(iterable(sequence))
    if (method := special(sequence, "__reversed__")) is not None:
        return method()
    require(not isinstance(sequence, GeneratorType), "a generator cannot be reversed: reverse what it loops over")
    len(sequence)
    return _backwards(sequence)


def _backwards(sequence: Any) -> Iterator[Any]:
    last = len(sequence) - 1
    for k in positions(sequence):
        yield sequence[last - k]


@replaces(builtins.zip)
def _zip(*iterables: Any, strict: Any = False) -> Any:
    sources = tuple(iterable(items) for items in iterables)
    for k in unroll(range(len(sources))):
        if isinstance(sources[k], GeneratorType):
            return _zip_along(sources[:k], sources[k], sources[k + 1 :], strict)
    return _zip_sequences(sources, strict) if sources else _each(())


def _zip_sequences(sources: tuple[Any, ...], strict: Any) -> Iterator[Any]:
    length = min(tuple(len(source) for source in sources))
    tuples = tuple(source for source in sources if isinstance(source, tuple | list))
    for k in positions(min(tuples, key=len)) if tuples else range(length):
        if not tuples or k < length:
            yield tuple(source[k] for source in sources)
    if strict:
        for other in sources[1:]:
            check(len(other) == len(sources[0]), ValueError, "zip() of {} items and {}", len(sources[0]), len(other))


def _zip_along(before: tuple[Any, ...], generator: Any, after: tuple[Any, ...], strict: Any) -> Iterator[Any]:
    """Python looks at the sequences before the generator first, and resumes it only if each has another item."""
    k = 0
    if before and (length := min(tuple(len(source) for source in before))) == 0:
        if strict:
            check(not any(True for _ in generator) and _ends(before + after, 0), ValueError, _UNEVEN)
        return
    early = _elements(before, 0)
    for item in generator:
        if before and strict and k == length:
            check(False, ValueError, _UNEVEN)
            return
        for rest in _row(after, k):  # noqa: B007
            break
        else:
            check(not strict, ValueError, _UNEVEN)
            return
        yield *(source[k] if read is None else read[0] for source, read in zip(before, early)), item, *rest  # noqa: B905
        k += 1
        if before and k < length:
            early = _elements(before, k)
        elif before and not strict:
            return
    if strict:
        check(_ends(before + after, k), ValueError, _UNEVEN)


def _elements(sources: tuple[Any, ...], k: int) -> Any:
    """What is read of each array before the generator runs, as that may write to it."""
    return tuple(None if isinstance(source, range | tuple | list) else (source[k],) for source in sources)


def _row(sources: tuple[Any, ...], k: int) -> Iterator[Any]:
    """A tuple of each one's next item, unless one has ended."""
    if not sources:
        yield ()
    elif isinstance(sources[0], GeneratorType):
        for item in upcoming(sources[0]):
            yield from ((item, *rest) for rest in _row(sources[1:], k))
    elif (not isinstance(sources[0], tuple | list) or sources[0]) and k < len(sources[0]):
        item = sources[0][k]
        yield from ((item, *rest) for rest in _row(sources[1:], k))


def _ends(sources: tuple[Any, ...], k: int) -> bool:
    return not any(True for source in sources for _ in _row((source,), k))


@replaces(builtins.map)
def _map(function: Any, items: Any, /, *more: Any) -> Any:
    return starmap(function, zip(items, *more)) if more else _mapped(function, iterable(items))  # noqa: B905


def _mapped(function: Any, items: Any) -> Iterator[Any]:
    for item in items:
        yield function(item)


@replaces(itertools.starmap)
def starmap(function: Any, items: Any, /) -> Any:
    return _applied(function, iterable(items))


def _applied(function: Any, items: Any) -> Iterator[Any]:
    for arguments in items:
        yield function(*arguments)


@replaces(builtins.filter)
def _filter(test: Any, items: Any, /) -> Any:
    return _filtered(test, iterable(items))


def _filtered(test: Any, items: Any) -> Iterator[Any]:
    for item in items:
        if item if test is None else test(item):
            yield item


@replaces(builtins.sorted)
def _sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    """An insertion sort as a network. Only neighbours that are out of order swap, so it is stable."""
    items = tuple(items)
    require(len(items) <= MOST_SORTED, _TOO_LONG)
    rows = tuple((item,) if key is None else (key(item), item) for item in items)
    if len(rows) > 1:  # where Python leaves a NaN depends on its version
        check(not any(_holds_nan(row[0]) for row in rows), ValueError, _NO_ORDER)
    done: Any = ()
    for row in rows:
        later: Any = ()
        for earlier in reversed(done):
            swaps = earlier[0] < row[0] if reverse else row[0] < earlier[0]
            row, last = (row, earlier) if swaps else (earlier, row)
            later = last, *later
        done = row, *later
    return [row[-1] for row in done]


def _holds_nan(key: Any) -> Any:
    return any(number != number for number in sequences.floats_in(key))


@replaces(functools.reduce)
def _reduce(function: Any, items: Any, /, *initial: Any) -> Any:
    require(len(initial) <= 1, "`reduce` takes a function, an iterable, and at most an initial value")
    if not initial:
        return unbox(_fold(function, items), TypeError, "reduce() of no items needs an initial value")
    result = initial[0]
    for item in items:
        result = function(result, item)
    return result


@replaces(functools.wraps)
def _wraps(wrapped: Any) -> Any:
    return lambda wrapper: wrapper


@replaces(operator.itemgetter)
def _itemgetter(key: Any, /, *more: Any) -> Any:
    return getter(_item, key, *more)


def _item(owner: Any, key: Any) -> Any:
    if isinstance(owner, tuple | list) and isinstance(key, int) and is_constant(key) and -len(owner) <= key < 0:
        return owner[len(owner) + key]
    return owner[key]


@replaces(math.prod)
def _prod(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start
