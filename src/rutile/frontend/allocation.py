"""Shared and local arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.frontend.casts import as_int, known_integer, machine
from rutile.frontend.context import Context
from rutile.frontend.generators import chain_of_calls
from rutile.frontend.sizing import Extents
from rutile.frontend.values import Tuple, Value, View, host_object, number
from rutile.ir import values as ir
from rutile.ir.types import SHARED_SPACES, ArrayType, Scalar
from rutile.language import layouts, records
from rutile.language.numbers import PY_INT


def allocate(cx: Context, space: Value, shape: Value, dtype: Value) -> Value:
    where: Any = host_object(space)
    try:
        element = layouts.of_annotation(host_object(dtype))
    except layouts.BadLayout as error:
        message = f"{dtype} is not an element type" + f": {error}" * records.is_record_class(host_object(dtype))
        raise CompileError(message, help="name a type such as `f32` or a record, or pass `x.dtype`") from None
    given = shape.items if isinstance(shape, Tuple) else [shape]
    extents = [as_int(cx.builder, extent, "an array's extent") for extent in given]
    known = tuple(map(known_integer, extents))
    if None in known and where not in SHARED_SPACES:
        raise CompileError(
            f"the shape of a {where} array must be a constant",
            help="use a literal, `block.dim`, a global, or a parameter annotated `Const[int]`",
        )
    if wrong := [extent for extent in known if extent is not None and not 0 <= extent < 2**31]:
        raise CompileError(f"an array cannot have an extent of {wrong[0]}")
    key = chain_of_calls(cx.frame.call_sites), element, known
    if key not in cx.allocations:
        type = ArrayType(element.element, len(extents), where)
        fixed = [ir.Parameter(Scalar.I64, "") if extent is None else ir.Const(Scalar.I64, extent) for extent in known]
        cx.allocations[key] = View.of(ir.Allocation(type, type.space, fixed, cx.builder.span), element)
    return _sized_at_launch(cx, cx.allocations[key], extents) if None in known else cx.allocations[key]


def _sized_at_launch(cx: Context, view: View, extents: Sequence[Value]) -> View:
    array, builder = view.base.machine, cx.builder
    assert isinstance(array, ir.Allocation)
    operands = [machine(builder, extent, PY_INT) for extent in extents if known_integer(extent) is None]
    results = [ir.Value(Scalar.I64) for _ in operands]
    builder.append(Extents(array=array, operands=operands, results=results, span=builder.span))
    marked = (number(PY_INT, result) for result in results)
    return replace(view, shape=tuple(next(marked) if known_integer(extent) is None else extent for extent in extents))
