"""What runs for a call of something that wraps functions: a record's class, a `partial`, an object with `__call__`."""

import contextlib
import dataclasses
import functools
import operator
import typing
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from rutile.devices.sanitizer import externs, generators, places
from rutile.devices.sanitizer.attributes import attribute
from rutile.devices.sanitizer.indices import FromEnd
from rutile.devices.sanitizer.protocols import NUMBERS, compare_fields, own_method, resolved
from rutile.devices.sanitizer.subscripts import as_view, load
from rutile.devices.sanitizer.threads import current_worker
from rutile.language import records
from rutile.language.externs import Extern

_Function = Callable[..., Any]

_CACHE_WRAPPER = type(functools.cache(len))
_COMPARISONS = "__eq__", "__lt__", "__le__", "__gt__", "__ge__"


def unwrapped(callee: Any) -> Any:
    """For a callee that is not a plain function."""
    if type(callee) is Extern:
        return functools.partial(externs.call, callee)
    if type(callee) is MethodType:
        return MethodType(resolved(callee.__func__), callee.__self__)
    if records.is_record_class(cls := typing.get_origin(callee) or callee):
        return current_worker().thread.block.run.resolved.setdefault(callee, _constructor(cls))
    if method := own_method(type(callee), "__call__"):
        return MethodType(method, callee)
    if isinstance(callee, functools.partial):
        keywords = {name: as_view(value) for name, value in callee.keywords.items()}
        return functools.partial(resolved(callee.func), *map(as_view, callee.args), **keywords)
    if get := _GETTERS.get(type(callee)):
        keys = callee.__reduce__()[1]
        return lambda owner, /: tuple([get(owner, key) for key in keys]) if len(keys) > 1 else get(owner, keys[0])
    return resolved(callee.__wrapped__) if isinstance(callee, _CACHE_WRAPPER | staticmethod) else callee


def _item(container: Any, index: Any) -> Any:
    is_from_end = type(index) is int and index < 0 and isinstance(container, tuple | list)
    return load(container, FromEnd(index) if is_from_end else index, None)


_GETTERS: dict[type, _Function] = {
    operator.itemgetter: _item,
    operator.attrgetter: lambda owner, path: functools.reduce(attribute, path.split("."), owner),
}


def _constructor(cls: Any) -> _Function:
    new, init = resolved(cls.__new__), own_method(cls, "__init__")
    runs_own_init = init and (hasattr(cls, "__post_init__") or not is_generated(cls.__init__))
    if new is cls.__new__ and not runs_own_init:
        return typing.cast(_Function, cls)

    def construct(*args: Any, **kwargs: Any) -> Any:
        record, thread = new(cls, *args, **kwargs), current_worker().thread
        if init and isinstance(record, cls):
            outer, thread.building = thread.building, record
            init(record, *args, **kwargs)
            thread.building = outer
        return record

    return construct


def is_generated(function: Any) -> bool:
    """Whether `dataclass` wrote it, so that it has no source."""
    return type(function) is FunctionType and function.__code__.co_qualname.startswith("__create_fn__.")


def generated(function: FunctionType) -> _Function:
    """What runs for a function that `dataclass` wrote, so that the user's code which it calls is instrumented."""
    if function.__name__ == "__init__":
        return functools.partial(_initialise, function)
    if function.__name__ in _COMPARISONS:
        return lambda a, b: compare_fields(function, a, b) if type(a) is type(b) else NotImplemented
    return function


class _Draft:
    """Takes a record's place in its generated `__init__`, which ends by calling `__post_init__`."""

    def __post_init__(self, *args: Any) -> None:
        vars(self)["__post_init__"] = args


def _initialise(init: FunctionType, record: Any, /, *args: Any, **kwargs: Any) -> None:
    draft = _Draft()
    init(draft, *args, **kwargs)
    passed_on = vars(draft).pop("__post_init__", None)
    for name, value in vars(draft).items():
        object.__setattr__(record, name, value)
    if passed_on is not None:
        resolved(record.__post_init__)(*passed_on)


def replace(record: Any, /, **changes: Any) -> Any:
    """`dataclasses.replace`, and `copy.replace`."""
    if isinstance(record, tuple):
        return record._replace(**changes)  # type: ignore[attr-defined]
    kept = {field.name: attribute(record, field.name) for field in dataclasses.fields(record) if field.init}
    return resolved(type(record))(**(kept | changes))


def astuple(value: Any, /) -> Any:
    """`dataclasses.astuple`, which would copy the arrays among the fields."""
    if not (isinstance(value, tuple | list) or records.is_record(value)):
        return as_view(value)
    cls = type(value) if isinstance(value, tuple | list) else tuple
    return records.assemble(cls, map(astuple, records.fields_of(value)))


def note_passed(value: Any, passed: set[int]) -> None:
    """Adds the `id` of a callable among the arguments, and of all that it holds, which compiled code is passed too."""
    held: list[Any] = []
    if type(value) is FunctionType:
        held += *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is unset
                held.append(cell.cell_contents)
    elif type(value) is MethodType:
        held.append(value.__self__)
    elif type(value) is functools.partial:
        held += value.func, *value.args, *value.keywords.values()
    elif type(value) in (tuple, list) or (records.is_record(value) and not records.hidden_state(value)):
        held += records.fields_of(value)
    passed.add(id(value))
    for item in held:
        if type(item) not in NUMBERS and id(item) not in passed:
            note_passed(item, passed)


def driven(function: _Function) -> _Function:
    """For a generator function."""
    return lambda *args, **kwargs: generators.resume(function(*args, **kwargs), places.place(with_turns=False))
