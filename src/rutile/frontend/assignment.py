"""Assigns a value to a target: a name, a subscript, or a pattern to unpack it into."""

import ast
from collections.abc import Sequence

from rutile.diagnostics.errors import CompileError
from rutile.frontend import indexing, names
from rutile.frontend.context import Context
from rutile.frontend.expressions import evaluate, items_of, subscript_index
from rutile.frontend.values import Tuple, Value


def assign(cx: Context, target: ast.expr, value: Value) -> None:
    place = cx.enter(target)
    match target:
        case ast.Name(name):
            names.assign(cx, name, value)
        case ast.Subscript(container, index):
            indexing.set_item(cx, evaluate(cx, container), subscript_index(cx, index), value)
        case ast.Tuple(targets) | ast.List(targets):
            _unpack(cx, targets, value)
        case _:
            raise attribute_assignment()
    cx.restore(place)


def attribute_assignment() -> CompileError:
    return CompileError("a kernel cannot assign to an attribute", help="store the value in a variable or a `MutArray`")


def _unpack(cx: Context, targets: Sequence[ast.expr], value: Value) -> None:
    star = next((position for position, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    items = list(items_of(cx, value, len(targets) if star is None else None))
    if len(items) != len(targets) if star is None else len(items) < len(targets) - 1:
        message = f"cannot unpack {len(items)} values into {len(targets)} variables"
        array = value.shape_of if isinstance(value, Tuple) else None
        raise array.wrong_rank(message) if array else CompileError(message)
    if star is not None:
        rest = slice(star, star + len(items) - len(targets) + 1)
        items[rest] = [Tuple(tuple(items[rest]), list)]
    for target, item in zip(targets, items, strict=True):
        assign(cx, target.value if isinstance(target, ast.Starred) else target, item)
