"""Finds the one form that a value takes where paths meet.

`unify` gives a *template*: a value whose leaves are those that all paths share, and a blank wherever they differ. Each
path then supplies `operands` for the blanks, and `fill` puts the op's results in their place.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rutile.frontend.casts import machine_parts
from rutile.frontend.host import fingerprint
from rutile.frontend.values import (
    ABSENT,
    TRUE,
    Constant,
    Generator,
    IfSet,
    Number,
    Reference,
    Unusable,
    Value,
    View,
)
from rutile.ir import fold
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.ir.types import Scalar, Type
from rutile.language import numbers
from rutile.language.numbers import NumberType


class BlankNumber(Number):
    """Its `machine` is empty."""


class BlankReference(Reference):
    """Its `machine` only gives the type."""


class Mismatch(Exception):
    """Two paths give values that no one type holds."""

    def __init__(self, first: Value, second: Value) -> None:
        self.reason = f"is {first} on one path and {second} on another"
        if str(first) == str(second):
            self.reason = f"is not the same {first} on every path"
        if isinstance(first, Generator) and isinstance(second, Generator):
            self.reason = "is not the same generator on every path"
            self.help = "consume each generator in the branch that makes it"
        elif first.number_type and second.number_type:
            self.help = "no integer type holds every value of both: convert one, as in `i64(x)` or `u64(x)`"
        elif isinstance(first, View) and isinstance(second, View):
            self.help = "arrays can be swapped only if their type, rank and memory agree: index them in each branch"
        else:
            self.help = "a value has one type where branches meet"


def unify(values: Sequence[Value], floor: int) -> Value:
    """`floor` is a serial from just before the op: IR values made since are out of scope after it, even if shared."""
    first = values[0]
    if unusable := next((value for value in values if isinstance(value, Unusable)), None):
        return unusable
    if ABSENT in values:
        present = [_as_if_set(value).parts[0] for value in values if value is not ABSENT]
        return IfSet(unify(present, floor), BlankNumber(numbers.PY_BOOL, ())) if present else ABSENT
    if any(isinstance(value, IfSet) for value in values):
        values = [_as_if_set(value) for value in values]
        first = values[0]
    if isinstance(first, Constant | Number | Reference):
        if all(same(first, value) for value in values[1:]) and _is_outside(first, floor):
            return first
        if all(value.number_type for value in values):
            return _blank_number(values)
        if isinstance(first, Reference):
            return BlankReference(ir.Const(first.type, 0))
        raise Mismatch(first, next(value for value in values if _differs_in_kind(first, value)))
    for value in values:
        if type(value) is not type(first) or value.structure != first.structure:
            raise Mismatch(first, value)
    return first.with_parts([unify(parts, floor) for parts in zip(*(value.parts for value in values), strict=True)])


def _as_if_set(value: Value) -> Value:
    return value if isinstance(value, IfSet) else IfSet(value, TRUE)


def _differs_in_kind(first: Value, value: Value) -> bool:
    return not value.number_type if first.number_type else not same(first, value)


def _is_outside(leaf: Value, floor: int) -> bool:
    if isinstance(leaf, Number):
        return all(part.serial < floor for part in leaf.machine)
    return not isinstance(leaf, Reference) or leaf.machine.serial < floor


def _blank_number(values: Sequence[Value]) -> BlankNumber:
    types: list[NumberType] = []
    constants: list[Any] = []
    for value in values:
        assert value.number_type
        if isinstance(value, Number) and value.between:
            constants += value.between
        elif isinstance(value, Constant) and value.number_type in (numbers.PY_INT, numbers.PY_FLOAT):
            constants.append(value.number_type.python_class(value.object))
        else:
            types.append(value.number_type)
    joined = numbers.join(types, constants)
    if joined is None:
        culprit = next((value for value in values if value.number_type is numbers.U64), values[0])
        others = (value for value in values if value.number_type is not culprit.number_type)
        raise Mismatch(culprit, next(others, values[-1]))
    return BlankNumber(joined, (), (min(constants), max(constants)) if joined is numbers.PY_INT and not types else None)


def same(a: Value, b: Value) -> bool:
    """Whether two values, or two templates, are interchangeable."""
    if a is b:
        return True
    if isinstance(a, Constant) and isinstance(b, Constant):
        return a.object is b.object or fingerprint(a.object) == fingerprint(b.object)
    if type(a) is not type(b):
        return False
    if isinstance(a, Number) and isinstance(b, Number):
        return (a.type, a.machine, a.between) == (b.type, b.machine, b.between)
    if isinstance(a, Reference) and isinstance(b, Reference):
        return a.machine is b.machine or isinstance(a, BlankReference)
    return a.structure == b.structure and all(map(same, a.parts, b.parts))


def widen(value: Value, template: Value) -> Value:
    """The value's own template, with blanks at least where an earlier template of the same variable had them."""
    if isinstance(template, BlankNumber) and value.number_type:
        return _blank_number([value, template])
    if isinstance(template, BlankReference):
        return template
    if value.parts and type(value) is type(template) and value.structure == template.structure:
        return value.with_parts(list(map(widen, value.parts, template.parts)))
    return value


