"""Subscripts: elements and views of arrays, and items of tuples and ranges."""

import enum
import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
from rutile.frontend import elements, members, merge, protocols, tables
from rutile.frontend.arithmetic import ADD, MUL, binary
from rutile.frontend.casts import as_int, known_integer, machine
from rutile.frontend.context import Context
from rutile.frontend.elements import access_operands as access_operands
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.host import or_missing
from rutile.frontend.records import FIELD_HELP
from rutile.frontend.unions import dispatch, switch
from rutile.frontend.values import (
    NONE,
    Constant,
    FromEnd,
    Number,
    Place,
    Range,
    Slice,
    Tuple,
    Union,
    Value,
    View,
    host_object,
    is_none,
    number,
)
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.language.layouts import Anonymous, RecordType
from rutile.language.numbers import PY_BOOL, PY_INT
from rutile.language.prelude import sequences, views

_EVERYTHING = Slice(NONE, NONE, NONE)
_FROM_END_HELP = "only a negative literal, as in `x[-1]`, counts from the end"


def get_item(cx: Context, container: Value, index: Value) -> Value:
    return elements.read(cx, locate(cx, container, index))


def locate(cx: Context, container: Value, index: Value) -> Value:
    """`container[index]`, but a `Place` where that would read an array. The container may be a place too."""
    return dispatch(cx, container, lambda one: _locate(cx, one, index))


def _locate(cx: Context, container: Value, index: Value) -> Value:
    if isinstance(container, Place):
        return _field_of(cx, container.element, index) or locate(cx, elements.load(cx, container.element), index)
    if isinstance(container, View):
        if isinstance(name := host_object(index), str):
            return elements.member(container, _position_of_field(container, name))
        view = subscript(cx, container, index)
        # As in NumPy, an ellipsis gives a view even of one element.
        return view if view.axes or any(map(_is_ellipsis, index.walk())) else Place(view)
    if isinstance(table := host_object(container), Mapping | enum.EnumType):
        return _entry(cx, table, index)
    if method := protocols.own_method(cx, container, "__getitem__"):
        return cx.call(method, _as_written(index))
    if isinstance(container, Tuple):
        if issubclass(container.python_class, Anonymous) and host_object(index) in container.python_class._names:
            return container.items[container.python_class._names.index(host_object(index))]
        return _tuple_slice(container, index) if isinstance(index, Slice) else _tuple_item(cx, container, index)
    if isinstance(container, Range):
        position, _ = _position(cx, index, length(cx, container), "a range of length")
        return binary(cx, ADD, container.start, binary(cx, MUL, position, container.step))
    if isinstance(table, type) and hasattr(table, "__class_getitem__"):
        return container  # type arguments change nothing at run time
    raise CompileError(f"cannot index {container} with {index}")


def _as_written(index: Value) -> Value:
    """A negative literal that is passed to a function is a plain `int` there."""
    if isinstance(index, FromEnd):
        return Constant(index.object)
    return index.with_parts([_as_written(part) for part in index.parts]) if isinstance(index, Tuple | Slice) else index


def _entry(cx: Context, table: Any, key: Value) -> Value:
    """An entry of a host's dict. The key is a constant, or one of a few."""

    def at_constant(constant: Value) -> Value:
        if not isinstance(constant, Constant):
            raise CompileError("the key of a dict must be a constant or an enum", help="index a tuple or an array")
        read = or_missing(lambda: table[constant.object], KeyError, TypeError)
        if found := cx.host.read(table, ("item", fingerprint(constant.object)), f"[{constant.object!r}]", read):
            return found
        raise CompileError(f"this mapping has no key {constant.object!r}")

    return dispatch(cx, _as_written(key), lambda one: members.each(cx, one, at_constant))


def _position_of_field(view: View, name: str) -> int:
    names = view.dtype.names if isinstance(view.dtype, RecordType) else ()
    if name not in names:
        raise CompileError(f"`{view.dtype}` has no field {name!r}", help=did_you_mean(name, names))
    return names.index(name)


