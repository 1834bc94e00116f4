"""What stands in for NumPy's reductions of a tuple of numbers."""

import functools
from typing import Any

import numpy as np

from rutile.language.declare import replaces
from rutile.language.numbers import NumberType
from rutile.language.primitives import require
from rutile.language.reflection import of_types

_MOST_ADDED_IN_ORDER = 7

_NEEDS_A_TUPLE = (
    "in a kernel, NumPy reduces only a tuple of numbers: for an array, use Python's `sum`, `min`, `max` or `math.prod`"
)
_OTHER_ROUNDING = (
    f"NumPy would round this in its own way: give it integers, or at most {_MOST_ADDED_IN_ORDER} f32s or f64s, "
    "or use Python's `sum` or `math.prod`"
)


def _element_class(*types: NumberType) -> type:
    """In an array, Python's numbers are not weak."""
    found = np.array([type.python_class(0) for type in types]).dtype.type
    if found is np.object_:
        raise TypeError("these numbers have no common type: convert them to one")
    return found


def _elements(items: Any) -> Any:
    require(isinstance(items, tuple | list) and len(items) > 0, _NEEDS_A_TUPLE)
    cls = of_types(_element_class, *items)
    return tuple(cls(item) for item in items)


def _accumulated(combine: Any, items: Any, start: int) -> Any:
    items = _elements(items)
    first = items[0]
    if isinstance(first, np.integer | np.bool_):
        return functools.reduce(
            combine, items, (np.uint64 if isinstance(first, np.unsignedinteger) else np.int64)(start)
        )
    require(isinstance(first, np.float32 | np.float64) and len(items) <= _MOST_ADDED_IN_ORDER, _OTHER_ROUNDING)
    return functools.reduce(combine, items, type(first)(start))


@replaces(np.sum)
def _sum(a: Any) -> Any:
    return _accumulated(np.add, a, 0)


@replaces(np.prod)
def _prod(a: Any) -> Any:
    return _accumulated(np.multiply, a, 1)


@replaces(np.amax)
@replaces(np.max)
def _max(a: Any) -> Any:
    return functools.reduce(np.maximum, _elements(a))


@replaces(np.amin)
@replaces(np.min)
def _min(a: Any) -> Any:
    return functools.reduce(np.minimum, _elements(a))