def operands(builder: Builder, template: Value, value: Value) -> list[ir.Value]:
    """What one path supplies for the template's blanks."""
    if value is ABSENT:
        blanks: list[ir.Value] = []
        fill(template, defining(blanks))
        return [zero(blank.type) for blank in blanks]
    if isinstance(template, BlankNumber):
        return machine_parts(builder, value, template.type)
    if isinstance(template, BlankReference):
        assert isinstance(value, Reference)
        return [value.machine]
    parts = (_as_if_set(value) if isinstance(template, IfSet) else value).parts
    return [operand for pair in zip(template.parts, parts, strict=False) for operand in operands(builder, *pair)]


def fill(template: Value, supply: Callable[[Type], ir.Value]) -> Value:
    """The template with an IR value from `supply` in each blank, in the order of `operands`."""
    if isinstance(template, BlankNumber):
        parts = tuple(supply(template.type.part) for _ in range(template.type.part_count))
        return Number(template.type, parts, template.between)
    if isinstance(template, BlankReference):
        return Reference(supply(template.type))
    return template.with_parts([fill(part, supply) for part in template.parts]) if template.parts else template


def zero(type: Type) -> ir.Const:
    """What a path supplies for a value that it has not set."""
    return ir.Const(type, fold.convert(type, 0) if isinstance(type, Scalar) else 0)


def defining(values: list[ir.Value]) -> Callable[[Type], ir.Value]:
    """A supply of new IR values, each appended to `values`."""

    def supply(type: Type) -> ir.Value:
        values.append(ir.Value(type))
        return values[-1]

    return supply


def select(builder: Builder, index: ir.Value, choices: Sequence[Value]) -> Value:
    """`choices[index]`, or the first choice if there is no such index."""
    template = unify(choices, ir.next_serial())
    chosen = operands(builder, template, choices[0])
    for position, choice in enumerate(choices[1:], 1):
        is_it = builder.compare("eq", index, ir.Const(index.type, position))
        chosen = [
            builder.select(is_it, *pair) for pair in zip(operands(builder, template, choice), chosen, strict=True)
        ]
    supplied = iter(chosen)
    return fill(template, lambda _: next(supplied))


def invalidate_unless(builder: Builder, value: Value, condition: Value) -> Value:
    """The value, with every view in it touching no memory unless the condition holds."""
    if isinstance(value, View):
        both = [machine_parts(builder, flag, numbers.PY_BOOL)[0] for flag in (value.valid, condition)]
        return replace(value, valid=Number(numbers.PY_BOOL, (builder.binary("and", *both),)))
    return value.with_parts([invalidate_unless(builder, part, condition) for part in value.parts])
