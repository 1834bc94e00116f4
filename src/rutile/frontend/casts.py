"""Turns front-end values into numbers of a given type, and into IR values."""

from dataclasses import replace
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.frontend.values import (
    Constant,
    Member,
    Number,
    Union,
    Value,
    View,
    choices_of,
    enum_class,
    host_object,
    is_none,
    number,
)
from rutile.ir import fold
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.language import enums, numbers
from rutile.language.coordinates import Coordinates
from rutile.language.declare import is_library
from rutile.language.numbers import Kind, NumberType


def type_of(value: Value) -> NumberType:
    if value.number_type:
        return value.number_type
    if isinstance(value, View):
        help = "a thread works on one element at a time: give an index for each axis"
        raise value.wrong_rank(f"expected a number, found a {len(value.axes)}-D array", help)
    labels = value.origins if isinstance(value, Union) else ()
    raise CompileError(f"expected a number, found {value}", help=_unfinished(value), labels=labels)


def _unfinished(value: Value) -> str | None:
    """Help for what is a step away from a number, such as `thread.idx`."""
    if value.advice:
        return value.advice
    if isinstance(value, Union):
        return narrowing_help(value)
    if enum_class(value):
        return "take its `.value`, or make its class an `IntEnum`"
    target = host_object(value)
    return "add `.x`, `.y` or `.z`" if isinstance(target, Coordinates) else "add `()`" if is_library(target) else None


def narrowing_help(union: Value) -> str:
    if any(is_none(choice) for _, choice in choices_of(union)):
        return "rule out `None` first, with `if x is not None:` or `assert x is not None`"
    return "tell which it is first, with `isinstance` or `match`, or give it one type on every path"


def known_integer(value: Value) -> int | None:
    """The value of a constant integer or bool."""
    if isinstance(value, Constant) and value.number_type and value.number_type.kind <= Kind.INTEGER:
        literal: Any = value.object
        return int(literal)
    return None


def machine_parts(builder: Builder, value: Value, type: NumberType) -> list[ir.Value]:
    """The IR values of `type(value)`."""
    source = type_of(value)
    if source.kind is Kind.COMPLEX and type.kind in (Kind.INTEGER, Kind.FLOAT):
        raise CompileError(f"cannot convert {value} to `{type}`", help="take its `.real`, its `.imag` or its `abs()`")
    parts: list[ir.Value]
    if isinstance(value, Member):
        return machine_parts(builder, value.code, type)
    if isinstance(value, Number):
        parts = [builder.convert(part, type.part) for part in value.machine]
    else:
        parts = [ir.Const(type.part, fold.convert(type.part, literal)) for literal in _literals(value, source)]
    if len(parts) > type.part_count:
        return [builder.binary("or", *parts)]
    return parts if len(parts) == type.part_count else [*parts, ir.Const(type.part, 0.0)]


def _literals(value: Value, type: NumberType) -> list[ir.Literal]:
    assert isinstance(value, Constant)
    literal: Any = value.object
    if type.kind is Kind.COMPLEX:
        return [float(literal.real), float(literal.imag)]
    return [float(literal) if type.kind is Kind.FLOAT else int(literal)]


def machine(builder: Builder, value: Value, type: NumberType) -> ir.Value:
    """The IR value of `type(value)`, for a type that is not complex."""
    (part,) = machine_parts(builder, value, type)
    return part


def cast(builder: Builder, value: Value, type: NumberType) -> Value:
    """`type(value)`."""
    if type is numbers.PY_INT and (integer := known_integer(value)) is not None:
        return Constant(integer)
    if isinstance(value, Member) and value.number_type:
        value = value.code
    if isinstance(value, Number) and value.merged:  # after a conversion its class is certain
        value = replace(value, merged=())
    return value if value.number_type is type else number(type, *machine_parts(builder, value, type))


def code_of(member: Value) -> Value:
    """The `int` that stands for a member of an enum at run time."""
    if isinstance(member, Member):
        return member.code
    code = enums.code_of(host_object(member))
    if code is None:
        raise CompileError(f"the values of {member}'s class must fit in an `int`, which is 64 bits")
    return Constant(code)


def as_int(builder: Builder, value: Value, role: str) -> Value:
    """An integer of any type as an `int`. `role` names what it is for, as in "an index"."""
    type = value.number_type
    if type and (type.kind is Kind.INTEGER or type is numbers.PY_BOOL):
        return cast(builder, value, numbers.PY_INT)
    help = _unfinished(value)
    if type:
        help = "convert it with `int(...)`"
        if type.kind is Kind.FLOAT:
            help = f"`/` always gives a float: divide with `//`, or {help}"
    raise CompileError(f"{role} must be an integer, but this is {value}", help=help)
