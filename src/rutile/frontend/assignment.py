"""Assigns a value to a target: a name, a subscript, or a pattern to unpack it into."""

import ast
from collections.abc import Sequence

from rutile.diagnostics.errors import CompileError
from rutile.frontend import attributes, elements, indexing, names, operators
from rutile.frontend.context import Context
from rutile.frontend.expressions import evaluate, items_of, locate, subscript_index
from rutile.frontend.host import HostRecord
from rutile.frontend.records import FIELD_HELP
from rutile.frontend.values import Constant, Tuple, Value


def assign(cx: Context, target: ast.expr, value: Value) -> None:
    place = cx.enter(target)
    match target:
        case ast.Name(name):
            names.assign(cx, name, value)
        case ast.Subscript(container, index):
            indexing.set_item(cx, locate(cx, container), subscript_index(cx, index), value)
        case ast.Tuple(targets) | ast.List(targets):
            _unpack(cx, targets, value)
        case _:
            indexing.write(cx, _field(cx, target), value)
    cx.restore(place)


def update(cx: Context, node: ast.AugAssign) -> None:
    def updated(old: Value) -> Value:
        return operators.binary(cx, type(node.op), old, evaluate(cx, node.value), in_place=True)

    target = node.target
    if isinstance(target, ast.Name):
        names.assign(cx, target.id, updated(evaluate(cx, ast.copy_location(ast.Name(target.id), target))))
        return
    outer = cx.enter(target)
    if isinstance(target, ast.Subscript):
        container, index = locate(cx, target.value), subscript_index(cx, target.slice)
        place = indexing.locate(cx, container, index)
    else:
        place = _field(cx, target)
    old = elements.read(cx, place)
    cx.restore(outer)
    if elements.is_place(place):
        indexing.write(cx, place, updated(old))
    else:
        indexing.set_item(cx, container, index, updated(old))


def _field(cx: Context, target: ast.expr) -> Value:
    assert isinstance(target, ast.Attribute)
    owner = locate(cx, target.value)
    if elements.is_place(owner) and elements.is_place(
        field := attributes.locate(cx, owner, names.mangled(cx, target.attr))
    ):
        return field
    if isinstance(owner, Constant | HostRecord):
        raise CompileError(
            "a kernel cannot assign to an attribute of the host's", help="store the value in a `MutArray`"
        )
    raise CompileError("a kernel can assign to an attribute only as `array[i].field = value`", help=FIELD_HELP)


def one_for_each(items: Sequence[Value], count: int, star: int | None) -> Sequence[Value] | None:
    """The items for so many targets, of which the one at `star` takes a list of the rest. None if they do not fit."""
    if star is None:
        return items if len(items) == count else None
    end = star + len(items) - count + 1
    return [*items[:star], Tuple(tuple(items[star:end]), list), *items[end:]] if end >= star else None


def _unpack(cx: Context, targets: Sequence[ast.expr], value: Value) -> None:
    star = next((position for position, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    given = items_of(cx, value, len(targets) if star is None else None)
    if (items := one_for_each(given, len(targets), star)) is None:
        message = f"cannot unpack {len(given)} values into {len(targets)} variables"
        array = value.shape_of if isinstance(value, Tuple) else None
        raise array.wrong_rank(message) if array else CompileError(message)
    for target, item in zip(targets, items, strict=True):
        assign(cx, target.value if isinstance(target, ast.Starred) else target, item)
