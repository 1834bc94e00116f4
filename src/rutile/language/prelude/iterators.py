"""What stands in, inside a kernel, for the parts of `itertools` that numeric code uses.

Python takes an iterator of its argument at the call, and runs nothing else until an item is asked for. So most are a
function that does the first, and gives a generator that does the rest.
"""

import itertools
import operator
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

import numpy as np

from rutile.language.declare import replaces
from rutile.language.prelude import sequences
from rutile.language.prelude.sequences import box, contents
from rutile.language.primitives import check, is_constant, require

_CONSTANT_COUNT = "in a kernel, `r` must be a constant, and not negative"
_NEEDS_A_COPY = (
    "Python would copy this array first, which a kernel can do only if its length is a constant: "
    "pass `range(len(x))`, and index"
)


@replaces(itertools.count)
def _count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@replaces(itertools.repeat)
def _repeat(object: Any, times: Any = None) -> Iterator[Any]:
    if times is None:
        while True:
            yield object
    else:
        for _ in range(times):
            yield object


@replaces(itertools.chain)
def _chain(*iterables: Any) -> Iterator[Any]:
    if len(iterables) == 1:
        yield from iterables[0]
    elif iterables:  # not a loop, in which a paused chain would need one variable for iterables of any kind
        yield from _chain(*iterables[: len(iterables) // 2])
        yield from _chain(*iterables[len(iterables) // 2 :])


@replaces(itertools.chain.from_iterable)
def _from_iterable(iterables: Any, /) -> Any:
    return _flattened(sequences.iterable(iterables))


def _flattened(iterables: Any) -> Iterator[Any]:
    for items in iterables:
        yield from items


@replaces(itertools.islice)
def _islice(items: Any, first: Any, /, *others: Any) -> Any:
    require(len(others) <= 2, "`islice` takes an iterable, and at most a start, a stop and a step")
    start, stop, step = (first, *others, None)[:3] if others else (None, first, None)
    start, step = 0 if start is None else operator.index(start), 1 if step is None else operator.index(step)
    is_valid = start >= 0 and step > 0 and (stop is None or stop >= 0)
    check(is_valid, ValueError, "the bounds of islice() must not be negative, and its step must be positive")
    return _sliced(sequences.iterable(items), start, None if stop is None else max(start, operator.index(stop)), step)


def _sliced(items: Any, start: int, stop: int | None, step: int) -> Iterator[Any]:
    position = 0
    if stop is None or stop > 0:
        for item in items:
            if position >= start and (position - start) % step == 0:
                yield item
            position += 1
            if position == stop:
                return


@replaces(itertools.pairwise)
def _pairwise(items: Any, /) -> Any:
    return _pairs(sequences.iterable(items))


def _pairs(items: Any) -> Iterator[Any]:
    previous = box()
    for item in items:
        earlier, previous = previous, (item,)
        for before in contents(earlier):  # noqa: B007
            break
        else:
            continue
        yield before, item


@replaces(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    return _totals(sequences.iterable(iterable), operator.add if func is None else func, initial)


def _totals(items: Any, function: Any, initial: Any) -> Iterator[Any]:
    total = box()
    if initial is not None:
        total = (initial,)
        yield initial
    for item in items:
        for so_far in contents(total):
            item = function(so_far, item)
        total = (item,)
        yield item


@replaces(itertools.takewhile)
def _takewhile(test: Any, items: Any, /) -> Any:
    return _taken(test, sequences.iterable(items))


def _taken(test: Any, items: Any) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


@replaces(itertools.dropwhile)
def _dropwhile(test: Any, items: Any, /) -> Any:
    return _not_dropped(test, sequences.iterable(items))


def _not_dropped(test: Any, items: Any) -> Iterator[Any]:
    drops = True
    for item in items:
        drops = drops and bool(test(item))
        if not drops:
            yield item


def _pool(items: Any) -> Any:
    """The items as they are now, in a form that can be looped over many times."""
    items = sequences.iterable(items)
    if isinstance(items, range):
        return items
    require(isinstance(items, GeneratorType) or is_constant(len(items)), _NEEDS_A_COPY)
    return tuple(items)


@replaces(itertools.product)
def _product(*iterables: Any, repeat: Any = 1) -> Any:
    require(is_constant(repeat) and repeat >= 0, "in a kernel, `repeat` must be a constant, and not negative")
    return _nested(tuple(_pool(items) for items in iterables) * repeat, ())


@replaces(np.ndindex)
def _ndindex(*shape: Any) -> Any:
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    check(all(extent >= 0 for extent in extents), ValueError, "negative dimensions are not allowed")
    return _nested(tuple(range(extent) for extent in extents), ())


def _nested(pools: tuple[Any, ...], chosen: tuple[Any, ...]) -> Iterator[Any]:
    if not pools:
        yield chosen
    else:
        for item in pools[0]:
            yield from _nested(pools[1:], (*chosen, item))


@replaces(itertools.combinations)
def _combinations(iterable: Any, r: Any) -> Any:
    return _choose(_pool(iterable), r, 1)


@replaces(itertools.combinations_with_replacement)
def _combinations_with_replacement(iterable: Any, r: Any) -> Any:
    return _choose(_pool(iterable), r, 0)


def _choose(pool: Any, count: int, gap: int) -> Any:
    require(is_constant(count) and count >= 0, _CONSTANT_COUNT)
    return _chosen(pool, count, gap, 0, ())


def _chosen(pool: Any, count: int, gap: int, start: int, chosen: tuple[Any, ...]) -> Iterator[Any]:
    if len(chosen) == count:
        yield chosen
    else:
        for following, item in sequences.remaining(pool, start):
            yield from _chosen(pool, count, gap, following - 1 + gap, (*chosen, item))


@replaces(itertools.permutations)
def _permutations(iterable: Any, r: Any = None) -> Any:
    pool = _pool(iterable)
    count = len(pool) if r is None else r
    require(is_constant(count) and count >= 0, _CONSTANT_COUNT)
    return _arranged(pool, count, (), ())


def _arranged(pool: Any, count: int, taken: tuple[int, ...], chosen: tuple[Any, ...]) -> Iterator[Any]:
    if len(chosen) == count:
        yield chosen
    else:
        for position, item in enumerate(pool):
            if position not in taken:
                yield from _arranged(pool, count, (*taken, position), (*chosen, item))