def _field_of(cx: Context, element: View, index: Value) -> Value | None:
    """The place of the field that an index picks from an element; None if the whole element must be read."""
    dtype = element.dtype
    if not isinstance(dtype, RecordType):
        return None
    cls, count = dtype.python_class, len(dtype.members)
    if protocols.owner_of(cls.__mro__, "__getitem__") not in (None, tuple, Anonymous):
        return None
    if isinstance(name := host_object(index), str):
        return Place(elements.member(element, _position_of_field(element, name)))
    if not (issubclass(cls, tuple) and index.number_type):
        return None
    position, in_bounds = _position(cx, index, Constant(count), "a tuple of length")
    valid = cx.builder.binary("and", machine(cx.builder, element.valid, PY_BOOL), in_bounds)
    element = replace(element, valid=number(PY_BOOL, valid))
    known = known_integer(position)
    cases = range(count) if known is None else [known if 0 <= known < count else 0]
    return switch(cx, position, cases, lambda at: Place(elements.member(element, at)))


def set_item(cx: Context, container: Value, index: Value, value: Value) -> None:
    dispatch(cx, container, lambda one: _set_item(cx, one, index, value))


def _set_item(cx: Context, container: Value, index: Value, value: Value) -> None:
    if isinstance(container, Place):
        if field := _field_of(cx, container.element, index):
            return write(cx, field, value)
        container = elements.load(cx, container.element)
    if method := protocols.own_method(cx, container, "__setitem__"):
        cx.call(method, _as_written(index), value)
        return None
    if not isinstance(container, View):
        raise CompileError(
            f"cannot assign to an item of {container}",
            help="for a small array that a thread can change, use `thread.local(shape, dtype)`",
        )
    target = _locate(cx, container, index)
    view = target.element if isinstance(target, Place) else target
    assert isinstance(view, View)
    if not view.axes:
        elements.store(cx, view, value)
    elif isinstance(value, View):
        raise value.wrong_rank("cannot assign one array to another", help="copy the elements in a loop")
    else:
        is_element = isinstance(view.dtype, RecordType) and not (
            isinstance(value, Tuple) and value.python_class is list
        )
        cx.call(views.fill if is_element else sequences.assign, view, value)
    return None


def write(cx: Context, place: Value, value: Value) -> None:
    """Stores to a place, or to whichever of several it is."""

    def store(one: Value) -> None:
        if not isinstance(one, Place):
            raise CompileError("a kernel can assign to a field only as `array[i].field = value`", help=FIELD_HELP)
        elements.store(cx, one.element, value)

    dispatch(cx, place, store, blames=False)


def length(cx: Context, value: Value) -> Value:
    """`len(value)`."""
    if isinstance(value, Union):
        return dispatch(cx, value, lambda one: length(cx, one))
    if own := protocols.call_own(cx, value, "__len__"):
        return as_int(cx.builder, own, "a length")
    if isinstance(value, Tuple):
        return Constant(len(value.items))
    if isinstance(value, Range):
        return cx.call(sequences.range_length, *value.parts)
    if isinstance(value, View):
        if not value.shape:
            raise value.wrong_rank("a 0-D array has no length")
        return value.shape[0]
    if isinstance(sized := host_object(value), str | enum.EnumType):
        return Constant(len(sized))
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
    moved = replace(view, axes=tuple(axes), origin=tuple(origin), steps=tuple(steps), shape=tuple(shape))
    return replace(moved, valid=number(PY_BOOL, valid))


def transpose(view: View) -> View:
    return replace(view, axes=view.axes[::-1], steps=view.steps[::-1], shape=view.shape[::-1])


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
    index = protocols.call_own(cx, index, "__index__") or index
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
    return Tuple(container.items[slice(*bounds)], container.plain_class)
