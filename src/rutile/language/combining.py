"""What a reduction or a scan means, for a group of either size.

The group supplies `fold(v, op)`, which combines all its values, or `sweep(v, op, inclusive)`, which combines those up
to each thread. What the first thread gets from an exclusive sweep means nothing.
"""

import math
import operator
from typing import Any

import numpy as np

from rutile.ir.ops import Group
from rutile.language import lanes
from rutile.language.helpers import unroll
from rutile.language.numbers import i32
from rutile.language.primitives import gathered, is_constant, require

BOOLS = (bool, np.bool_)


def is_always(v: Any, classes: Any) -> bool:
    """Whether `v` is of those classes in every thread. Uncompiled, one thread may hold 0 where another has an i32."""
    return bool(is_constant(type(v)) and isinstance(v, classes))


def add(a: Any, b: Any) -> Any:
    return _itemwise(operator.add, a, b)


def reduce(group: Group, fold: Any, v: Any, op: Any) -> Any:
    if op is not operator.add:
        return fold(_ordered(v, op, _position(group) == 0), op)
    total = int(fold(i32(v), add)) if is_always(v, BOOLS) else fold(_counted(v), add)
    size = lanes.lane_count() if group == "warp" else lanes.thread_count()
    return gathered("prefix", group, total, _counted(v), size)


def scan(group: Group, sweep: Any, v: Any, op: Any, inclusive: bool, initial: Any) -> Any:
    require(is_constant(inclusive) or not is_constant(type(v)), "a scan's `inclusive` must be a constant")
    position = _position(group)
    if op is not operator.add:
        swept = sweep(_ordered(v, op, inclusive and position == 0), op, inclusive)
        if inclusive:
            return swept
        require(
            _is_tuple(initial) == _is_tuple(v), "an exclusive scan needs an `initial` of the same form as its values"
        )
        return initial if position == 0 else op(initial, swept)
    swept = int(sweep(i32(v), add, inclusive)) if is_always(v, BOOLS) else sweep(_counted(v), add, inclusive)
    if inclusive:
        return gathered("prefix", group, swept, _counted(v), position + 1)
    before = _itemwise(lambda item, _: item if position else type(item)(0), swept, 0)
    return add(gathered("prefix", group, before, _counted(v), position), initial)


def _position(group: Group) -> int:
    return lanes.lane() if group == "warp" else lanes.thread_rank()


def _is_tuple(v: Any) -> bool:
    return isinstance(v, tuple | list)


def _itemwise(function: Any, a: Any, b: Any) -> Any:
    """`function(a, b)`, through nested tuples. A number in `b` stands for each item of a tuple in `a`."""
    if not _is_tuple(a):
        return function(a, b)
    require(not _is_tuple(b) or len(a) == len(b), "`initial` must have as many items as the values")
    items: tuple[Any, ...] = ()
    for k in unroll(range(len(a))):
        items += (_itemwise(function, a[k], b[k] if _is_tuple(b) else b),)
    return items


def _counted(v: Any) -> Any:
    return _itemwise(lambda item, _: int(item) if isinstance(item, BOOLS) else item, v, 0)


def _ordered(v: Any, op: Any, is_first: bool) -> Any:
    """Python's `min` and `max` pass over every NaN but a first. With those out of the way, they are associative."""
    if (op is not min and op is not max) or isinstance(v, (tuple, list, int, np.integer, np.bool_)):
        return v
    return v if v == v or is_first else type(v)(math.inf if op is min else -math.inf)
