"""What stands in, inside a kernel, for the built-in functions that take or give iterables."""

import builtins
import math
import operator
from types import GeneratorType
from typing import Any

from rutile.language.declare import replaces
from rutile.language.helpers import unroll
from rutile.language.prelude.sequences import NO_ITEMS, fold
from rutile.language.primitives import check, require


def _extreme(beats: Any, first: Any, rest: tuple[Any, ...], key: Any, default: Any) -> Any:
    require(default is not None, "in a kernel, `default` must have the type of the items, and cannot be None")
    items, default = (first, *rest) if rest else first, None if default is ... else default
    if key is not None:
        keyed = ((key(item), item) for item in items)
        return fold(lambda best, pair: pair if beats(pair[0], best[0]) else best, keyed, lambda best: best[1], default)
    if isinstance(items, GeneratorType):
        return fold(lambda best, item: item if beats(item, best) else best, items, lambda best: best, default)
    if default is None:
        check(len(items) > 0, ValueError, NO_ITEMS)
    elif len(items) == 0:
        return default
    best = items[0]
    for item in items:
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


@replaces(builtins.enumerate)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    first = operator.index(start)
    if not isinstance(iterable, GeneratorType):
        return ((first + k, iterable[k]) for k in positions(iterable))
    count = first - 1
    return ((count := count + 1, item) for item in iterable)


@replaces(builtins.reversed)
def _reversed(sequence: Any, /) -> Any:
    require(not isinstance(sequence, GeneratorType), "a generator cannot be reversed: reverse what it loops over")
    return (sequence[len(sequence) - 1 - k] for k in positions(sequence))


@replaces(builtins.zip)
def _zip(first: Any, /, *rest: Any, strict: Any = False) -> Any:
    sequences = first, *rest
    has_generator = any(isinstance(sequence, GeneratorType) for sequence in sequences)
    require(
        not has_generator, "in a kernel, `zip` takes only ranges, arrays and tuples: loop over a `range`, and index"
    )
    for other in rest:
        check(not strict or len(other) == len(first), ValueError, "zip() of {} items and {}", len(first), len(other))
    length = min(len(sequence) for sequence in sequences)
    tuples = tuple(sequence for sequence in sequences if isinstance(sequence, tuple | list))
    indices = positions(min(tuples, key=len)) if tuples else range(length)
    return (tuple(sequence[k] for sequence in sequences) for k in indices if not tuples or k < length)


@replaces(math.prod)
def _prod(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start
