"""How many arguments a function takes, which gives the length of the row in `Vec3(*a[i])`."""

import inspect
import typing
from collections.abc import Collection
from typing import NamedTuple

from rutile.frontend import protocols
from rutile.frontend.context import Context
from rutile.frontend.values import Closure, Method, Value, host_object


class _Positional(NamedTuple):
    names: list[str]
    optional: Collection[str]


def spare_counts(cx: Context, callee: Value, taken: int, keywords: Collection[str | None]) -> list[int]:
    """How many more positional arguments than `taken` the call may have. Empty if that is unbounded or unknown."""
    if isinstance(callee, Method):
        bound = len(callee.arguments) - len(callee.keywords)
        return spare_counts(cx, callee.function, taken + bound, {*keywords, *callee.keywords})
    if method := protocols.own_method(cx, callee, "__call__"):
        return spare_counts(cx, method, taken, keywords)
    if None in keywords or not (positional := _positional(callee)):
        return []
    names, optional = positional
    return [
        count - taken
        for count in range(taken, len(names) + 1)
        if not any(name in keywords for name in names[:count])
        and all(name in optional or name in keywords for name in names[count:])
    ]


def _positional(callee: Value) -> _Positional | None:
    if isinstance(callee, Closure):
        written = callee.definition.node.args
        names = [parameter.arg for parameter in (*written.posonlyargs, *written.args)]
        return None if written.vararg else _Positional(names, callee.defaults)
    target = host_object(callee)
    try:
        parameters = inspect.signature(typing.get_origin(target) or target).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(one.kind is one.VAR_POSITIONAL for one in parameters):
        return None
    names = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    return _Positional(names, [one.name for one in parameters if one.default is not one.empty])
