"""The built-in functions that the front end must evaluate itself. The rest are in `language/prelude`."""

import functools
import operator
from collections.abc import Callable
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.frontend import arithmetic, comparisons, host, indexing, iteration, waivers
from rutile.frontend.casts import as_int, cast, known_integer, machine, type_of
from rutile.frontend.context import Context
from rutile.frontend.values import Closure, Constant, Generator, Range, Slice, Tuple, Value, View, number
from rutile.ir import ops
from rutile.language import helpers, numbers
from rutile.language.numbers import PY_BOOL, PY_INT, Kind, NumberType

_ZERO, _ONE = Constant(0), Constant(1)


def construct(cx: Context, type: NumberType, value: Value = _ZERO, imag: Value | None = None, /) -> Value:
    """`f32(x)`, `int(x)`, `complex(a, b)` and the like."""
    if imag is not None:
        if type.kind is not Kind.COMPLEX:
            raise CompileError(f"`{type}` takes one argument")
        return number(type, *(machine(cx.builder, part, numbers.real_part(type)) for part in (value, imag)))
    if type.kind is Kind.BOOL:
        value = comparisons.truth(cx, value)
    elif isinstance(value, Constant) and isinstance(text := value.object, str):
        try:
            value = host.constant(
                (int if type.kind is Kind.INTEGER else float if type.kind is Kind.FLOAT else complex)(text)
            )
        except ValueError:
            raise CompileError(f"{value} is not a number") from None
    return cast(cx.builder, value, type)


def _range(cx: Context, first: Value, stop: Value | None = None, step: Value = _ONE, /) -> Value:
    bounds = [as_int(cx.builder, bound, "a bound of `range`") for bound in ((first, stop) if stop else (_ZERO, first))]
    bounds.append(as_int(cx.builder, step, "the step of `range`"))
    for bound in bounds:
        host.machine_sized(known_integer(bound) or 0)
    is_step = machine(cx.builder, bounds[2], PY_BOOL)
    cx.builder.check(is_step, ops.Failure(ValueError, "the step of a range must not be zero"))
    return Range(*bounds)


def _class_of(value: Value) -> type:
    if isinstance(value, Constant):
        return type(value.object)
    if isinstance(value, Tuple):
        return value.python_class
    classes: dict[type, type] = {
        View: np.ndarray,
        Range: range,
        Slice: slice,
        Closure: FunctionType,
        Generator: GeneratorType,
    }
    return classes.get(type(value)) or type_of(value).python_class


def _isinstance(cx: Context, value: Value, classes: Value, /) -> Value:
    wanted: list[Any] = [part.object for part in classes.walk() if isinstance(part, Constant)]
    try:
        if all(isinstance(part, Constant | Tuple) for part in classes.walk()):
            return Constant(issubclass(_class_of(value), tuple(wanted)))
    except TypeError:
        pass
    raise CompileError("`isinstance` needs a class, or a tuple of classes")


def _index(cx: Context, value: Value, /) -> Value:
    return cast(cx.builder, as_int(cx.builder, value, "this argument"), PY_INT)


def _unsafe(cx: Context, *args: Value, **kwargs: Value) -> Value:
    raise CompileError("`rt.unsafe` does nothing outside a `with` statement", help=waivers.USAGE)


def _binary(op: arithmetic.Operator, cx: Context, a: Value, b: Value, /) -> Value:
    return arithmetic.binary(cx, op, a, b)


def _compare(kind: ops.Comparison, cx: Context, a: Value, b: Value, /) -> Value:
    return comparisons.compare(cx, kind, a, b)


_ORDERINGS: tuple[ops.Comparison, ...] = ("eq", "ne", "lt", "le", "gt", "ge")

BUILTINS: dict[object, Callable[..., Value]] = {
    len: lambda cx, value, /: indexing.length(cx, value),
    range: _range,
    type: lambda cx, value, /: Constant(_class_of(value)),
    isinstance: _isinstance,
    helpers.unsafe: _unsafe,
    **iteration.HANDLERS,
    abs: lambda cx, value, /: arithmetic.unary(cx, "abs", value),
    operator.abs: lambda cx, value, /: arithmetic.unary(cx, "abs", value),
    operator.neg: lambda cx, value, /: arithmetic.unary(cx, "-", value),
    operator.pos: lambda cx, value, /: arithmetic.unary(cx, "+", value),
    operator.invert: lambda cx, value, /: arithmetic.unary(cx, "~", value),
    operator.not_: lambda cx, value, /: comparisons.negate(cx, value),
    operator.truth: lambda cx, value, /: comparisons.truth(cx, value),
    operator.index: _index,
    **{op.function: functools.partial(_binary, op) for op in arithmetic.OPERATORS},
    **{getattr(operator, kind): functools.partial(_compare, kind) for kind in _ORDERINGS},
}
