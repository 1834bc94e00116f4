"""What instrumented code calls for `x[i]`, and for each value that it takes from the host."""

from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from rutile.devices.sanitizer.threads import current_worker
from rutile.devices.sanitizer.views import View, checked_slice, position
from rutile.diagnostics.span import Span
from rutile.language.coordinates import Coordinates

NEVER_ARRAYS = frozenset(
    {int, float, bool, str, type, type(None), ModuleType, FunctionType, BuiltinFunctionType, Coordinates, View}
)


def lift(value: Any, name: str) -> Any:
    """The value, with a `View` for each array in it."""
    return value if type(value) in NEVER_ARRAYS else current_worker().thread.block.run.lift(value, name)


def attribute(owner: Any, name: str) -> Any:
    value = getattr(owner, name)
    if type(value) in NEVER_ARRAYS or type(owner) is View:
        return value
    return current_worker().thread.block.run.lift_attribute(owner, name, value)


def load(container: Any, index: Any, span: Span | None) -> Any:
    if type(container) is View:
        if type(index) is int and 0 <= index < container.length:
            return container.array.load(container.offset + index * container.strides[0], span)
        return container.get(index, span)
    if isinstance(container, tuple | list | range):
        if type(index) is slice:
            return container[checked_slice(index)]
        if type(index) is int and 0 <= index < len(container):
            return container[index]
        return container[
            position(index, len(container), f"a {'range' if type(container) is range else 'tuple'} of length")
        ]
    if type(lifted := lift(container, "array")) is View:  # one that a function which is not instrumented has given
        return lifted.get(index, span)
    return lift(container[index], f"[{index!r}]")


def store(value: Any, container: Any, index: Any, span: Span | None) -> None:
    if type(container) is not View:
        lift(container, "array")[index] = value
    elif type(index) is int and 0 <= index < container.length:
        container.array.store(container.offset + index * container.strides[0], value, span)
    else:
        container.set(index, value, span)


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
