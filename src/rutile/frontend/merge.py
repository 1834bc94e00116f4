"""Finds the one form that a value takes where paths meet.

`unify` gives a *template*: a value whose leaves are those that all paths share, and a blank wherever they differ. Each
path then supplies `operands` for the blanks, and `fill` puts the op's results in their place.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from rutile.frontend.casts import code_of, machine_parts
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.host import HostRecord
from rutile.frontend.values import (
    ABSENT,
    TRUE,
    Constant,
    Generator,
    IfSet,
    Member,
    Number,
    Reference,
    Slice,
    Tuple,
    Union,
    Unusable,
    Value,
    View,
    choices_of,
    enum_class,
    record_class,
)
from rutile.ir import fold
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.ir.types import Scalar, Type
from rutile.language import numbers
from rutile.language.numbers import NumberType

_TAG = numbers.OF_SCALAR[Scalar.I32]


class BlankNumber(Number):
    """Its `machine` is empty."""


class BlankReference(Reference):
    """Its `machine` only gives the type."""


class Mismatch(Exception):
    """Two paths give values that no one form holds."""

    def __init__(self, first: Value, second: Value) -> None:
        self.reason = f"is {first} on one path and {second} on another"
        if isinstance(first, Generator) and isinstance(second, Generator):
            self.reason = "is not the same generator on every path"
            self.help = "consume each generator in the branch that makes it"
        elif first.number_type and second.number_type:
            self.help = "no integer type holds every value of both: convert one, as in `i64(x)` or `u64(x)`"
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
    if all(same(first, value) for value in values[1:]) and all(_is_outside(part, floor) for part in first.walk()):
        return first
    if (cls := enum_class(first)) and all(enum_class(value) is cls for value in values):
        return Member(cls, _blank_number([code_of(value) for value in values]))
    if all(value.number_type for value in values):
        return _blank_number(values)
    if isinstance(first, Reference):
        return BlankReference(ir.Const(first.type, 0))
    kind = first.kind
    if isinstance(first, Union) or any(value.kind != kind for value in values[1:]):
        return _blank_union(values, floor)
    return first.with_parts([unify(parts, floor) for parts in zip(*(value.parts for value in values), strict=True)])


def _as_if_set(value: Value) -> Value:
    return value if isinstance(value, IfSet) else IfSet(value, TRUE)


def _blank_union(values: Sequence[Value], floor: int) -> Value:
    by_kind: dict[Hashable, list[Value]] = {}
    for value in values:
        for _, choice in choices_of(value):
            by_kind.setdefault(choice.kind, []).append(choice)
    examples = [choices[0] for choices in by_kind.values()]
    # A generator has no state at run time. A tuple that grows in a loop would make a new choice with every pass.
    odd = [choice for choice in examples if isinstance(choice, Generator | Slice)]
    lengths = [choice for choice in examples if isinstance(choice, Tuple) and not record_class(choice)]
    if culprit := next(iter(odd), None):
        raise Mismatch(culprit, next(choice for choice in examples if choice is not culprit))
    if len(lengths) > 1:
        raise Mismatch(*lengths[:2])
    templates = (valid_only_if_supplied(unify(choices, floor)) for choices in by_kind.values())
    return Union(BlankNumber(_TAG, ()), tuple(templates))


def valid_only_if_supplied(template: Value) -> Value:
    """A thread that goes on after a failed `assert` may use a choice that it does not hold, whose blanks are all 0."""
    if isinstance(template, View):
        return replace(template, valid=BlankNumber(numbers.PY_BOOL, ()))
    if not any(isinstance(part, View) for part in template.walk()):
        return template
    return template.with_parts([valid_only_if_supplied(part) for part in template.parts])


def _is_outside(leaf: Value, floor: int) -> bool:
    if isinstance(leaf, Number):
        return all(part.serial < floor for part in leaf.machine)
    return not isinstance(leaf, Reference) or leaf.machine.serial < floor


def _blank_number(values: Sequence[Value]) -> BlankNumber:
    types: list[NumberType] = []
    constants: list[Any] = []
    for value in (value.code if isinstance(value, Member) else value for value in values):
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
    between = (min(constants), max(constants)) if joined is numbers.PY_INT and not types else None
    return BlankNumber(joined, (), between, tuple(dict.fromkeys(_classes_lost(values, joined))))


def _classes_lost(values: Sequence[Value], joined: NumberType) -> Iterator[type]:
    for value in values:
        if isinstance(value, Number):
            yield from value.merged
        if cls := enum_class(value):
            yield cls
        elif value.number_type and value.number_type.kind is not joined.kind:
            yield value.number_type.python_class


def same(a: Value, b: Value) -> bool:
    """Whether two values, or two templates, are interchangeable."""
    if a is b:
        return True
    if isinstance(a, Constant) and isinstance(b, Constant):
        return a.object is b.object or fingerprint(a.object) == fingerprint(b.object)
    if type(a) is not type(b) or isinstance(a, HostRecord):
        return False
    if isinstance(a, Number) and isinstance(b, Number):
        return (a.type, a.machine, a.between) == (b.type, b.machine, b.between)
    if isinstance(a, Reference) and isinstance(b, Reference):
        return a.machine is b.machine or isinstance(a, BlankReference)
    return a.structure == b.structure and all(map(same, a.parts, b.parts))


def widen(value: Value, template: Value) -> Value:
    """The value's own template, with blanks at least where an earlier template of the same variable had them."""
    if isinstance(template, BlankNumber) and value.number_type and not enum_class(value):
        return _blank_number([value, template])
    if isinstance(template, BlankReference):
        return template
    if type(value) is type(template) and value.parts and value.structure == template.structure:
        return value.with_parts(list(map(widen, value.parts, template.parts)))
    return value


