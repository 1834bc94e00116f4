"""What instrumented code calls for `x[i]`, and for each value that it takes from the host."""

from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rutile.devices.sanitizer.elements import Part, reach_into
from rutile.devices.sanitizer.indices import checked_slice, plain, position
from rutile.devices.sanitizer.protocols import NUMBERS, own_method
from rutile.devices.sanitizer.threads import current_worker
from rutile.devices.sanitizer.views import TileView, View
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.language import records
from rutile.language.coordinates import Coordinates
from rutile.language.tensor.fragments import Fragment, Spread
from rutile.language.tensor.tiles import Form, Slot, Tile

SEALED = frozenset({View, TileView, Tile, Form, Slot, Fragment, Spread})
"""Nothing that one of these holds can be an array of the host's."""

NEVER_ARRAYS = NUMBERS.union(
    (str, type, type(None), ModuleType, FunctionType, BuiltinFunctionType, MethodType, np.ufunc, Coordinates),
    SEALED,
)


def lift(value: Any, name: str) -> Any:
    """The value, with a `View` for each array in it."""
    return value if type(value) in NEVER_ARRAYS else current_worker().thread.block.run.lift(value, name)


def as_view(value: Any) -> Any:
    """A `View` for an array that a function which is not instrumented has given. Anything else stays as it is."""
    return value if isinstance(value, tuple | list) or records.is_record(value) else lift(value, "array")


def load(container: Any, index: Any, span: Span | None) -> Any:
    if type(container) is View:
        if type(index) is int and 0 <= index < container.length:
            return container.array.load(container.offset + index * container.strides[0], span)
        return container.get(index, span)
    if type(container) is Part:
        return container.get(index, span) if container.has_item(index) else load(container.load(span), index, span)
    if isinstance(container, tuple | list | range):
        if type(container) is not tuple:
            if method := own_method(type(container), "__getitem__"):
                return method(container, plain(index))
            if type(index) is str:  # the name of a field, if it came from a dtype that names no class
                return container[index]  # type: ignore[call-overload]
        if type(index) is slice:
            return container[checked_slice(index)]
        if type(index) is int and 0 <= index < len(container):
            return container[index]
        return container[
            position(index, len(container), f"a {'range' if type(container) is range else 'tuple'} of length")
        ]
    if isinstance(lifted := as_view(container), View):
        return lifted.get(index, span)
    if method := own_method(type(container), "__getitem__"):
        return method(container, plain(index))
    return lift(container[index], f"[{index!r}]")


def reach(container: Any, index: Any, span: Span | None) -> Any:
    """`load`, but a record in an array is left unread, as only a part of it may be wanted."""
    if type(container) is View:
        return reach_into(container, index, span)
    if type(container) is Part and container.has_item(index) and type(index) is not slice:
        return container.item(index).reached(span)
    return load(container, index, span)


def store(value: Any, container: Any, index: Any, span: Span | None) -> None:
    if type(container) is not View:
        _store_in_other(value, container, index, span)
    elif type(index) is int and 0 <= index < container.length:
        container.array.store(container.offset + index * container.strides[0], value, span)
    else:
        container.set(index, value, span)


def _store_in_other(value: Any, container: Any, index: Any, span: Span | None) -> None:
    if type(container) is Part:
        if container.has_item(index):
            container.set(index, value, span)
            return
        container = container.load(span)
    container = as_view(container)
    if isinstance(container, View):
        container.set(index, value, span)
    elif method := own_method(type(container), "__setitem__"):
        method(container, plain(index), value)
    elif records.is_record(container):
        raise records_are_values(container)
    else:
        container[index] = value


def records_are_values(record: Any) -> CompileError:
    replace = "v._replace(field=...)" if isinstance(record, tuple) else "dataclasses.replace(v, field=...)"
    return CompileError(
        f"cannot assign to a field of this `{type(record).__name__}`: records are values",
        help=f"make a new one with `{replace}`, or assign to a field of an element, as in `array[i].field = value`",
    )


def fetch(container: Any, index: Any, span: Span | None) -> tuple[Any, ...]:
    """The first half of `x[i] += v`, which comes before `v` is evaluated."""
    return load(container, index, span), container, index, span


def update(fetched: tuple[Any, ...], op: Callable[[Any, Any], Any], operand: Any) -> None:
    old, container, index, span = fetched
    store(op(old, operand), container, index, span)


class Targets:
    """`Targets()[x, i, span]` stands for `x[i]` where only a target may, as in unpacking."""

    def __setitem__(self, where: tuple[Any, Any, Span | None], value: Any) -> None:
        store(value, *where)
