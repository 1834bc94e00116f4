"""Python's protocol of iteration: what looping over a record, an enum or a host object means."""

import enum
from collections.abc import Sequence

from rutile.diagnostics.errors import CompileError
from rutile.frontend.attributes import get_attribute
from rutile.frontend.branches import Junction, branch
from rutile.frontend.context import Context
from rutile.frontend.narrowing import narrowed
from rutile.frontend.protocols import own_method
from rutile.frontend.values import (
    NONE,
    Constant,
    Generator,
    Range,
    Tuple,
    Union,
    Value,
    View,
    host_object,
    number,
    record_class,
)
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.builder import Builder
from rutile.language.numbers import PY_BOOL, Kind
from rutile.language.prelude import sequences


def iterable(cx: Context, value: Value) -> Value:
    """A range, an array, a tuple or a generator with the value's items."""
    value = narrowed(value, cx.facts)
    if isinstance(members := host_object(value), enum.EnumType):
        return Tuple(tuple(map(Constant, members)))
    if method := own_method(cx, value, "__iter__"):
        if isinstance(iterator := cx.call(method), Generator):
            return iterator
        help = (
            "make it a generator function, or return `iter(...)`: a record cannot change, so has no use for `__next__`"
        )
        raise CompileError(f"`__iter__` must give a generator, but gives {iterator}", help=help)
    if isinstance(value, Range | View | Tuple | Generator):
        return value
    if method := own_method(cx, value, "__getitem__"):
        return cx.call(sequences.until_index_error, method)
    help = "a kernel iterates over ranges, tuples, arrays, generators, enums, and records that have `__iter__`"
    if isinstance(value, Union):
        help = "test which it is first, with `is None`, `isinstance` or `match`"
    raise CompileError(f"cannot iterate over {value}", help=help)


def special(cx: Context, value: Value, name: Value) -> Value:
    return own_method(cx, value, host_object(name)) or NONE


def floats_in(cx: Context, value: Value) -> Value:
    if isinstance(value, Tuple) or record_class(value):
        return Tuple(tuple(found for part in value.parts for found in floats_in(cx, part).parts))
    return Tuple((value,) if value.number_type and value.number_type.kind is Kind.FLOAT else ())


def attribute(cx: Context, value: Value, path: Value) -> Value:
    for name in host_object(path).split("."):
        value = get_attribute(cx, value, name)
    return value


def attrgetter(cx: Context, path: Value, /, *more: Value) -> Value:
    if not all(isinstance(host_object(each), str) for each in (path, *more)):
        raise CompileError("`attrgetter` takes constant strings")
    return cx.call(sequences.getter, Constant(sequences.attribute), path, *more)


class _UntilIndexError(Builder):
    """A builder, sharing another's state, for which an `IndexError` is the end of a loop."""

    __slots__ = ("_cx", "_end", "_outer")

    def __init__(self, cx: Context, end: Junction) -> None:
        self.__dict__, self._cx, self._end, self._outer = cx.builder.__dict__, cx, end, cx.builder

    def check(self, condition: ir.Value, failure: ops.Failure, values: Sequence[ir.Value] = ()) -> None:
        if issubclass(failure.kind, IndexError):
            branch(self._cx, number(PY_BOOL, condition), lambda: None, self._end.arrive)
        else:
            self._outer.check(condition, failure, values)


def item_or_end(cx: Context, get_item: Value, position: Value, end: Junction) -> Value:
    """Python loops over what has only `__getitem__` until that raises `IndexError`, whatever `__len__` says."""
    builder, cx.builder = cx.builder, _UntilIndexError(cx, end)
    try:
        return cx.call(get_item, position)
    finally:
        cx.builder = builder
