"""Checks an index or a slice against one extent, and gives the positions that it picks."""

from rutile.frontend import protocols
from rutile.frontend.arithmetic import ADD, binary
from rutile.frontend.casts import as_int, known_integer, machine
from rutile.frontend.context import Context
from rutile.frontend.values import Constant, FromEnd, Number, Slice, Value, is_none
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.language.numbers import PY_BOOL, PY_INT
from rutile.language.prelude import sequences

FROM_END_HELP = "only a negative literal, as in `x[-1]`, counts from the end"


def _clamped_int(cx: Context, index: Value, role: str) -> Value:
    """A huge constant must stay out of bounds, which wrapping would not ensure."""
    index = protocols.converted(cx, index, "__index__")
    index, limits = as_int(cx.builder, index, role), PY_INT.part.limits
    known = known_integer(index)
    return index if known is None else Constant(min(max(known, limits[1]), limits[-1]))


def of_index(cx: Context, index: Value, extent: Value, of_what: str) -> tuple[Value, ir.Value]:
    """The index as an `int` that counts from the start, and whether it passed its check."""
    builder = cx.builder
    written = position = _clamped_int(cx, index, "an index")
    if isinstance(index, FromEnd):
        position = binary(cx, ADD, extent, position)
    size = machine(builder, extent, PY_INT)
    in_bounds = builder.compare("within", machine(builder, position, PY_INT), size)
    failure = ops.Failure(
        IndexError,
        f"index {{}} is out of bounds for {of_what} {{}}",
        f"guard the access, as in `if 0 <= i < len(x):`; {FROM_END_HELP}",
    )
    shown = index.machine[0] if isinstance(index, Number) else machine(builder, written, PY_INT)
    builder.check(in_bounds, failure, [shown, size])
    return position, in_bounds


def of_slice(cx: Context, item: Slice, extent: Value, passed: list[ir.Value]) -> tuple[Value, Value, Value]:
    """The first index, the count and the step. The conditions of its checks are added to `passed`."""
    step = Constant(1) if is_none(item.step) else _clamped_int(cx, item.step, "a slice's step")
    if is_none(item.start) and is_none(item.stop) and known_integer(step) == 1:
        return Constant(0), extent, step
    start, stop = (_slice_bound(cx, bound, extent, passed) for bound in (item.start, item.stop))
    passed.append(machine(cx.builder, step, PY_BOOL))
    cx.builder.check(passed[-1], ops.Failure(ValueError, "slice step cannot be zero"))
    first, count = cx.call(sequences.slice_indices, start, stop, step, extent).parts
    return first, count, step


def _slice_bound(cx: Context, bound: Value, extent: Value, passed: list[ir.Value]) -> Value:
    if is_none(bound):
        return bound
    position = _clamped_int(cx, bound, "a slice's bound")
    if isinstance(bound, FromEnd):
        return binary(cx, ADD, extent, position)
    value = machine(cx.builder, position, PY_INT)
    failure = ops.Failure(IndexError, "slice bound {} is negative", FROM_END_HELP)
    passed.append(cx.builder.compare("ge", value, ir.Const(value.type, 0)))
    cx.builder.check(passed[-1], failure, [value])
    return position
