"""Python's operators, with the language's departures. NumPy does the arithmetic, on operands converted to one type."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rutile.devices.sanitizer import protocols
from rutile.devices.sanitizer.conversions import (
    LEAST,
    MOST,
    is_strong,
    not_a_number,
    operand_conversion,
    type_of_class,
    wrap,
)
from rutile.devices.sanitizer.views import View
from rutile.language import numbers, records
from rutile.language.numbers import BOOL, F64, PY_BOOL, PY_COMPLEX, PY_FLOAT, PY_INT, Kind, NumberType

Binary = Callable[[Any, Any], Any]

_ON_BITS = operator.and_, operator.or_, operator.xor
_WHOLE_DIVISIONS = operator.floordiv, operator.mod


def _operand_types(first: type, second: type) -> tuple[NumberType, NumberType] | None:
    left, right = type_of_class(first), type_of_class(second)
    if not (left and right):
        return None
    if not (left.weak and right.weak):
        left = numbers.I64 if left.weak and is_strong(first, left) else left
        right = numbers.I64 if right.weak and is_strong(second, right) else right
    # np.float64 is a subclass of `float`, so the operators of Python's `complex` take it for one.
    return left, PY_FLOAT if left is PY_COMPLEX and right is F64 else right


def _on_others(op: Binary) -> Binary:
    def apply(a: Any, b: Any) -> Any:
        for operand in (a, b):
            if type(operand) is View and not (records.is_record(a) or records.is_record(b)):
                raise not_a_number(operand)
        return protocols.binary(op, a, b)

    return apply


def _converted(op: Binary, left: NumberType, right: NumberType, type: NumberType) -> Binary:
    if left is type and right is type:
        return op
    first, second = operand_conversion(left, type), operand_conversion(right, type)
    if left is type:
        return lambda a, b: op(a, second(b))
    return (lambda a, b: op(first(a), b)) if right is type else lambda a, b: op(first(a), second(b))


def _arithmetic(op: Binary, left: NumberType, right: NumberType) -> Binary:
    type = numbers.promote(left, right)
    if type is PY_BOOL and op in _ON_BITS:
        return op
    if type in (PY_BOOL, PY_INT):
        on_ints = _ON_INTS.get(op, op)
        return on_ints if op is operator.truediv else lambda a, b: wrap(on_ints(a, b))
    if type.kind <= Kind.INTEGER and op is operator.truediv:
        type = F64
    elif type is BOOL and op not in (*_ON_BITS, operator.add, operator.sub, operator.mul):
        type = numbers.I8
    return _converted(_in_type(op, type), left, right, type)


def _in_type(op: Binary, type: NumberType) -> Binary:
    cls = type.python_class
    if type.kind is Kind.INTEGER and op in _WHOLE_DIVISIONS:
        return lambda a, b: op(a, b) if b else op(1, 0)
    if type.kind is Kind.INTEGER and op is operator.pow:
        return lambda a, b: cls(type.part.wrap(_power(int(a), int(b))))
    if type.part.is_narrow:
        return lambda a, b: cls(op(np.float32(a), np.float32(b)))
    if type is PY_FLOAT and op in (operator.truediv, operator.pow, *_WHOLE_DIVISIONS):
        return lambda a, b: float(op(np.float64(a), np.float64(b)))
    if type is PY_COMPLEX:
        return lambda a, b: _on_complex(op, a, b)
    return op


def _on_complex(op: Binary, a: complex, b: complex) -> Any:
    try:
        return op(a, b)
    except (ZeroDivisionError, OverflowError):
        return complex(op(np.complex128(a), np.complex128(b)))


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError(f"an integer cannot be raised to the negative power {exponent}")
    return pow(base, exponent, 2**64)


def _count(count: int) -> int:
    if count < 0:
        raise ValueError(f"negative shift count {count}")
    return count


_ON_INTS: dict[object, Binary] = {
    operator.pow: _power,
    operator.lshift: lambda a, b: a << min(_count(b), 64),
    operator.rshift: lambda a, b: a >> _count(b),
}


def _comparison(op: Binary, left: NumberType, right: NumberType) -> Binary:
    if left.weak and right.weak:
        return op
    if max(left.kind, right.kind) <= Kind.INTEGER:
        return lambda a, b: np.True_ if op(int(a), int(b)) else np.False_
    return _converted(op, left, right, numbers.promote(left, right))


class _Ways(dict[tuple[type, type], Binary]):
    """How to apply one operator to each pair of classes."""

    def __init__(self, op: Binary, choose: Callable[[Binary, NumberType, NumberType], Binary]) -> None:
        self._op, self._choose = op, choose

    def __missing__(self, classes: tuple[type, type]) -> Binary:
        types = _operand_types(*classes)
        if not types or protocols.overrides(self._op, *classes):
            return _on_others(self._op)
        return self.setdefault(classes, self._choose(self._op, *types))


def _binary(op: Binary) -> Binary:
    ways, on_ints = _Ways(op, _arithmetic), _ON_INTS.get(op, op)

    def apply(a: Any, b: Any) -> Any:
        if type(a) is int and type(b) is int:
            result = on_ints(a, b)
            return result if LEAST <= result <= MOST or op is operator.truediv else wrap(result)
        return ways[type(a), type(b)](a, b)

    return apply


def _comparing(op: Binary) -> Binary:
    ways = _Ways(op, _comparison)

    def apply(a: Any, b: Any) -> Any:
        return op(a, b) if type(a) is int and type(b) is int else ways[type(a), type(b)](a, b)

    return apply


def _unary(op: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(value: Any) -> Any:
        if isinstance(value, int):
            # One that is wider already is a constant, and stays exact.
            return wrap(op(int(value))) if LEAST <= value <= MOST else op(value)
        if type(value) is View:
            raise not_a_number(value)
        if type(value) is complex and op is operator.abs:
            return math.hypot(value.real, value.imag)
        return op(value)

    return apply


BINARY = {
    name: _binary(getattr(operator, name))
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and_", "or_", "xor")
} | {"matmul": _on_others(operator.matmul)}
COMPARISONS = {name: _comparing(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
UNARY = {name: _unary(getattr(operator, name)) for name in ("neg", "pos", "invert", "abs")}

_LARGEST_EXACT_COUNT = 1000


def _exact(name: str) -> Binary:
    op, wrapping = getattr(operator, name), BINARY[name]

    def apply(a: Any, b: Any) -> Any:
        if not (isinstance(a, int) and isinstance(b, int)):
            return wrapping(a, b)
        if name == "pow" and b < 0:
            return wrapping(float(a), b)
        return wrapping(a, b) if name in ("pow", "lshift") and b > _LARGEST_EXACT_COUNT else op(a, b)

    return apply


EXACT = {name: _exact(name) for name in BINARY}
"""For operands that are both constants."""


def power_by_constant(base: Any, exponent: Any) -> Any:
    is_float = isinstance(base, int) and isinstance(exponent, int) and exponent < 0
    return BINARY["pow"](float(base) if is_float else base, exponent)


class Compared:
    """An operand of a chain such as `a < b < c`, which is left to Python so that each is evaluated once at most."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


def _forward(compare: Binary) -> Binary:
    return lambda a, b: compare(a.value, b.value)


for _name, _compare in COMPARISONS.items():
    setattr(Compared, f"__{_name}__", _forward(_compare))