def operands(builder: Builder, template: Value, value: Value) -> list[ir.Value]:
    """What one path supplies for the template's blanks."""
    if value is ABSENT or not any(map(_is_blank, template.walk())):
        blanks: list[ir.Value] = []
        fill(template, defining(blanks))
        return [zero(blank.type) for blank in blanks]
    if isinstance(template, BlankNumber):
        return machine_parts(builder, value, template.type)
    if isinstance(template, BlankReference):
        assert isinstance(value, Reference)
        return [value.machine]
    if isinstance(template, Member):
        return operands(builder, template.code, code_of(value))
    if isinstance(template, Union) and _is_blank(template.tag):
        return _union_operands(builder, template, value)
    parts = (_as_if_set(value) if isinstance(template, IfSet) else value).parts
    return [operand for pair in zip(template.parts, parts, strict=False) for operand in operands(builder, *pair)]


def _is_blank(leaf: Value) -> bool:
    return isinstance(leaf, BlankNumber | BlankReference)


def _union_operands(builder: Builder, template: Union, value: Value) -> list[ir.Value]:
    positions = {choice.kind: position for position, choice in choices_of(template)}
    moves = {old: positions[choice.kind] for old, choice in choices_of(value)}
    (_, first), *others = moves.items()
    tag: ir.Value = ir.Const(_TAG.part, first)
    if isinstance(value, Union) and all(old == new for old, new in moves.items()):
        tag = value.tag.machine[0]
    elif isinstance(value, Union):
        for old, new in others:
            is_it = builder.compare("eq", value.tag.machine[0], ir.Const(_TAG.part, old))
            tag = builder.select(is_it, ir.Const(_TAG.part, new), tag)
    held = {moves[old]: choice for old, choice in choices_of(value)}
    parts = (operands(builder, choice, held.get(position, ABSENT)) for position, choice in choices_of(template))
    return [tag, *itertools.chain.from_iterable(parts)]


def fill(template: Value, supply: Callable[[Type], ir.Value]) -> Value:
    """The template with an IR value from `supply` in each blank, in the order of `operands`."""
    if isinstance(template, BlankNumber):
        parts = tuple(supply(template.type.part) for _ in range(template.type.part_count))
        return Number(template.type, parts, template.between, template.merged)
    if isinstance(template, BlankReference):
        return Reference(supply(template.type))
    if not any(map(_is_blank, template.walk())):
        return template
    return template.with_parts([fill(part, supply) for part in template.parts])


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
    if not any(isinstance(part, View) for part in value.walk()):
        return value
    return value.with_parts([invalidate_unless(builder, part, condition) for part in value.parts])
