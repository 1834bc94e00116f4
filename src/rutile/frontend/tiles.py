"""Turns the primitives of tiles into the ops of `ir/tiles.py`."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.frontend.casts import cast, machine, machine_parts, type_of
from rutile.frontend.context import Context, Diverged
from rutile.frontend.hardware import on_the_host
from rutile.frontend.values import NONE, Constant, Number, Record, Reference, Tuple, Value, View, number
from rutile.ir import ops, tiles
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.ir.tiles import Shape
from rutile.ir.types import Scalar
from rutile.language import signatures
from rutile.language.numbers import I64, PY_INT, NumberType
from rutile.language.tile import primitives
from rutile.language.tile.values import Tile


class TileValue(Record):
    """Its element stands for them all. Where paths meet, tiles of other shapes or types stay apart, in a union."""

    advice = "tiles have their own functions, such as `tile.exp`, `tile.sum`, `tile.each`, `tile.gather` and `.astype`"

    def __init__(self, shape: Shape, element: Value) -> None:
        self.shape, self.element, self.type = shape, element, type_of(element)
        super().__init__(
            Tile, (Tuple(tuple(map(Constant, shape))), Constant(np.dtype(self.type.python_class)), element)
        )

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return TileValue(self.shape, parts[-1])

    @property
    def structure(self) -> Hashable:
        return self.shape, self.type

    def planes(self, builder: Builder) -> list[ir.Value]:
        return machine_parts(builder, self.element, self.type)

    def __str__(self) -> str:
        return f"a tile of {self.type} with the shape {self.shape}"


def _tile(value: Value) -> TileValue:
    if not isinstance(value, TileValue):
        raise CompileError(f"this needs a tile, but has {value}")
    return value


def _new_number(type: NumberType) -> Number:
    return Number(type, tuple(ir.Value(type.part) for _ in range(type.part_count)))


def _add(cx: Context, op: ops.Op, type: NumberType | None) -> Value:
    """Gives the op's result."""
    if not cx.has_tiles:
        raise primitives.outside_a_tile_kernel()
    cx.builder.append(op)
    if type is None:
        return NONE
    op.results = list((result := _new_number(type)).machine)
    return TileValue(op.shape, result) if isinstance(op, tiles.TileOp) else result


def _strong(cx: Context, value: Value) -> Value:
    return cast(cx.builder, value, signatures.strong(type_of(value)))


def _filled(cx: Context, shape: Value, value: Value) -> Value:
    if not cx.has_tiles:
        raise primitives.outside_a_tile_kernel()
    return TileValue(on_the_host(shape), _strong(cx, value))


def _counting(cx: Context, length: Value) -> Value:
    return _add(cx, tiles.Counting(shape=(on_the_host(length),), span=cx.builder.span), I64)


def _with_region(cx: Context, op: ops.Op, parameters: Sequence[Number], body: Callable[[], Value]) -> Value:
    op.regions, before = [ops.Region([part for each in parameters for part in each.machine])], cx.variables.copy()
    facts = cx.facts
    with cx.builder.inside(op.regions[0]):
        try:
            result = body()
        except Diverged:
            raise CompileError("this function gives no result for any element") from None
        leaving = machine_parts(cx.builder, result, type_of(result))
        cx.builder.append(ops.Leave(target=op, operands=leaving, span=op.span))
    cx.facts = facts
    if changed := [variable for variable in cx.variables.differences(before) if variable in before]:
        raise CompileError(f"a function of elements cannot assign to `{changed[0][1]}`, as they have no order")
    return _add(cx, op, type_of(result))


def _apply(cx: Context, function: Value, shape: Value, operands: Value) -> Value:
    given = [operand for operand in operands.parts if isinstance(operand, TileValue)]
    planes, elements = (
        [part for each in given for part in each.planes(cx.builder)],
        [_new_number(t.type) for t in given],
    )
    supply = iter(elements)
    arguments = [next(supply) if isinstance(operand, TileValue) else operand for operand in operands.parts]
    op = tiles.Apply(shape=on_the_host(shape), operands=planes, span=cx.builder.span)
    return _with_region(cx, op, elements, lambda: _strong(cx, cx.call(function, *arguments)))


