"""The primitives that take all of a fragment's numbers at once. As kernel code they would be slow to compile."""

from collections.abc import Callable

from rutile.frontend.allocation import allocate
from rutile.frontend.casts import cast, machine
from rutile.frontend.context import Context
from rutile.frontend.values import Constant, Tuple, Value, View, host_object, number
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.types import Scalar, unsigned
from rutile.ir.values import TRUE, Const
from rutile.language.numbers import U32, NumberType
from rutile.language.tensor import primitives
from rutile.language.tensor.instructions import WORD_BYTES, element_type


def _pack(cx: Context, values: Value, dtype: Value) -> Value:
    builder, type = cx.builder, element_type(host_object(dtype))
    if (size := type.part.size) == WORD_BYTES:
        return Tuple(tuple(cast(builder, value, type) for value in values.parts))
    words: list[ir.Value] = []
    for at, value in enumerate(values.parts):
        bits = builder.convert(builder.bitcast(machine(builder, value, type), unsigned(size)), Scalar.U32)
        if shift := at * type.part.bits % 32:
            bits = builder.binary("or", words.pop(), builder.binary("shl", bits, Const(Scalar.U32, shift)))
        words.append(bits)
    return Tuple(tuple(number(U32, word) for word in words))


def _unpack(cx: Context, words: Value, dtype: Value) -> Value:
    builder, type = cx.builder, element_type(host_object(dtype))
    if type.part.size == WORD_BYTES:
        return words
    shifts = [Const(Scalar.U32, shift) for shift in range(0, 32, type.part.bits)]
    moved = (builder.binary("shr", machine(builder, word, U32), shift) for word in words.parts for shift in shifts)
    narrow = (builder.bitcast(builder.convert(bits, unsigned(type.part.size)), type.part) for bits in moved)
    return Tuple(tuple(number(type, bits) for bits in narrow))


def _to_local(cx: Context, values: Value, dtype: Value) -> Value:
    builder, array = cx.builder, allocate(cx, Constant("local"), Constant(len(values.parts)), dtype)
    assert isinstance(array, View)
    for at, value in enumerate(values.parts):
        stored = machine(builder, value, element_type(host_object(dtype)))
        builder.append(ops.Store(operands=[array.base.machine, TRUE, Const(Scalar.I64, at), stored], span=builder.span))
    return array


def _from_local(cx: Context, array: Value) -> Value:
    assert isinstance(array, View)
    assert isinstance(array.dtype, NumberType)
    indices = (Const(Scalar.I64, at) for at in range(host_object(array.shape[0])))
    loads = (ops.Load(operands=[array.base.machine, TRUE, index], span=cx.builder.span) for index in indices)
    return Tuple(tuple(number(array.dtype, cx.builder.define(load, array.dtype.part)) for load in loads))


FRAGMENTS: dict[object, Callable[..., Value]] = {
    primitives.pack: _pack,
    primitives.unpack: _unpack,
    primitives.to_local: _to_local,
    primitives.from_local: _from_local,
}
