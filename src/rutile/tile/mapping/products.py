"""Products of tiles: on tensor cores, or else by multiplying and adding from shared memory."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np

from rutile.frontend import values as front
from rutile.frontend.casts import machine, type_of
from rutile.ir import ops, tiles
from rutile.ir.types import Scalar
from rutile.ir.values import TRUE, Value
from rutile.language.numbers import OF_SCALAR, PY_INT
from rutile.language.tensor.tiles import element, shared
from rutile.language.tile import hardware
from rutile.tile.mapping import layouts
from rutile.tile.mapping.crew import Crew, Held, Place, Values, integer, tabulated
from rutile.tile.mapping.layouts import Groups
from rutile.tile.mapping.registers import Registers

_SKEW = 4  # elements after each line of the transposed operand, which spread its stores over the banks
_STEPS = 4

_Reader = Callable[[Value, Value], Value]
"""Gives an operand's element, by its index along the inner axis and along the other."""


def fragment(crew: Crew, values: Values, warps: int, run: int) -> front.Value:
    """A thread's elements in a layout of `Groups`, as the library's value."""
    type, (down, across), given = OF_SCALAR[values.flat[0].scalar_type], values.shape, [*values.flat]
    if type.part.is_narrow and type.part.size == 2:  # the library rounds two at a time, which is several times as fast
        conversions = (op for op in crew.builder.region.ops if isinstance(op, ops.Convert))
        singles = {op.results[0]: op.operands[0] for op in conversions if op.operands[0].type is Scalar.F32}
        given = [singles[value] for value in given] if singles.keys() >= set(given) else given
    numbers = front.Tuple(tuple(front.Number(OF_SCALAR[value.scalar_type], (value,)) for value in given))
    return crew.call(hardware.fragment, numbers, (down * 8 * warps, across * 4), type.python_class, warps, run)


def on_tensor_cores(registers: Registers, op: tiles.Product, staged: Mapping[int, front.Value]) -> None:
    """`staged` has the operands that are in a slot, by side."""
    crew, spreading = registers.crew, registers.spreading
    groups, layout, (a, _, total) = spreading.groups[op], spreading.of_product(op), op.operands
    left = staged.get(0) or fragment(
        crew, registers.get(a, spreading.of_left_operand(op)), groups.warps, 4 // a.scalar_type.size
    )
    right = staged.get(1) or _shared_right_operand(registers, op)
    start = fragment(crew, registers.get(total, layout), groups.warps, 2)
    words = crew.call(hardware.multiply, left, right, start, *place_of_group(crew, groups))
    sums = [machine(crew.builder, word, OF_SCALAR[total.scalar_type]) for word in words.parts]
    registers.set(op.results, layout, [np.array(sums, object).reshape(layout.held)])


def place_of_group(crew: Crew, groups: Groups) -> list[front.Value]:
    return [front.number(PY_INT, crew.digit(level)) for level in (groups.down, groups.across)]


def _shared_right_operand(registers: Registers, op: tiles.Product) -> front.Value:
    crew, type, shape = registers.crew, op.operands[1].scalar_type, (op.depth, op.shape[1])
    order = "C" if type.size > 1 else "F"
    tile, (layout, values) = crew.call(shared, shape, type.numpy, order), registers.held(op.operands[1], shape)
    cells = next(part.machine for part in tile.walk() if isinstance(part, front.Reference))
    crew.sync()
    rows, columns = ([crew.plus(crew.first(axis), at) for at in layouts.offsets(axis)] for axis in layout.axes)

    def store(place: Place) -> None:
        where = [rows[place[0]], columns[place[1]]][:: 1 if order == "C" else -1]
        crew.builder.append(ops.Store(operands=[cells, TRUE, integer(0), *where, values[place]], span=op.span))

    crew.where(crew.real(layout, crew.is_owner(layout)), store)
    crew.sync()
    return tile


def by_elements(registers: Registers, op: tiles.Product, staged: Mapping[int, front.Value]) -> None:
    """A turn takes several steps of the inner axis, so that a thread's reads along it can be wide too."""
    crew, builder, layout = registers.crew, registers.crew.builder, registers.spreading.of_product(op)
    sums, type, steps = registers.get(op.operands[2], layout), op.results[0].scalar_type, math.gcd(op.depth, _STEPS)
    readers = _in_scratch(registers, op, [side for side in (0, 1) if side not in staged])
    readers |= {side: functools.partial(_from_a_slot, crew, tile, side) for side, tile in staged.items()}
    places = [[crew.plus(crew.first(axis), offset) for offset in layouts.offsets(axis)] for axis in layout.axes]
    with crew.loop([integer(0), integer(op.depth // steps), integer(1)], [*sums.flat]) as loop:
        turn, *carried = loop.regions[0].parameters
        for k in [crew.plus(crew.times(turn, steps), step) for step in range(steps)]:
            lefts, rights = ([builder.convert(readers[side](k, at), type) for at in places[side]] for side in (0, 1))
            terms = (builder.binary("mul", left, right) for left in lefts for right in rights)
            carried = [builder.binary("add", *pair) for pair in zip(carried, terms, strict=True)]
        builder.append(ops.Continue(target=loop, operands=carried, span=op.span))
    registers.set(op.results, layout, [np.array(loop.results, object).reshape(layout.held)])


def _from_a_slot(crew: Crew, tile: front.Value, side: int, k: Value, at: Value) -> Value:
    indices = (front.number(PY_INT, index) for index in ((k, at) if side else (at, k)))
    number = crew.call(element, tile, *indices)
    return machine(crew.builder, number, type_of(number))


def _in_scratch(registers: Registers, op: tiles.Product, sides: list[int]) -> dict[int, _Reader]:
    """Operands lie there with the inner axis first, and their lines are long enough for padding."""
    if not sides:
        return {}
    crew, axes, type = registers.crew, registers.spreading.of_product(op).axes, op.results[0].scalar_type
    readers, end = dict[int, _Reader](), 0

    def read(start: int, line: int, k: Value, at: Value) -> Value:
        return crew.take(type, crew.plus(crew.plus(crew.times(k, line), at), start))

    crew.sync()
    for side in sides:
        line = layouts.cover(axes[side]) + _SKEW * (not side)
        start, end = end, end + op.depth * line
        held = registers.held(op.operands[side], (op.depth, op.shape[1]) if side else (op.shape[0], op.depth))
        crew.reserve(type, end)
        crew.put(_converted(crew, held, type), (line, 1) if side else (1, line), start)
        readers[side] = functools.partial(read, start, line)
    crew.sync()
    return readers


def _converted(crew: Crew, held: Held, type: Scalar) -> Held:
    return held._replace(values=tabulated(held.layout.held, lambda at: crew.builder.convert(held.values[at], type)))
