"""Subscripts: elements and views of arrays, and items of tuples and ranges."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.frontend import merge, tables
from rutile.frontend.arithmetic import ADD, MUL, binary
from rutile.frontend.casts import as_int, known_integer, machine, machine_parts
from rutile.frontend.context import Context
from rutile.frontend.host import fingerprint, or_missing
from rutile.frontend.values import NONE, Constant, FromEnd, Number, Range, Slice, Tuple, Value, View, is_none, number
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.language.numbers import PY_BOOL, PY_INT
from rutile.language.prelude import sequences

_EVERYTHING = Slice(NONE, NONE, NONE)
_FROM_END_HELP = "only a negative literal, as in `x[-1]`, counts from the end"


def get_item(cx: Context, container: Value, index: Value) -> Value:
    if isinstance(container, View):
        view = subscript(cx, container, index)
        # As in NumPy, an ellipsis gives a view even of one element.
        return view if view.axes or any(map(_is_ellipsis, index.walk())) else load(cx, view)
    if isinstance(container, Tuple):
        return _tuple_slice(container, index) if isinstance(index, Slice) else _tuple_item(cx, container, index)
    if isinstance(container, Range):
        position, _ = _position(cx, index, length(cx, container), "a range of length")
        return binary(cx, ADD, container.start, binary(cx, MUL, position, container.step))
    if isinstance(container, Constant) and isinstance(container.object, Mapping) and isinstance(index, Constant):
        table, key = container.object, index.object
        read = or_missing(lambda: table[key], KeyError, TypeError)
        if found := cx.host.read(table, ("item", fingerprint(key)), f"[{key!r}]", read):
            return found
        raise CompileError(f"this mapping has no key {key!r}")
    raise CompileError(f"cannot index {container} with {index}")


def assignable(container: Value) -> View:
    if isinstance(container, View):
        return container
    raise CompileError(
        f"cannot assign to an item of {container}",
        help="for a small array that a thread can change, use `thread.local(shape, dtype)`",
    )


def set_item(cx: Context, container: Value, index: Value, value: Value) -> None:
    view = subscript(cx, assignable(container), index)
    if not view.axes:
        store(cx, view, value)
    elif isinstance(value, View):
        raise value.wrong_rank("cannot assign one array to another", help="copy the elements in a loop")
    else:
        cx.call(sequences.assign, view, value)


def length(cx: Context, value: Value) -> Value:
    """`len(value)`."""
    if isinstance(value, Tuple):
        return Constant(len(value.items))
    if isinstance(value, Range):
        return cx.call(sequences.range_length, *value.parts)
    if isinstance(value, View):
        if not value.shape:
            raise value.wrong_rank("a 0-D array has no length")
        return value.shape[0]
    raise CompileError(f"{value} has no length")


def check_length(cx: Context, length: Value, expected: int) -> None:
    actual = machine(cx.builder, length, PY_INT)
    failure = ops.Failure(ValueError, f"expected {expected} values to unpack, found {{}}")
    cx.builder.check(cx.builder.compare("eq", actual, ir.Const(actual.type, expected)), failure, [actual])


def subscript(cx: Context, view: View, index: Value) -> View:
    """Checks the indices and applies them. A view with no axes left is one element."""
    origin, passed = list(view.origin), [machine(cx.builder, view.valid, PY_BOOL)]
    axes: list[int] = []
    steps: list[Value] = []
    shape: list[Value] = []
    for position, item in enumerate(_one_for_each_axis(view, index)):
        axis, step, extent = view.axes[position], view.steps[position], view.shape[position]
        if isinstance(item, Slice):
            first, count, stride = _slice_axis(cx, item, extent, passed)
            axes.append(axis)
            steps.append(binary(cx, MUL, step, stride))
            shape.append(count)
        else:
            if item.number_type is PY_BOOL:
                raise CompileError("to NumPy, a bool index is a mask", help="convert it with `int(...)`")
            first, in_bounds = _position(cx, item, extent, f"axis {position} with size")
            passed.append(in_bounds)
        origin[axis] = binary(cx, ADD, origin[axis], binary(cx, MUL, first, step))
    valid = functools.reduce(functools.partial(cx.builder.binary, "and"), passed)
    return View(view.base, view.dtype, tuple(axes), tuple(origin), tuple(steps), tuple(shape), number(PY_BOOL, valid))


def transpose(view: View) -> View:
    return replace(view, axes=view.axes[::-1], steps=view.steps[::-1], shape=view.shape[::-1])


def access_operands(cx: Context, element: View) -> list[ir.Value]:
    """The operands that every `ops.Access` starts with."""
    guard = machine(cx.builder, element.valid, PY_BOOL)
    return [element.base.machine, guard, *(machine(cx.builder, index, PY_INT) for index in element.origin)]


def load(cx: Context, element: View) -> Value:
    where, dtype, builder = access_operands(cx, element), element.dtype, cx.builder
    loads = (ops.Load(operands=list(where), field=field, span=builder.span) for field in range(dtype.part_count))
    return number(dtype, *(builder.define(op, dtype.part) for op in loads))


def store(cx: Context, element: View, value: Value) -> None:
    where = access_operands(cx, element)
    for field, part in enumerate(machine_parts(cx.builder, value, element.dtype)):
        cx.builder.append(ops.Store(operands=[*where, part], field=field, span=cx.builder.span))


def _one_for_each_axis(view: View, index: Value) -> list[Value]:
    items = list(index.items) if isinstance(index, Tuple) and index.python_class is tuple else [index]
    ellipses = [position for position, item in enumerate(items) if _is_ellipsis(item)]
    split = ellipses[0] if ellipses else len(items)
    before, after = items[:split], items[split + 1 :]
    spare = len(view.axes) - len(before) - len(after)
    if spare < 0:
        raise view.wrong_rank(f"too many indices: {len(view.axes) - spare} for a {len(view.axes)}-D array")
    return [*before, *[_EVERYTHING] * spare, *after]


def _clamped_int(cx: Context, index: Value, role: str) -> Value:
    """A huge constant must stay out of bounds, which wrapping would not ensure."""
    index, limits = as_int(cx.builder, index, role), PY_INT.part.limits
    known = known_integer(index)
    return index if known is None else Constant(min(max(known, limits[1]), limits[-1]))


def _position(cx: Context, index: Value, extent: Value, of_what: str) -> tuple[Value, ir.Value]:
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
        f"guard the access, as in `if 0 <= i < len(x):`; {_FROM_END_HELP}",
    )
    shown = index.machine[0] if isinstance(index, Number) else machine(builder, written, PY_INT)
    builder.check(in_bounds, failure, [shown, size])
    return position, in_bounds


def _is_ellipsis(value: Value) -> bool:
    return isinstance(value, Constant) and value.object is ...


def _slice_axis(cx: Context, item: Slice, extent: Value, passed: list[ir.Value]) -> tuple[Value, Value, Value]:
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
    failure = ops.Failure(IndexError, "slice bound {} is negative", _FROM_END_HELP)
    passed.append(cx.builder.compare("ge", value, ir.Const(value.type, 0)))
    cx.builder.check(passed[-1], failure, [value])
    return position


def _tuple_item(cx: Context, container: Tuple, index: Value) -> Value:
    items = container.items
    position, in_bounds = _position(cx, index, Constant(len(items)), "a tuple of length")
    if isinstance(in_bounds, ir.Const) and in_bounds.literal:
        return items[known_integer(position) or 0]
    if container.shape_of and isinstance(position, Constant):
        raise container.shape_of.wrong_rank(f"the array has no axis {known_integer(index)}")
    if not items:
        raise CompileError("cannot index an empty tuple")
    if isinstance(position, Constant):
        return items[0]  # the check has failed, which matters only if this line is reached
    if item := tables.lookup(cx, container, position, in_bounds):
        return item
    try:
        return merge.select(cx.builder, machine(cx.builder, position, PY_INT), items)
    except merge.Mismatch as mismatch:
        help = "index it with a constant, or loop over it: a loop over a tuple is unrolled"
        raise CompileError(f"the item {mismatch.reason}", help=help) from None


def _tuple_slice(container: Tuple, index: Slice) -> Value:
    bounds: list[Any] = [known_integer(part) for part in index.parts]
    if any(bound is None and not is_none(part) for bound, part in zip(bounds, index.parts, strict=True)):
        raise CompileError("a tuple can be sliced only by constant integers")
    if bounds[2] == 0:
        raise CompileError("slice step cannot be zero")
    if any((bounds[side] or 0) < 0 and not isinstance(index.parts[side], FromEnd) for side in (0, 1)):
        raise CompileError("this slice has a negative bound", help=_FROM_END_HELP)
    return container.with_parts(container.items[slice(*bounds)])