def _pick(cx: Context, tile: Value, picking: Value) -> Value:
    source, how = _tile(tile), on_the_host(picking)
    op = tiles.Pick(shape=how.shape, picking=how, operands=source.planes(cx.builder), span=cx.builder.span)
    return _add(cx, op, source.type)


def _fold(cx: Context, function: Value, tile: Value, axis: Value, identity: Value, is_scan: Value) -> Value:
    source, builder, along, scans = _tile(tile), cx.builder, on_the_host(axis), on_the_host(is_scan)
    shape = tuple(extent if scans or at != along else 1 for at, extent in enumerate(source.shape))
    operands = [*source.planes(builder), *machine_parts(builder, identity, source.type)]
    op = tiles.Fold(shape=shape, source=source.shape, axis=along, is_scan=scans, operands=operands, span=builder.span)
    pair = _new_number(source.type), _new_number(source.type)
    return _with_region(cx, op, pair, lambda: cast(builder, cx.call(function, *pair), source.type))


def _item(cx: Context, tile: Value) -> Value:
    return _add(cx, tiles.Item(operands=_tile(tile).planes(cx.builder), span=cx.builder.span), _tile(tile).type)


def _product(cx: Context, a: Value, b: Value, total: Value) -> Value:
    operands, sums = [_tile(each).planes(cx.builder)[0] for each in (a, b, total)], _tile(total)
    op = tiles.Product(shape=sums.shape, depth=_tile(a).shape[1], operands=operands, span=cx.builder.span)
    return _add(cx, op, sums.type)


def _transfer(
    cx: Context, kind: type[tiles.Transfer], view: Any, index: list[ir.Value] | None, shape: Shape, value: Value
) -> Value:
    """With no index, it is of the program's piece."""
    builder, is_piece = cx.builder, index is None
    index = _index(cx, view, shape) if index is None else index
    inside = [part for leaf in view.walk() if isinstance(leaf, Number) for part in leaf.machine]
    inside += [leaf.machine for leaf in view.walk() if isinstance(leaf, Reference)]
    operands = [*index, *machine_parts(builder, value, view.dtype), *inside]
    op = kind(shape=shape, view=view, is_piece=is_piece, operands=operands, span=builder.span)
    return _add(cx, op, view.dtype if kind is tiles.Read else None)


def _read(cx: Context, array: Value, index: Value, shape: Value, fill: Value) -> Value:
    counts = [machine(cx.builder, at, PY_INT) for at in index.parts]
    return _transfer(cx, tiles.Read, array, counts, on_the_host(shape), fill)


def piece_counts(builder: Builder, array: View, shape: Shape) -> list[ir.Value]:
    """Along each axis of an output."""
    extents = (machine(builder, extent, PY_INT) for extent in array.shape)
    padded = (builder.binary("add", n, ir.Const(Scalar.I64, step - 1)) for n, step in zip(extents, shape, strict=True))
    return [builder.binary("floordiv", n, ir.Const(Scalar.I64, step)) for n, step in zip(padded, shape, strict=True)]


def _index(cx: Context, array: Any, shape: Shape) -> list[ir.Value]:
    builder, index = cx.builder, []
    position = machine(builder, _add(cx, tiles.Position(span=builder.span), PY_INT), PY_INT)
    for count in piece_counts(builder, array, shape)[:0:-1]:
        index.append(builder.binary("mod", position, count))
        position = builder.binary("floordiv", position, count)
    return [position, *index[::-1]][: len(shape)]


def _piece_index(cx: Context, array: Value, shape: Value) -> Value:
    return Tuple(tuple(number(PY_INT, at) for at in _index(cx, array, on_the_host(shape))))


def _read_piece(cx: Context, array: Value, shape: Value, fill: Value) -> Value:
    return _transfer(cx, tiles.Read, array, None, on_the_host(shape), fill)


def _write_piece(cx: Context, array: Value, tile: Value) -> Value:
    return _transfer(cx, tiles.Write, array, None, _tile(tile).shape, _tile(tile).element)


TILES: dict[object, Callable[..., Value]] = {
    primitives.filled: _filled,
    primitives.counting: _counting,
    primitives.apply: _apply,
    primitives.pick: _pick,
    primitives.fold: _fold,
    primitives.item: _item,
    primitives.product: _product,
    primitives.read: _read,
    primitives.piece_index: _piece_index,
    primitives.read_piece: _read_piece,
    primitives.write_piece: _write_piece,
}
