"""What a reduction or a scan means, for a group of either size.

The group supplies `fold(v, op)`, which combines all its values, or `sweep(v, op, inclusive)`, which combines those up
to each thread. What the first thread gets from an exclusive sweep means nothing.
"""

import math
import operator
from typing import Any

import numpy as np

from rutile.ir.ops import Group
from rutile.language import lanes, records
from rutile.language.helpers import unroll
from rutile.language.numbers import i32
from rutile.language.primitives import gathered, is_constant, require
from rutile.language.reflection import evaluated

BOOLS = (bool, np.bool_)

_SAME_FORM = "an exclusive scan needs an `initial` of the same form as its values"


def is_always(v: Any, classes: Any) -> bool:
    """Whether `v` is of those classes in every thread. Uncompiled, one thread may hold 0 where another has an i32."""
    return bool(is_constant(type(v)) and isinstance(v, classes))


def is_compound(v: Any) -> bool:
    return isinstance(v, tuple | list) or records.is_record(v)


def add(a: Any, b: Any) -> Any:
    return _itemwise(operator.add, a, b)


def reduce(group: Group, fold: Any, v: Any, op: Any) -> Any:
    if op is not operator.add:
        result = fold(_ordered(v, op, _position(group) == 0), op)
        # A user's `op` may read more than its operands.
        return gathered("combined", group, result, v, 0) if op is min or op is max else result
    total = int(fold(i32(v), add)) if is_always(v, BOOLS) else fold(_counted(v), add)
    size = lanes.lane_count() if group == "warp" else lanes.thread_count()
    return gathered("prefix", group, gathered("combined", group, total, v, 0), _counted(v), size)


def scan(group: Group, sweep: Any, v: Any, op: Any, inclusive: bool, initial: Any) -> Any:
    require(is_constant(inclusive) or not is_constant(type(v)), "a scan's `inclusive` must be a constant")
    position = _position(group)
    if op is operator.add and has_own_sum(v):
        v, op = _counted(v), add
        initial = initial if inclusive or is_compound(initial) else _filled(v, initial)
    if op is not operator.add:
        swept = sweep(_ordered(v, op, inclusive and position == 0), op, inclusive)
        if inclusive:
            return swept
        require(initial is None or is_compound(initial) == is_compound(v), _SAME_FORM)
        return initial if position == 0 else op(initial, swept)
    swept = int(sweep(i32(v), add, inclusive)) if is_always(v, BOOLS) else sweep(_counted(v), add, inclusive)
    if inclusive:
        return gathered("prefix", group, swept, _counted(v), position + 1)
    before = _itemwise(lambda item, _: item if position else type(item)(0), swept, 0)
    return add(gathered("prefix", group, before, _counted(v), position), initial)


def _position(group: Group) -> int:
    return lanes.lane() if group == "warp" else lanes.thread_rank()


def _defines_add(cls: Any) -> bool:
    return getattr(cls, "__add__", tuple.__add__) is not tuple.__add__


def _adds_itself(v: Any) -> bool:
    return records.is_record(v) and evaluated(_defines_add, type(v))


def has_own_sum(v: Any) -> bool:
    """Whether adding it runs some record's own `__add__`."""
    found = _adds_itself(v)
    for item in records.fields_of(v) if is_compound(v) else ():
        found = found or has_own_sum(item)
    return found


def _like(v: Any, items: tuple[Any, ...]) -> Any:
    return records.assemble(type(v), items) if records.is_record(v) else items


def _filled(v: Any, number: Any) -> Any:
    """A value of the same form, with the number in each field."""
    if not is_compound(v):
        return type(v)(0) + number
    items: tuple[Any, ...] = ()
    for item in records.fields_of(v):
        items += (_filled(item, number),)
    return _like(v, items)


def _itemwise(function: Any, a: Any, b: Any) -> Any:
    """`function(a, b)`, through tuples and records that have no `__add__`. A number in `b` stands for each item."""
    if not is_compound(a) or _adds_itself(a):
        return function(a, b)
    left = records.fields_of(a)
    right = records.fields_of(b) if is_compound(b) else (b,) * len(left)
    require(len(left) == len(right), "`initial` must have as many items as the values")
    items: tuple[Any, ...] = ()
    for k in unroll(range(len(left))):
        items += (_itemwise(function, left[k], right[k]),)
    return _like(a, items)


def _counted(v: Any) -> Any:
    return _itemwise(lambda item, _: int(item) if isinstance(item, BOOLS) else item, v, 0)


def _ordered(v: Any, op: Any, is_first: bool) -> Any:
    """Python's `min` and `max` pass over every NaN but a first. With those out of the way, they are associative."""
    if (op is not min and op is not max) or is_compound(v) or isinstance(v, (int, np.integer, np.bool_)):
        return v
    return v if v == v or is_first else type(v)(math.inf if op is min else -math.inf)
