"""Shared and local arrays."""

from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.frontend.casts import as_int, known_integer
from rutile.frontend.context import Context
from rutile.frontend.values import Tuple, Value, View, host_object
from rutile.ir import values as ir
from rutile.ir.types import ArrayType, Scalar
from rutile.language import layouts, records


def allocate(cx: Context, space: Value, shape: Value, dtype: Value) -> Value:
    where: Any = host_object(space)
    try:
        element = layouts.of_annotation(host_object(dtype))
    except layouts.BadLayout as error:
        message = f"{dtype} is not an element type" + f": {error}" * records.is_record_class(host_object(dtype))
        raise CompileError(message, help="name a type such as `f32` or a record, or pass `x.dtype`") from None
    extents = []
    for extent in shape.items if isinstance(shape, Tuple) else [shape]:
        known = known_integer(as_int(cx.builder, extent, "an array's extent"))
        if known is None:
            raise CompileError(
                f"the shape of a {where} array must be a constant",
                help="use a literal, `block.dim`, a global, or a parameter annotated `Const[int]`",
            )
        if not 0 <= known < 2**31:
            raise CompileError(f"an array cannot have an extent of {known}")
        extents.append(known)
    key = cx.frame.call_sites, element, tuple(extents)
    if key not in cx.allocations:
        type = ArrayType(element.element, len(extents), where)
        constants = [ir.Const(Scalar.I64, extent) for extent in extents]
        cx.allocations[key] = View.of(ir.Allocation(type, type.space, constants, cx.builder.span), element)
    return cx.allocations[key]
