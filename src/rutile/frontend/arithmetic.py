"""Python's arithmetic operators on numbers, with NumPy 2's rules for types."""

import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.frontend import host
from rutile.frontend.casts import cast, known_integer, machine, machine_parts, type_of
from rutile.frontend.context import Context
from rutile.frontend.values import Constant, Number, Tuple, Value, enum_class, number
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.language import numbers
from rutile.language.numbers import F32, F64, PY_BOOL, PY_FLOAT, PY_INT, Kind, NumberType
from rutile.language.prelude import complexes, real


class Operator(NamedTuple):
    symbol: str
    function: Callable[[Any, Any], Any]
    machine: ops.BinaryKind | None


ADD = Operator("+", operator.add, "add")
SUB = Operator("-", operator.sub, "sub")
MUL = Operator("*", operator.mul, "mul")
DIV = Operator("/", operator.truediv, "div")
FLOORDIV = Operator("//", operator.floordiv, "floordiv")
MOD = Operator("%", operator.mod, "mod")
POW = Operator("**", operator.pow, None)
SHL = Operator("<<", operator.lshift, "shl")
SHR = Operator(">>", operator.rshift, "shr")
AND = Operator("&", operator.and_, "and")
OR = Operator("|", operator.or_, "or")
XOR = Operator("^", operator.xor, "xor")
OPERATORS = ADD, SUB, MUL, DIV, FLOORDIV, MOD, POW, SHL, SHR, AND, OR, XOR

_BITWISE = AND, OR, XOR
_ON_COMPLEX = {ADD: complexes.add, SUB: complexes.sub, MUL: complexes.mul, DIV: complexes.truediv, POW: complexes.pow}
_DOUBLES = F64, numbers.C128


def is_int_member(value: Value) -> bool:
    """To NumPy only `int` itself is weak, and a member of an `IntEnum` is an i64."""
    return value.number_type is PY_INT and enum_class(value) is not None


def turns_double(result: NumberType, *operands: NumberType) -> bool:
    """Whether NumPy's numbers give a result in 64-bit floats that none of them asked for."""
    return result in _DOUBLES and not any(type in _DOUBLES for type in operands) and not all(t.weak for t in operands)


def operand_types(a: Value, b: Value) -> tuple[NumberType, NumberType]:
    left, right = type_of(a), type_of(b)
    if not (left.weak and right.weak):
        left, right = (numbers.I64 if is_int_member(x) else type_of(x) for x in (a, b))
    # np.float64 is a subclass of `float`, so the operators of Python's `complex` take it for one.
    return left, PY_FLOAT if left is numbers.PY_COMPLEX and right is F64 else right


