"""The primitives of `rutile.atomic`."""

import operator
import typing
from collections.abc import Callable
from typing import Any

from rutile.devices.sanitizer import ordering, places, reports, scheduler
from rutile.devices.sanitizer.arrays import Array
from rutile.devices.sanitizer.conversions import Convert
from rutile.devices.sanitizer.history import ATOMIC_KINDS, Race
from rutile.devices.sanitizer.threads import Scope, Thread, current_worker
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import CompileError
from rutile.ir.ops import Order, Visibility
from rutile.language import atomic, numbers
from rutile.language.layouts import RecordType

_ORDERS, _SCOPES = typing.get_args(Order), typing.get_args(Visibility)
_ACQUIRING, _RELEASING = ("acquire", "acq_rel", "seq_cst"), ("release", "acq_rel", "seq_cst")
_REACH = {"block": Scope.BLOCK, "cluster": Scope.CLUSTER, "device": Scope.DEVICE, "system": Scope.DEVICE}


def _check_choices(order: str, scope: str) -> None:
    for name, chosen, choices in ("order", order, _ORDERS), ("scope", scope, _SCOPES):
        if chosen not in choices:
            raise CompileError(f"`{name}` cannot be `{chosen!r}`", help=f"it is one of {', '.join(map(repr, choices))}")


def _locate(name: str, view: Any, index: Any) -> tuple[Array, int]:
    element = view.array.type if type(view) is View else None
    if getattr(element, "kind", None) not in (numbers.Kind.INTEGER, numbers.Kind.FLOAT):
        help = f'pass one field, as in `atomic.{name}(a["field"], ...)`' if isinstance(element, RecordType) else None
        raise CompileError(f"`atomic.{name}` needs an array of integers or floats", help=help)
    at = view.element(index)
    if at is None:
        view.subview(index)  # which explains too many indices
        raise view.wrong_rank(f"`atomic.{name}` works on one element, so this array needs {view.ndim} indices")
    return typing.cast("tuple[Array, int]", view.array.locate(at))


def _access(name: str, view: Any, index: Any, order: str, scope: str, change: Callable[[Any, Convert], Any]) -> Any:
    """`change` gives the new value for the old, or None if nothing is written, as when a comparison fails."""
    _check_choices(order, scope)
    array, at = _locate(name, view, index)
    thread, is_store = current_worker().thread, name == "store"
    if name != "load" and not array.is_writable:
        array.allow_writes()
    old = array.cells[at]
    new, history = change(old, array.convert), array.history
    if history:
        reach = _REACH[scope]
        if is_store:
            history.releases.pop(at, None)
        elif at in history.releases:
            history.releases[at].read(thread, reach, acquires=order in _ACQUIRING)
        # A comparison that fails counts as a write, since in another order of the threads it may succeed.
        kind = ATOMIC_KINDS[name != "load", reach]
        try:
            history.atomic(at, thread, places.innermost_span(), kind, is_store=is_store)
        except Race as race:
            raise reports.race(race, array.element_name(at)) from None
        if array.allocated_at and not is_store and not history.is_set_for(at, thread):
            array.note_unset_read(at, thread)
        if new is not None and (order in _RELEASING or thread.knowledge):
            releases = history.releases.setdefault(at, ordering.Releases())
            releases.write(thread, reach, releases=order in _RELEASING)
    if new is not None:
        array.cells[at] = new
    if new is not None and new != old and (new == new or old == old):
        thread.block.run.scheduler.progress += 1
    elif not is_store:
        _note_poll(thread, (array, at))
    return old


def _note_poll(thread: Thread, element: object) -> None:
    """A thread that twice leaves an element as it found it is probably waiting for another."""
    if thread.polled is None:
        thread.polled = {element}
    elif element in thread.polled:
        thread.polled = None
        scheduler.pause()
    else:
        thread.polled.add(element)


def _update(name: str, combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def update(array: Any, index: Any, value: Any, *, order: str = "relaxed", scope: str = "device") -> Any:
        old = _access(name, array, index, order, scope, lambda old, convert: combine(old, convert(value)))
        return None if name == "store" else old

    return update


def _compare_exchange(
    array: Any, index: Any, expected: Any, new: Any, *, order: str = "relaxed", scope: str = "device"
) -> Any:
    def change(old: Any, convert: Convert) -> Any:
        return convert(new) if old.tobytes() == convert(expected).tobytes() else None

    return _access("compare_exchange", array, index, order, scope, change)


def _load(array: Any, index: Any, *, order: str = "relaxed", scope: str = "device") -> Any:
    return _access("load", array, index, order, scope, lambda old, convert: None)


def _fence(*, order: str = "seq_cst", scope: str = "device") -> None:
    _check_choices(order, scope)
    thread = current_worker().thread
    ordering.fence(thread, _REACH[scope], acquires=order in _ACQUIRING, releases=order in _RELEASING)


_UPDATES: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "and_", "or_", "xor")},
    "min": min,
    "max": max,
    "exchange": lambda old, value: value,
    "store": lambda old, value: value,
}

ATOMICS: dict[object, Callable[..., Any]] = {
    **{getattr(atomic, name): _update(name, combine) for name, combine in _UPDATES.items()},
    atomic.compare_exchange: _compare_exchange,
    atomic.load: _load,
    atomic.fence: _fence,
}
