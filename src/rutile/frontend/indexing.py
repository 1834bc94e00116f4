"""Subscripts: elements and views of arrays, and items of tuples and ranges."""

import enum
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
from rutile.frontend import elements, mappings, merge, positions, protocols, tables
from rutile.frontend.arithmetic import ADD, MUL, binary
from rutile.frontend.casts import as_int, known_integer, machine
from rutile.frontend.context import Context
from rutile.frontend.records import FIELD_HELP
from rutile.frontend.unions import dispatch, switch
from rutile.frontend.values import (
    NONE,
    Constant,
    FromEnd,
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
from rutile.language.coordinates import Coordinates
from rutile.language.layouts import Anonymous, RecordType
from rutile.language.numbers import PY_BOOL, PY_INT
from rutile.language.prelude import sequences, views

_EVERYTHING = Slice(NONE, NONE, NONE)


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
        return mappings.entry(cx, table, _as_written(index))
    if method := protocols.own_method(cx, container, "__getitem__"):
        return cx.call(method, _as_written(index))
    if isinstance(container, Tuple):
        if issubclass(container.python_class, Anonymous) and host_object(index) in container.python_class._names:
            return container.items[container.python_class._names.index(host_object(index))]
        return _tuple_slice(container, index) if isinstance(index, Slice) else _tuple_item(cx, container, index)
    if isinstance(container, Range) and isinstance(index, Slice):
        first, count, stride = positions.of_slice(cx, index, length(cx, container), [])
        return cx.call(views.part_of_range, container, first, count, stride)
    if isinstance(container, Range):
        position, _ = positions.of_index(cx, index, length(cx, container), "a range of length")
        return binary(cx, ADD, container.start, binary(cx, MUL, position, container.step))
    if isinstance(table, type) and hasattr(table, "__class_getitem__"):
        return container  # type arguments change nothing at run time
    help = "add `.x`, `.y` or `.z` in place of the index" if isinstance(table, Coordinates) else None
    raise CompileError(f"cannot index {container} with {index}", help=help)


def _as_written(index: Value) -> Value:
    """A negative literal that is passed to a function is a plain `int` there."""
    if isinstance(index, FromEnd):
        return Constant(index.object)
    return index.with_parts([_as_written(part) for part in index.parts]) if isinstance(index, Tuple | Slice) else index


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
    if isinstance(index, Tuple) and index.items and not dtype.names:  # a subarray takes an index for each axis
        place: Value = Place(element)
        for item in index.items:
            if not (item.number_type and elements.is_place(place)):
                raise CompileError("a field that is an array takes one integer for each axis")
            place = locate(cx, place, item)
        return place
    if not (issubclass(cls, tuple) and index.number_type):
        return None
    position, in_bounds = positions.of_index(cx, index, Constant(count), "a tuple of length")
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
        start, stop, step = map(known_integer, value.parts)
        if start is not None and stop is not None and step and abs(stop - start) in PY_INT.part.limits:
            return Constant(len(range(start, stop, step)))  # unrolling asks in every turn
        return cx.call(sequences.range_length, *value.parts)
    if isinstance(value, View):
        if not value.shape:
            raise value.wrong_rank("a 0-D array has no length")
        return value.shape[0]
    if isinstance(sized := host_object(value), str | enum.EnumType):
        return Constant(len(sized))
    raise CompileError(f"{value} has no length")


def check_length(cx: Context, length: Value, expected: Sequence[int]) -> None:
    """The expected lengths are consecutive."""
    builder, least, most = cx.builder, expected[0], expected[-1]
    actual = machine(builder, length, PY_INT)
    if least == most:
        fits, shown = builder.compare("eq", actual, ir.Const(actual.type, least)), str(least)
    else:
        excess = builder.binary("sub", actual, ir.Const(actual.type, least))
        fits, shown = builder.compare("within", excess, ir.Const(actual.type, len(expected))), f"{least} to {most}"
    builder.check(fits, ops.Failure(ValueError, f"expected {shown} values to unpack, found {{}}"), [actual])


def subscript(cx: Context, view: View, index: Value) -> View:
    """Checks the indices and applies them. A view with no axes left is one element."""
    origin, passed = list(view.origin), [machine(cx.builder, view.valid, PY_BOOL)]
    axes: list[int] = []
    steps: list[Value] = []
    shape: list[Value] = []
    for position, item in enumerate(_one_for_each_axis(view, index)):
        axis, step, extent = view.axes[position], view.steps[position], view.shape[position]
        if isinstance(item, Slice):
            first, count, stride = positions.of_slice(cx, item, extent, passed)
            axes.append(axis)
            steps.append(binary(cx, MUL, step, stride))
            shape.append(count)
        else:
            if item.number_type is PY_BOOL:
                raise CompileError("to NumPy, a bool index is a mask", help="convert it with `int(...)`")
            first, in_bounds = positions.of_index(cx, item, extent, f"axis {position} with size")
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
    if spare < 0 or ellipses:
        elements.check_axes_are_its_own(view)
    if spare < 0:
        raise view.wrong_rank(f"too many indices: {len(view.axes) - spare} for a {len(view.axes)}-D array")
    return [*before, *[_EVERYTHING] * spare, *after]


def _is_ellipsis(value: Value) -> bool:
    return isinstance(value, Constant) and value.object is ...


def _tuple_item(cx: Context, container: Tuple, index: Value) -> Value:
    items = container.items
    position, in_bounds = positions.of_index(cx, index, Constant(len(items)), "a tuple of length")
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
        raise CompileError("this slice has a negative bound", help=positions.FROM_END_HELP)
    return Tuple(container.items[slice(*bounds)], container.plain_class)
