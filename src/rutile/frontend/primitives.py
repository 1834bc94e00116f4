"""Turns the functions that `language` declares as primitives into IR."""

from collections.abc import Callable
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.frontend import protocols
from rutile.frontend.allocation import allocate
from rutile.frontend.atomics import ATOMICS
from rutile.frontend.casts import known_integer, machine, machine_parts, type_of
from rutile.frontend.comparisons import truth
from rutile.frontend.context import Context
from rutile.frontend.fragments import FRAGMENTS
from rutile.frontend.hardware import HARDWARE
from rutile.frontend.inline_ptx import inline_ptx
from rutile.frontend.numerics import NUMERICS
from rutile.frontend.printing import print_values
from rutile.frontend.tiles import TILES
from rutile.frontend.values import (
    ABSENT,
    NONE,
    Constant,
    Member,
    Number,
    Record,
    Tuple,
    Union,
    Value,
    enum_class,
    number,
    record,
    record_class,
)
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.types import Scalar, unsigned
from rutile.language import numbers, primitives, records, signatures
from rutile.language.numbers import F32, PY_BOOL, PY_FLOAT, PY_INT, U32, Kind


def _literal(value: Value) -> Any:
    """An argument that the language's own code always passes as a constant."""
    assert isinstance(value, Constant)
    return value.object


def _coordinate(cx: Context, register: Value, axis: Value) -> Value:
    op = ops.Coordinate(register=_literal(register), axis=_literal(axis), span=cx.builder.span)
    return number(PY_INT, cx.builder.define(op, Scalar.I64))


def _barrier(cx: Context, group: Value) -> Value:
    cx.builder.append(ops.Barrier(group=_literal(group), span=cx.builder.span))
    return NONE


def _exchange(cx: Context, word: Value, lane: Value) -> Value:
    operands = [machine(cx.builder, operand, U32) for operand in (word, lane)]
    return number(U32, cx.builder.define(ops.Exchange(operands=operands, span=cx.builder.span), Scalar.U32))


def _gathered(cx: Context, kind: Value, group: Value, result: Value, offered: Value, position: Value) -> Value:
    if _literal(kind) == "combined":
        return _combined(cx, group, result, offered)
    if _literal(kind) == "prefix" and protocols.own_method(cx, result, "__add__"):
        return result
    if isinstance(result, Tuple | Record):
        pairs = zip(result.parts, offered.parts, strict=True)
        return result.with_parts([_gathered(cx, kind, group, *pair, position) for pair in pairs])
    type = result.number_type
    if not isinstance(result, Number) or not type or type.kind is not Kind.INTEGER:
        return result
    operands = [*result.machine, machine(cx.builder, offered, type), machine(cx.builder, position, PY_INT)]
    op = ops.Gathered(kind=_literal(kind), group=_literal(group), operands=operands, span=cx.builder.span)
    return number(type, cx.builder.define(op, type.part))


def _combined(cx: Context, group: Value, result: Value, offered: Value) -> Value:
    builder, type = cx.builder, result.number_type
    if not isinstance(result, Number) or not type or type.kind not in (Kind.INTEGER, Kind.FLOAT):
        return result
    word = unsigned(type.part.size) if type.part.is_float else type.part
    operands = [builder.bitcast(machine(builder, value, type), word) for value in (result, offered)]
    op = ops.Gathered(
        kind="combined", group=_literal(group), operands=[*operands, ir.Const(Scalar.I64, 0)], span=builder.span
    )
    return number(type, builder.bitcast(builder.define(op, word), type.part))


def _map_words(cx: Context, function: Value, value: Value) -> Value:
    if isinstance(value, Tuple | Record | Member | Union):
        return value.with_parts([_map_words(cx, function, part) for part in value.parts])
    if value is ABSENT or (isinstance(value, Constant) and (enum_class(value) or not value.number_type)):
        return value  # every thread has the same
    if not value.number_type:
        raise CompileError(f"{value} cannot pass between threads", help="pass numbers, such as an index")
    builder, type = cx.builder, type_of(value)

    def map_word(bits: ir.Value) -> ir.Value:
        word = cx.call(function, number(U32, builder.convert(bits, Scalar.U32)))
        return builder.convert(machine(builder, word, U32), bits.scalar_type)

    def map_part(part: ir.Value) -> ir.Value:
        if type.kind is Kind.BOOL:
            return map_word(part)
        bits = builder.bitcast(part, unsigned(type.part.size))
        mapped = map_word(bits)
        if type.part.size == 8:
            half = ir.Const(Scalar.U64, 32)
            mapped = builder.binary(
                "or", mapped, builder.binary("shl", map_word(builder.binary("shr", bits, half)), half)
            )
        return builder.bitcast(mapped, type.part)

    return number(type, *map(map_part, machine_parts(builder, value, type)))


def c_math(cx: Context, name: Value, *arguments: Value) -> Value:
    types = [type_of(argument) for argument in arguments]
    if any(type.kind is Kind.COMPLEX for type in types):
        raise CompileError("`math` does not take complex numbers", help="take the `.real`, the `.imag` or the `abs()`")
    result = F32 if signatures.is_single(*types) else PY_FLOAT
    wanted = [result, numbers.OF_SCALAR[Scalar.I32]] if _literal(name) == "ldexp" else [result] * len(arguments)
    operands = [machine(cx.builder, *pair) for pair in zip(arguments, wanted, strict=True)]
    return number(result, cx.builder.math(_literal(name), *operands))


def _check(cx: Context, condition: Value, kind: Value, message: Value, *values: Value) -> Value:
    shown = [machine(cx.builder, value, type_of(value)) for value in values]
    failure = ops.Failure(_literal(kind), _literal(message))
    cx.builder.check(machine(cx.builder, truth(cx, condition), PY_BOOL), failure, shown)
    return NONE


def _require(cx: Context, condition: Value, message: Value) -> Value:
    if not known_integer(truth(cx, condition)):
        raise CompileError(_literal(message))
    return NONE


PRIMITIVES: dict[object, Callable[..., Value]] = {
    primitives.coordinate: _coordinate,
    primitives.block_extent: lambda cx, axis: Constant(cx.block[_literal(axis)]),
    primitives.cluster_extent: lambda cx, axis: Constant(cx.cluster[_literal(axis)]),
    primitives.allocate: allocate,
    primitives.barrier: _barrier,
    primitives.exchange: _exchange,
    primitives.gathered: _gathered,
    primitives.map_words: _map_words,
    primitives.c_math: c_math,
    primitives.check: _check,
    primitives.require: _require,
    primitives.is_constant: lambda cx, value: Constant(isinstance(value, Constant)),
    records.is_record: lambda cx, value: Constant(bool(record_class(value))),
    records.fields_of: lambda cx, value: Tuple(tuple(value.parts)),
    records.assemble: lambda cx, cls, fields: record(_literal(cls), fields.parts),
    primitives.ptx: inline_ptx,
    print: print_values,
    **ATOMICS,
    **FRAGMENTS,
    **HARDWARE,
    **NUMERICS,
    **TILES,
}
