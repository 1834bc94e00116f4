"""Python's arithmetic operators on any value. Those on numbers are in `arithmetic.py`."""

import ast
from types import UnionType
from typing import Literal

from rutile.diagnostics.errors import CompileError
from rutile.frontend import arithmetic, members, protocols
from rutile.frontend.casts import known_integer
from rutile.frontend.context import Context
from rutile.frontend.refusals import unsupported
from rutile.frontend.unions import dispatch, dispatch_pair
from rutile.frontend.values import Constant, Number, Record, Tuple, Value, host_object, record_class

MOST_ITEMS = 4096
"""The longest sequence that is unrolled, unpacked or built by repetition."""

Sign = Literal["+", "-", "~", "abs"]

OPERATORS: dict[type[ast.operator], arithmetic.Operator] = {
    ast.Add: arithmetic.ADD,
    ast.Sub: arithmetic.SUB,
    ast.Mult: arithmetic.MUL,
    ast.Div: arithmetic.DIV,
    ast.FloorDiv: arithmetic.FLOORDIV,
    ast.Mod: arithmetic.MOD,
    ast.Pow: arithmetic.POW,
    ast.LShift: arithmetic.SHL,
    ast.RShift: arithmetic.SHR,
    ast.BitAnd: arithmetic.AND,
    ast.BitOr: arithmetic.OR,
    ast.BitXor: arithmetic.XOR,
}
_UNARY_METHODS = {"+": "__pos__", "-": "__neg__", "~": "__invert__", "abs": "__abs__"}


def check_count(count: int) -> None:
    if count > MOST_ITEMS:
        raise CompileError(f"cannot unroll {count:,} items: the limit is {MOST_ITEMS:,}", help="use a plain `for` loop")


def _check_length(count: int) -> None:
    if count > MOST_ITEMS:
        message = f"cannot make a tuple of {count:,} items: the limit is {MOST_ITEMS:,}"
        raise CompileError(message, help="use `thread.local(shape, dtype)`, or a table that is made on the host")


def binary(cx: Context, node: type[ast.operator], a: Value, b: Value, *, in_place: bool = False) -> Value:
    op = OPERATORS.get(node)
    if op and isinstance(a, Number) and isinstance(b, Number):
        return arithmetic.binary(cx, op, a, b)
    return dispatch_pair(cx, a, b, lambda left, right: _binary(cx, op, left, right, in_place))


def _binary(cx: Context, op: arithmetic.Operator | None, a: Value, b: Value, in_place: bool) -> Value:
    name = op.function.__name__.rstrip("_") if op else "matmul"
    if in_place and isinstance(a, Tuple) and a.python_class is list:
        raise CompileError("a kernel cannot change a list", help="use a tuple, or `thread.local(shape, dtype)`")
    result = protocols.call_own(cx, a, f"__i{name}__", b) if in_place else None
    result = result or protocols.call_binary(cx, f"__{name}__", f"__r{name}__", a, b)
    if result := result or (
        op and (members.combine_flags(cx, op, a, b) or _on_sequences(op, a, b) or _on_types(op, a, b))
    ):
        return result
    if lacking := next((side for side in (a, b) if record_class(side)), None):
        method = f"__{name}__" if lacking is a else f"__r{name}__"
        raise CompileError(
            f"`{op.symbol if op else '@'}` is not defined for {a} and {b}",
            help=f"give `{protocols.class_of(lacking).__name__}` a `{method}` that takes them",
        )
    if op is arithmetic.MUL and any(isinstance(side, Tuple) for side in (a, b)):
        raise CompileError(
            "a tuple or a list can be repeated only a constant number of times",
            help="use `thread.local(shape, dtype)` with the most that it may need, or pass the count as a `Const[int]`",
        )
    if op is arithmetic.MOD and isinstance(host_object(a), str):
        raise CompileError("a kernel cannot format a string with `%`", help="write an f-string")
    if op is None:
        raise unsupported(ast.MatMult())
    return arithmetic.binary(cx, op, a, b)


def _on_sequences(op: arithmetic.Operator, a: Value, b: Value) -> Value | None:
    if op is arithmetic.ADD and isinstance(a, Tuple) and isinstance(b, Tuple) and a.plain_class is b.plain_class:
        _check_length(len(a.items) + len(b.items))
        return Tuple(a.items + b.items, a.plain_class)
    for sequence, times in ((a, known_integer(b)), (b, known_integer(a))) if op is arithmetic.MUL else ():
        if isinstance(sequence, Tuple) and times is not None:
            _check_length(len(sequence.items) * times)
            return Tuple(sequence.items * min(max(times, 0), MOST_ITEMS), sequence.plain_class)
    return None


def _on_types(op: arithmetic.Operator, a: Value, b: Value) -> Value | None:
    if op is not arithmetic.OR or not (isinstance(a, Constant) and isinstance(b, Constant)):
        return None
    first, second = a.object, b.object
    if isinstance(first, type | UnionType) and isinstance(second, type | UnionType | None):
        return Constant(first | second)
    return None


def unary(cx: Context, sign: Sign, value: Value) -> Value:
    def of_one(operand: Value) -> Value:
        if result := protocols.call_own(cx, operand, _UNARY_METHODS[sign]):
            return result
        if isinstance(operand, Record | Tuple):
            help = f"give its class a `{_UNARY_METHODS[sign]}`" if record_class(operand) else None
            raise CompileError(f"unary `{sign}` is not defined for {operand}", help=help)
        if sign == "~" and members.flag_class(operand):
            return members.invert_flag(cx, operand)
        return arithmetic.unary(cx, sign, operand)

    return dispatch(cx, value, of_one)
