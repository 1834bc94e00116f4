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
