"""Truth, and the comparison operators."""

import enum
import operator
from typing import Any

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.frontend.arithmetic import operand_types, working_type
from rutile.frontend.casts import cast, known_integer, machine, machine_parts, type_of
from rutile.frontend.context import Context
from rutile.frontend.values import TRUE, Closure, Constant, Method, Range, Tuple, Value, View, number
from rutile.ir import fold, ops
from rutile.ir import values as ir
from rutile.language import numbers
from rutile.language.numbers import I64, PY_BOOL, PY_FLOAT, PY_INT, U64, Kind, NumberType
from rutile.language.prelude import real, sequences

_MIRRORED: dict[ops.Comparison, ops.Comparison] = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def _is_inert(value: Value) -> bool:
    """A constant whose truth and equality cannot change between launches."""
    return isinstance(value, Constant) and (
        isinstance(value.object, str | bytes | enum.Enum | np.dtype | type | None)
        or value.object is ...
        or hasattr(value.object, "__name__")
    )


def _is_other_number(value: Value) -> bool:
    """Such as a member of an enum of floats, which can equal a number."""
    return isinstance(value, Constant) and not value.number_type and isinstance(value.object, int | float | complex)


def truth(cx: Context, value: Value) -> Value:
    """`bool(value)`."""
    if value.number_type:
        return cast(cx.builder, value, PY_BOOL)
    if isinstance(value, Tuple):
        return Constant(bool(value.items))
    if isinstance(value, Range):
        return truth(cx, cx.call(sequences.range_length, *value.parts))
    if isinstance(value, Closure | Method):
        return TRUE
    if isinstance(value, Constant) and _is_inert(value):
        return Constant(bool(value.object))
    help = "test an element, as in `x[i] != 0`, or the length" if isinstance(value, View) else None
    raise CompileError(f"{value} is neither true nor false in a kernel", help=help)


def negate(cx: Context, value: Value) -> Value:
    """`not value`."""
    return number(PY_BOOL, cx.builder.binary("xor", machine(cx.builder, truth(cx, value), PY_BOOL), ir.TRUE))


def identical(cx: Context, a: Value, b: Value) -> Value:
    """`a is b`."""
    if a.number_type is b.number_type is PY_BOOL:
        return compare(cx, "eq", a, b)
    if isinstance(a, Constant) and isinstance(b, Constant):
        if _is_inert(a) or _is_inert(b) or not (a.number_type and b.number_type):
            return Constant(a.object is b.object)
    elif any(isinstance(side, Constant) and not side.number_type for side in (a, b)):
        return Constant(False)
    raise CompileError(f"`is` cannot compare {a} with {b}", help="compare numbers with `==`, or test their truth")


def contains(cx: Context, container: Value, item: Value) -> Value:
    """`item in container`."""
    if isinstance(container, Range):
        return cx.call(sequences.range_contains, container, item)
    if isinstance(container, Tuple) or (isinstance(container, View) and len(container.axes) == 1):
        return cx.call(sequences.contains, container, item)
    raise CompileError(f"`in` needs a tuple, a range or a 1-D array, but this is {container}")


def compare(cx: Context, kind: ops.Comparison, a: Value, b: Value) -> Value:
    if a.number_type and b.number_type:
        return _compare_numbers(cx, kind, a, b)
    is_equality = kind in ("eq", "ne")
    if isinstance(a, Tuple) and isinstance(b, Tuple) and a.python_class is b.python_class:
        if not is_equality:
            return cx.call(sequences.compare_tuples, Constant(getattr(operator, kind)), a, b)
        equal = cx.call(sequences.tuples_equal, a, b)
        return equal if kind == "eq" else negate(cx, equal)
    if is_equality and (_is_inert(a) or _is_inert(b)):
        if isinstance(a, Constant) and isinstance(b, Constant) and all(_is_inert(x) or x.number_type for x in (a, b)):
            return Constant(bool(getattr(operator, kind)(a.object, b.object)))
        if any(x.number_type or isinstance(x, Tuple) for x in (a, b)) and not any(map(_is_other_number, (a, b))):
            return Constant(kind == "ne")
    if isinstance(a, View) or isinstance(b, View):
        return _compare_numbers(cx, kind, a, b)  # which explains that an array is not a number
    raise CompileError(f"cannot compare {a} with {b}")


def _compare_numbers(cx: Context, kind: ops.Comparison, a: Value, b: Value) -> Value:
    builder, (left, right) = cx.builder, operand_types(a, b)
    result = PY_BOOL if left.weak and right.weak else numbers.BOOL
    type = numbers.promote(left, right)
    if type.kind is Kind.COMPLEX and kind not in ("eq", "ne"):
        raise CompileError("complex numbers have no order", help="compare their `abs()`, `.real` or `.imag`")
    if result is PY_BOOL and isinstance(a, Constant) and isinstance(b, Constant):
        return Constant(getattr(operator, kind)(a.object, b.object))
    if max(left.kind, right.kind) <= Kind.INTEGER:
        return number(result, _compare_integers(cx, kind, a, b))
    if {left, right} == {PY_INT, PY_FLOAT} and not (_is_small_constant(a) or _is_small_constant(b)):
        if left is PY_FLOAT:
            kind, a, b = _MIRRORED.get(kind, kind), b, a
        if (whole := known_integer(a)) is None or (float(whole) != whole and whole in I64.part.limits):
            return cx.call(real.compare_int_with_float, Constant(getattr(operator, kind)), a, b)
    xs, ys = (machine_parts(builder, cast(builder, side, type), working_type(type)) for side in (a, b))
    first, *rest = (builder.compare(kind, x, y) for x, y in zip(xs, ys, strict=True))
    return number(result, builder.binary("and" if kind == "eq" else "or", first, *rest) if rest else first)


def _is_small_constant(value: Value) -> bool:
    """Rounding an integer to f64 cannot carry it to, or past, such a number."""
    literal: Any = value.object if isinstance(value, Constant) else real.EXACT_IN_F64
    return bool(abs(literal) < real.EXACT_IN_F64)


def _compare_integers(cx: Context, kind: ops.Comparison, a: Value, b: Value) -> ir.Value:
    """Exact, whatever the two types are."""
    builder = cx.builder
    if isinstance(a, Constant) or (type_of(a) is U64 and not isinstance(b, Constant)):
        kind, a, b = _MIRRORED.get(kind, kind), b, a
    left, right, x, y = type_of(a), type_of(b), known_integer(a), known_integer(b)
    type: NumberType | None = left
    if y is None:
        type = numbers.join([left, right])
    elif x is not None or y not in left.part.limits:
        return ir.Const(PY_BOOL.part, fold.compare(kind, x or 0, y))
    if type:
        return builder.compare(kind, machine(builder, a, type), machine(builder, b, type))
    # A signed `a` and a u64 `b`.
    is_negative = builder.compare("lt", machine(builder, a, I64), ir.Const(I64.part, 0))
    as_unsigned = builder.compare(kind, machine(builder, a, U64), machine(builder, b, U64))
    return builder.select(is_negative, ir.Const(PY_BOOL.part, fold.compare(kind, -1, 0)), as_unsigned)
