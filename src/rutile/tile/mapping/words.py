"""Numbers as the bits that shuffles, scratch memory and registers hold."""

import itertools
from collections.abc import Iterator, Sequence

from rutile.ir.builder import Builder
from rutile.ir.types import Scalar, unsigned
from rutile.ir.values import Const, Value

_WORD = Scalar.U32


def bits_of(builder: Builder, value: Value) -> Value:
    type = value.scalar_type
    return (builder.convert if type is Scalar.BOOL else builder.bitcast)(value, unsigned(type.size))


def from_bits(builder: Builder, bits: Value, type: Scalar) -> Value:
    return (builder.convert if type is Scalar.BOOL else builder.bitcast)(bits, type)


def halves(builder: Builder, value: Value) -> tuple[Value, Value]:
    """The low bits and the high ones."""
    bits, half = bits_of(builder, value), unsigned(value.scalar_type.size // 2)
    return builder.convert(bits, half), builder.convert(builder.binary("shr", bits, Const(bits.type, half.bits)), half)


def whole(builder: Builder, low: Value, high: Value, type: Scalar) -> Value:
    bits = unsigned(type.size)
    upper = builder.binary("shl", builder.convert(high, bits), Const(bits, low.scalar_type.bits))
    return from_bits(builder, builder.binary("or", builder.convert(low, bits), upper), type)


def _words(types: Sequence[Scalar]) -> Iterator[list[Scalar]]:
    """Narrow numbers of one type that fill a word together, and each of the others alone."""
    for type, group in itertools.groupby(types):
        together = max(_WORD.size // type.size, 1) if type is not Scalar.BOOL else 1
        full, rest = divmod(len(list(group)), together)
        yield from [[type] * together] * full + [[type]] * rest


def packed(builder: Builder, values: Sequence[Value]) -> list[Value]:
    supply, words = iter(values), []
    for first, *others in _words([value.scalar_type for value in values]):
        word = builder.convert(bits_of(builder, next(supply)), _WORD) if others else next(supply)
        for shift in range(first.bits, first.bits * (len(others) + 1), first.bits):
            bits = builder.convert(bits_of(builder, next(supply)), _WORD)
            word = builder.binary("or", word, builder.binary("shl", bits, Const(_WORD, shift)))
        words.append(word)
    return words


def unpacked(builder: Builder, words: Sequence[Value], types: Sequence[Scalar]) -> list[Value]:
    values = []
    for word, group in zip(words, _words(types), strict=True):
        if len(group) == 1:
            values.append(word)
            continue
        for at, type in enumerate(group):
            moved = builder.binary("shr", word, Const(_WORD, at * type.bits))
            values.append(from_bits(builder, builder.convert(moved, unsigned(type.size)), type))
    return values