def binary(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    left, right = operand_types(a, b)
    type = _operation_type(op, left, right)
    if type is PY_INT:
        result = _on_python_ints(cx, op, a, b)
    elif type.kind <= Kind.INTEGER:
        result = _on_integers(cx, AND if op is MUL and type.kind is Kind.BOOL else op, a, b, type)
    elif type.kind is Kind.FLOAT:
        result = _on_floats(cx, op, a, b, type)
    else:
        pair = cx.call(_ON_COMPLEX[op], cast(cx.builder, a, type), cast(cx.builder, b, type))
        result = number(type, *(machine(cx.builder, part, numbers.real_part(type)) for part in pair.parts))
    if turns_double(type, left, right) and isinstance(result, Number):
        cx.warn(f"`{left} {op.symbol} {right}` is computed in {type}, which is slow on a GPU: convert with `f32(...)`")
    return result


def _operation_type(op: Operator, left: NumberType, right: NumberType) -> NumberType:
    type = numbers.promote(left, right)
    if type is PY_BOOL and op not in _BITWISE:
        type = PY_INT
    elif type is numbers.BOOL and op in (ADD, SUB):
        outcome = "add up to `True`, never to 2" if op is ADD else "cannot be subtracted"
        raise CompileError(f"NumPy's bools {outcome}", help="convert one with `int(...)`, or use `|` or `^`")
    elif type is numbers.BOOL and op not in (*_BITWISE, MUL):
        type = numbers.I8
    on_bits = op in (*_BITWISE, SHL, SHR)
    if (on_bits and type.kind > Kind.INTEGER) or (type.kind is Kind.COMPLEX and op not in _ON_COMPLEX):
        help = None
        if max(left.kind, right.kind) <= Kind.INTEGER:
            help = "no integer type holds both: convert one, as in `u64(x)`"
        elif op is XOR:
            help = "a power is written `**`"
        raise CompileError(f"`{op.symbol}` is not defined for `{left}` and `{right}`", help=help)
    return F64 if op is DIV and type.kind is Kind.INTEGER and not type.weak else type


def _on_python_ints(cx: Context, op: Operator, a: Value, b: Value) -> Value:
    x, y = known_integer(a), known_integer(b)
    if op is POW and y is not None and y < 0:
        return _on_floats(cx, op, a, b, PY_FLOAT)
    if x is not None and y is not None and (y != 0 if op in (DIV, FLOORDIV, MOD) else y >= 0 or op not in (SHL, SHR)):
        if y > host.LARGEST_INTEGER_BITS and ((op is SHL and x) or (op is POW and abs(x) > 1)):
            raise host.too_large_an_integer()
        return host.constant(op.function(x, y))
    oversized = [known for known in (x, y) if known is not None and known not in PY_INT.part.limits]
    if op is DIV:
        if oversized:
            if y not in oversized:
                _check_divisor(cx, b, PY_INT)
            return _on_floats(cx, op, a, b, PY_FLOAT)
        return cx.call(real.int_quotient, cast(cx.builder, a, PY_INT), cast(cx.builder, b, PY_INT))
    if oversized and (op in (FLOORDIV, MOD, SHR) or (op in (SHL, POW) and y in oversized)):
        host.machine_sized(oversized[0])
    if op in (SHL, SHR):
        count = machine(cx.builder, b, PY_INT)
        is_count = cx.builder.compare("ge", count, ir.Const(count.type, 0))
        cx.builder.check(is_count, ops.Failure(ValueError, "negative shift count {}"), [count])
    return _on_integers(cx, op, a, b, PY_INT)


def _check_divisor(cx: Context, divisor: Value, type: NumberType) -> None:
    is_nonzero = cx.builder.convert(machine(cx.builder, divisor, type), PY_BOOL.part)
    cx.builder.check(is_nonzero, ops.Failure(ZeroDivisionError, "integer division or modulo by zero"))


def _on_integers(cx: Context, op: Operator, a: Value, b: Value, type: NumberType) -> Value:
    a, b = cast(cx.builder, a, type), cast(cx.builder, b, type)
    if op.machine is None:
        return cast(cx.builder, cx.call(real.integer_power, a, b), type)
    if op in (FLOORDIV, MOD):
        _check_divisor(cx, b, type)
    return number(type, cx.builder.binary(op.machine, machine(cx.builder, a, type), machine(cx.builder, b, type)))


def working_type(type: NumberType) -> NumberType:
    """NumPy computes with narrow floats in f32, and rounds each result."""
    return F32 if type.part.is_narrow else type


def as_operand(builder: Builder, value: Value, type: NumberType) -> Value:
    """The value as an operation in that type sees it."""
    return cast(builder, cast(builder, value, F32) if numbers.rounds_twice(type_of(value), type) else value, type)


def _on_floats(cx: Context, op: Operator, a: Value, b: Value, type: NumberType) -> Value:
    builder, working = cx.builder, working_type(type)
    a, b = (cast(builder, as_operand(builder, operand, type), working) for operand in (a, b))
    if op.machine is None:
        result = cx.call(real.float_power, a, b)
    elif op in (FLOORDIV, MOD):
        result = cx.call(real.float_divmod, a, b).parts[op is MOD]
    else:
        result = number(working, builder.binary(op.machine, machine(builder, a, working), machine(builder, b, working)))
    return cast(builder, result, type)


def unary(cx: Context, symbol: Literal["+", "-", "~", "abs"], value: Value) -> Value:
    builder, type = cx.builder, type_of(value)
    if (type is numbers.BOOL and symbol in "+-") or (symbol == "~" and type.kind > Kind.INTEGER):
        help = "use `not`, or convert with `int(...)`" if type is numbers.BOOL else None
        raise CompileError(f"unary `{symbol}` is not defined for `{type}`", help=help)
    if type is PY_BOOL:
        type, value = PY_INT, cast(builder, value, PY_INT)
    if symbol == "+":
        return cast(builder, value, type)
    if symbol == "~":
        return binary(cx, XOR, value, Constant(True if type is numbers.BOOL else -1))
    if type.kind <= Kind.INTEGER:
        return binary(cx, SUB, Constant(0), value) if symbol == "-" else _integer_magnitude(cx, value, type)
    working = working_type(type)
    parts = machine_parts(builder, value, working)
    if symbol == "abs" and type.kind is Kind.COMPLEX:
        return number(numbers.real_part(type), builder.math("hypot", *parts))
    name = "fabs" if symbol == "abs" else "neg"
    return cast(builder, number(working, *(builder.math(name, part) for part in parts)), type)


def _integer_magnitude(cx: Context, value: Value, type: NumberType) -> Value:
    if type is PY_INT and (integer := known_integer(value)) is not None:
        return Constant(abs(integer))
    if not type.part.is_signed:
        return value
    builder, zero = cx.builder, ir.Const(type.part, 0)
    x = machine(builder, value, type)
    return number(type, builder.select(builder.compare("lt", x, zero), builder.binary("sub", zero, x), x))


def complex_parts(cx: Context, value: Value) -> Tuple:
    """`(value.real, value.imag)`."""
    type = PY_INT if type_of(value) is PY_BOOL else type_of(value)
    if type.kind is not Kind.COMPLEX:
        return Tuple((cast(cx.builder, value, type), cast(cx.builder, Constant(0), type)))
    return Tuple(tuple(number(numbers.real_part(type), part) for part in machine_parts(cx.builder, value, type)))
