"""Constant tuples that are indexed at run time, which live in constant memory.

`merge.unify` gives the form of an item, and each of its blanks is a *column*: one number for each item. Every column is
loaded, and the loads that nothing uses are removed later. A load remembers its column, so the row that `table[i]` gives
is a table too, and `table[i][j]` is one load from the same memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rutile.frontend import merge
from rutile.frontend.casts import machine
from rutile.frontend.context import Context
from rutile.frontend.values import Constant, Tuple, Value, host_object
from rutile.ir import fold, ops
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.ir.types import ArrayType, Element, Field, Scalar
from rutile.language.numbers import PY_INT

FEWEST_NUMBERS = 4
"""Choosing among fewer numbers than this is quicker than a load."""

_NARROWEST_FIRST = sorted((type for type in Scalar if type.is_integer), key=lambda type: (type.size, type.is_signed))


class _Row(NamedTuple):
    """Which of so many items a lookup chose."""

    position: ir.Value
    in_bounds: ir.Value
    among: int


class _Column(NamedTuple):
    type: Scalar
    numbers: Sequence[ir.Literal]


class _Table(NamedTuple):
    template: Value
    columns: list[_Column]
    within: _Row | None  # if the tuple came from a table itself; the columns then cover every row of that
    allocation: ir.Allocation | None


@dataclass
class _Tables:
    """What one kernel's lookups share."""

    of_tuple: dict[Tuple, _Table | None] = field(default_factory=dict)
    loaded: dict[ir.Value, tuple[_Row, _Column]] = field(default_factory=dict)
    allocations: dict[tuple[Element, bytes], ir.Allocation] = field(default_factory=dict)


_TABLES: WeakKeyDictionary[Builder, _Tables] = WeakKeyDictionary()


def lookup(cx: Context, items: Tuple, position: Value, in_bounds: ir.Value) -> Value | None:
    """`items[position]`, or None if the tuple is no table. `in_bounds` is the condition of the index's check."""
    builder = cx.builder
    known = _TABLES.setdefault(builder, _Tables())
    if items not in known.of_tuple:
        known.of_tuple[items] = _tabulate(Builder(builder.span), known, items.items)
    table = known.of_tuple[items]
    if not table or not table.allocation:
        return table.template if table else None
    row = _Row(machine(builder, position, PY_INT), in_bounds, len(items.items))
    if outer := table.within:
        flat = builder.binary("add", _times(builder, outer.position, row.among), row.position)
        row = _Row(flat, builder.binary("and", outer.in_bounds, in_bounds), outer.among * row.among)
    has_fields = len(table.allocation.array_type.element.fields) > 1
    first = row.position if has_fields else _times(builder, row.position, len(table.columns))
    results = []
    for number, column in enumerate(table.columns):
        index = first if has_fields else builder.binary("add", first, ir.Const(Scalar.I64, number))
        operands = [table.allocation, row.in_bounds, index]
        load = ops.Load(operands=operands, field=number if has_fields else 0, span=builder.span)
        results.append(builder.convert(builder.define(load, load.type), column.type))
        known.loaded[results[-1]] = row, column
    supplied = iter(results)
    return merge.fill(table.template, lambda _: next(supplied))


def _times(builder: Builder, value: ir.Value, factor: int) -> ir.Value:
    return builder.binary("mul", value, ir.Const(Scalar.I64, factor))


def _tabulate(scratch: Builder, known: _Tables, items: Sequence[Value]) -> _Table | None:
    plain = _plain_numbers(items)
    try:
        template = merge.unify([Constant(min(plain)), Constant(max(plain))] if plain else items, ir.next_serial())
    except merge.Mismatch:
        return None
    if plain and isinstance(template, merge.BlankNumber):
        columns = [_Column(template.type.part, plain)]
        return _Table(template, columns, None, _allocate(scratch, known, columns))
    cells = [merge.operands(scratch, template, item) for item in items]
    converted = {op.results[0]: op.operands[0] for op in scratch.region.ops if isinstance(op, ops.Convert)}
    rows: set[_Row] = set()

    def possibilities(cell: ir.Value) -> Sequence[ir.Literal]:
        """The cell's number, or its number in each row of the table that it came from, or none if it is unknown."""
        if isinstance(cell, ir.Const):
            return [cell.literal] if isinstance(cell.type, Scalar) else []
        if cell in converted:
            return [fold.convert(cell.scalar_type, number) for number in possibilities(converted[cell])]
        if cell not in known.loaded:
            return []
        row, column = known.loaded[cell]
        rows.add(row)
        return column.numbers

    found = [[possibilities(cell) for cell in column] for column in zip(*cells, strict=True)]
    if len(rows) > 1 or not all(map(all, found)):
        return None
    within = next(iter(rows), None)
    count = within.among if within else 1
    if 0 < count * len(items) * len(found) < FEWEST_NUMBERS:
        return None
    columns = [
        _Column(first.scalar_type, [numbers[row % len(numbers)] for row in range(count) for numbers in column])
        for first, column in zip(cells[0], found, strict=True)
    ]
    return _Table(template, columns, within, _allocate(scratch, known, columns) if columns else None)


def _plain_numbers(items: Sequence[Value]) -> list[Any]:
    """Those of a long table of `int`s or of `float`s, whose least and greatest give the form of all; else none."""
    objects = list(map(host_object, items))
    is_plain = len(objects) >= FEWEST_NUMBERS and set(map(type, objects)) in ({int}, {float})
    return objects if is_plain and min(objects) < max(objects) else []


def _allocate(builder: Builder, known: _Tables, columns: Sequence[_Column]) -> ir.Allocation:
    """Columns of one type lie side by side in a flat array; others are the fields of an element."""
    if len({column.type for column in columns}) == 1:
        by_row = zip(*(column.numbers for column in columns), strict=True)
        columns = [_Column(columns[0].type, [number for row in by_row for number in row])]
    types = [_storage(column) for column in columns]
    layout: Any = np.dtype([(f"f{number}", type.numpy) for number, type in enumerate(types)], align=True)
    stored = np.zeros(len(columns[0].numbers), layout)
    fields = []
    for number, (column, type) in enumerate(zip(columns, types, strict=True)):
        stored[f"f{number}"] = column.numbers
        fields.append(Field(layout.fields[f"f{number}"][1], type))
    element, contents = key = Element(tuple(fields), layout.itemsize), stored.tobytes()
    if key not in known.allocations:
        array, shape = ArrayType(element, 1, "constant"), [ir.Const(Scalar.I64, len(stored))]
        known.allocations[key] = ir.Allocation(array, "table", shape, builder.span, borrowed=True, contents=contents)
    return known.allocations[key]


def _storage(column: _Column) -> Scalar:
    """The narrowest type that holds every number exactly."""
    if column.type.is_integer:
        ends = min(column.numbers), max(column.numbers)
        return next(type for type in _NARROWEST_FIRST if all(end in type.limits for end in ends))
    if column.type is Scalar.F64:
        exact = np.array(column.numbers, np.float64)
        with np.errstate(all="ignore"):
            if exact.astype(np.float32).astype(np.float64).tobytes() == exact.tobytes():
                return Scalar.F32
    return column.type
