"""Reads and writes one element of an array, or one field of it. Here a view has no axes left."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from rutile.diagnostics.errors import CompileError
from rutile.frontend import members
from rutile.frontend.arithmetic import ADD, MUL, binary
from rutile.frontend.casts import code_of, machine, machine_parts
from rutile.frontend.context import Context
from rutile.frontend.narrowing import narrowed
from rutile.frontend.unions import dispatch
from rutile.frontend.values import Place, Record, Tuple, Union, Value, View, choices_of, enum_class, number, record
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.types import Scalar
from rutile.language.layouts import ElementType, EnumType, RecordType
from rutile.language.numbers import PY_BOOL, PY_INT


def member(view: View, position: int) -> View:
    """One field of each of the view's records. The view may have axes."""
    assert isinstance(view.dtype, RecordType)
    return replace(view, dtype=view.dtype.members[position], field=view.field + view.dtype.first_field(position))


def check_axes_are_its_own(view: View) -> None:
    """NumPy adds the axes of a field that is an array to those of a view of it."""
    if view.axes and isinstance(view.dtype, RecordType) and not view.dtype.names:
        raise CompileError(
            "this is a view of a field that is itself an array, and a kernel does not join their axes",
            help='pick the element first, as in `a[i]["field"][k]`',
        )


def is_place(value: Value) -> bool:
    return any(isinstance(choice, Place) for _, choice in choices_of(value))


def read(cx: Context, value: Value) -> Value:
    """What is at a place. Any other value stays as it is."""
    if not is_place(value):
        return value
    return dispatch(cx, value, lambda one: load(cx, one.element) if isinstance(one, Place) else one, blames=False)


def access_operands(cx: Context, element: View) -> list[ir.Value]:
    """The operands that every `ops.Access` starts with."""
    guard, origin, within = machine(cx.builder, element.valid, PY_BOOL), list(element.origin), element.within
    while within:
        position, origin = machine(cx.builder, origin[0], PY_INT), list(within.origin)
        for at in reversed(range(len(within.axes))):
            index, axis = position, within.axes[at]
            if at:  # the IR's own division is total, and an empty array fails the guard
                extent = machine(cx.builder, within.shape[at], PY_INT)
                index = cx.builder.binary("mod", position, extent)
                position = cx.builder.binary("floordiv", position, extent)
            origin[axis] = binary(cx, ADD, origin[axis], binary(cx, MUL, number(PY_INT, index), within.steps[at]))
        within = within.within
    return [element.base.machine, guard, *(machine(cx.builder, index, PY_INT) for index in origin)]


def address(cx: Context, view: View) -> ir.Value:
    """Of the view's first element, in bounds or not."""
    array, _, *indices = access_operands(cx, view)
    offset = array.array_type.element.fields[view.field].offset
    start = cx.builder.define(ops.Address(operands=[array, *indices], span=cx.builder.span), Scalar.I64)
    return cx.builder.binary("add", start, ir.Const(Scalar.I64, offset))


def stride(cx: Context, view: View, position: int, first: ir.Value) -> ir.Value:
    """In bytes, along one of the view's axes. `first` is its `address`."""
    origin, axis = list(view.origin), view.axes[position]
    origin[axis] = binary(cx, ADD, origin[axis], view.steps[position])
    return cx.builder.binary("sub", address(cx, replace(view, origin=tuple(origin))), first)


def load(cx: Context, element: View) -> Value:
    """Every field is loaded before any enum is checked, so that the loads are in flight together."""
    where, builder = access_operands(cx, element), cx.builder
    fields = enumerate(element.dtype.element.fields, element.field)
    loaded = [
        builder.define(ops.Load(operands=list(where), field=at, span=builder.span), field.type) for at, field in fields
    ]
    return _assembled(cx, element.dtype, iter(loaded))


def _assembled(cx: Context, dtype: ElementType, loaded: Iterator[ir.Value]) -> Value:
    if isinstance(dtype, RecordType):
        return record(dtype.python_class, [_assembled(cx, field, loaded) for field in dtype.members])
    if isinstance(dtype, EnumType):
        return members.construct(cx, dtype.python_class, _assembled(cx, dtype.storage, loaded))
    return number(dtype, *itertools.islice(loaded, dtype.part_count))


def store(cx: Context, element: View, value: Value) -> None:
    _store(cx, element, access_operands(cx, element), value)


def _store(cx: Context, element: View, where: list[ir.Value], value: Value) -> None:
    dtype, value = element.dtype, narrowed(value, cx.facts)
    if isinstance(value, Union) and isinstance(dtype, RecordType):
        dispatch(cx, value, lambda one: _store(cx, element, where, one))
        return
    if isinstance(dtype, RecordType):
        for position, field in enumerate(_fields_for(dtype, value)):
            _store(cx, member(element, position), where, field)
        return
    if isinstance(dtype, EnumType):
        if enum_class(value) not in (None, dtype.python_class):
            raise CompileError(f"cannot store {value} where a `{dtype}` belongs")
        dtype, value = dtype.storage, code_of(value) if enum_class(value) else value
    for position, part in enumerate(machine_parts(cx.builder, value, dtype), element.field):
        cx.builder.append(ops.Store(operands=[*where, part], field=position, span=cx.builder.span))


def _fields_for(dtype: RecordType, value: Value) -> list[Value]:
    """As in NumPy, a tuple gives the fields in order, and a number goes to them all."""
    count = len(dtype.members)
    if value.number_type:
        return [value] * count
    is_own = isinstance(value, Record) and (value.python_class is dtype.python_class or dtype.is_anonymous)
    if (is_own or isinstance(value, Tuple)) and len(value.parts) == count:
        return list(value.parts)
    raise CompileError(f"cannot store {value} where a `{dtype}` belongs", help=f"give one, or a tuple of {count} items")
