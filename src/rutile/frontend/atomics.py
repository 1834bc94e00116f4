"""Turns calls to the `atomic` module into IR."""

import functools
import typing
from collections.abc import Callable, Sequence
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
from rutile.frontend import arithmetic, indexing
from rutile.frontend.casts import cast, machine
from rutile.frontend.context import Context
from rutile.frontend.elements import access_operands
from rutile.frontend.values import NONE, Constant, Value, View, host_object, number
from rutile.ir import ops
from rutile.language import atomic
from rutile.language.numbers import Kind, NumberType

_RELAXED, _SEQ_CST, _DEVICE = Constant("relaxed"), Constant("seq_cst"), Constant("device")

_UPDATES: dict[str, ops.AtomicKind] = {
    "add": "add",
    "sub": "add",
    "min": "min",
    "max": "max",
    "and_": "and",
    "or_": "or",
    "xor": "xor",
    "exchange": "exchange",
    "store": "store",
}
_ORDERS: dict[str, tuple[ops.Order, ...]] = {
    "load": ("relaxed", "acquire", "seq_cst"),
    "store": ("relaxed", "release", "seq_cst"),
    "fence": ("acquire", "release", "acq_rel", "seq_cst"),
}


def _one_of(choices: Sequence[str]) -> str:
    return "it is one of " + ", ".join(f'"{choice}"' for choice in choices)


def _choice(value: Value, name: str, choices: Sequence[str]) -> Any:
    chosen = host_object(value)
    if isinstance(chosen, str) and chosen in choices:
        return chosen
    raise CompileError(f"`{name}` cannot be {value}", help=did_you_mean(str(chosen), choices) or _one_of(choices))


def _ordering(name: str, order: Value, scope: Value) -> dict[str, Any]:
    chosen = _choice(order, "order", typing.get_args(ops.Order))
    if name in _ORDERS and chosen not in _ORDERS[name]:
        raise CompileError(f'`atomic.{name}` cannot have the order "{chosen}"', help=_one_of(_ORDERS[name]))
    return {"order": chosen, "visibility": _choice(scope, "scope", typing.get_args(ops.Visibility))}


def _element(cx: Context, name: str, array: Value, index: Value) -> View:
    if not isinstance(array, View):
        help = f"pass the array and the index apart, as in `atomic.{name}(x, i{', ...' * (name != 'load')})`"
        raise CompileError(f"`atomic.{name}` needs an array, but this is {array}", help=help)
    if not isinstance(array.dtype, NumberType):
        help = f'name a field of numbers, as in `atomic.{name}(x["field"], i{", ..." * (name != "load")})`'
        raise CompileError(f"`atomic.{name}` needs integers or floats, but this is {array}", help=help)
    if name in ("and_", "or_", "xor") and array.dtype.kind is not Kind.INTEGER:
        raise CompileError(f"`atomic.{name}` needs integers, but this is {array}")
    if array.dtype.kind not in (Kind.INTEGER, Kind.FLOAT):
        raise CompileError(f"`atomic.{name}` needs integers or floats, but this is {array}")
    element = indexing.subscript(cx, array, index)
    if element.axes:
        raise array.wrong_rank(f"`atomic.{name}` works on one element, so this array needs {len(array.axes)} indices")
    return element


def _number_type(element: View) -> NumberType:
    assert isinstance(element.dtype, NumberType)
    return element.dtype


def _access(cx: Context, kind: ops.AtomicKind, element: View, values: Sequence[Value], **ordering: Any) -> Value:
    type = _number_type(element)
    operands = access_operands(cx, element) + [machine(cx.builder, value, type) for value in values]
    op = ops.Atomic(kind=kind, field=element.field, operands=operands, span=cx.builder.span, **ordering)
    if kind == "store":
        cx.builder.append(op)
        return NONE
    return number(type, cx.builder.define(op, type.part))


def _update(
    name: str, cx: Context, array: Value, index: Value, value: Value, *, order: Value = _RELAXED, scope: Value = _DEVICE
) -> Value:
    element = _element(cx, name, array, index)
    if name == "sub":
        value = arithmetic.unary(cx, "-", cast(cx.builder, value, _number_type(element)))
    return _access(cx, _UPDATES[name], element, [value], **_ordering(name, order, scope))


def _compare_exchange(
    cx: Context,
    array: Value,
    index: Value,
    expected: Value,
    new: Value,
    *,
    order: Value = _RELAXED,
    scope: Value = _DEVICE,
) -> Value:
    element = _element(cx, "compare_exchange", array, index)
    return _access(cx, "compare_exchange", element, [expected, new], **_ordering("compare_exchange", order, scope))


def _load(cx: Context, array: Value, index: Value, *, order: Value = _RELAXED, scope: Value = _DEVICE) -> Value:
    return _access(cx, "load", _element(cx, "load", array, index), [], **_ordering("load", order, scope))


def _fence(cx: Context, *, order: Value = _SEQ_CST, scope: Value = _DEVICE) -> Value:
    cx.builder.append(ops.Fence(span=cx.builder.span, **_ordering("fence", order, scope)))
    return NONE


ATOMICS: dict[object, Callable[..., Value]] = {
    atomic.compare_exchange: _compare_exchange,
    atomic.load: _load,
    atomic.fence: _fence,
    **{getattr(atomic, name): functools.partial(_update, name) for name in _UPDATES},
}
