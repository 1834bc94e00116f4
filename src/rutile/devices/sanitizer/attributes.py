"""What instrumented code calls for `x.name`."""

import enum
import functools
from collections.abc import Callable
from types import DynamicClassAttribute, FunctionType, ModuleType
from typing import Any

from rutile.devices.sanitizer.elements import Part
from rutile.devices.sanitizer.protocols import NUMBERS, declared, own_method, resolved
from rutile.devices.sanitizer.subscripts import NEVER_ARRAYS, SEALED, lift, records_are_values
from rutile.devices.sanitizer.threads import current_worker
from rutile.devices.sanitizer.views import TileView, View
from rutile.language import records
from rutile.language.coordinates import Coordinates
from rutile.language.tensor.fragments import Spread
from rutile.language.tensor.tiles import Form, Slot, Tile

_PLAIN_OWNERS = NUMBERS | {ModuleType, Coordinates, View, TileView, Tile, Form, Slot, Spread}


def attribute(owner: Any, name: str, host_name: str | None = None) -> Any:
    """`host_name` is given for an owner that comes from the host, and has not been lifted."""
    if type(owner) in _PLAIN_OWNERS:
        value = getattr(owner, name)
    elif type(owner) is Part:
        field = owner.attribute(name)
        return field.load(None) if field else attribute(owner.load(None), name)
    else:
        owner = lift(owner, host_name) if host_name else owner
        getter = _getter(owner, name)
        value = getter(owner) if getter else getattr(owner, name)
    if type(value) in NEVER_ARRAYS or type(owner) in SEALED:
        return value
    return current_worker().thread.block.run.lift_attribute(owner, name, value)


def _getter(owner: Any, name: str) -> Any:
    """What runs for a property of a record or an enum. As in compiled code, a host object's runs on the host."""
    cls = type(owner)
    if cls is super:
        classes = owner.__self_class__.__mro__
        getter = _property_among(classes[classes.index(owner.__thisclass__) + 1 :], name)
        return getter and (lambda proxy: getter(proxy.__self__))
    run = current_worker().thread.block.run
    if id(owner) in run.host_records:
        return None
    known = run.getters
    if (cls, name) not in known:
        is_value = records.is_record_class(cls) or issubclass(cls, enum.Enum)
        known[cls, name] = is_value and (_property_among(cls.__mro__, name) or _fallback(cls, name))
    return known[cls, name]


def _property_among(classes: tuple[type, ...], name: str) -> Any:
    found = declared(classes, name)
    if isinstance(found, functools.cached_property):
        return resolved(found.func)
    is_property = isinstance(found, property | DynamicClassAttribute) and type(found.fget) is FunctionType
    return resolved(found.fget) if is_property else None


def _fallback(cls: type, name: str) -> Any:
    method = own_method(cls, "__getattr__")

    def get(owner: Any) -> Any:
        try:
            return object.__getattribute__(owner, name)
        except AttributeError:
            return method(owner, name)

    return method and get


def reach_attribute(owner: Any, name: str) -> Any:
    """`attribute`, but a record in an array is left unread."""
    field = owner.attribute(name) if type(owner) is Part else None
    return field.reached(None) if field else attribute(owner, name)


def set_attribute(owner: Any, name: str, value: Any, /) -> None:
    if type(owner) is Part:
        if field := owner.attribute(name):
            field.store(value, None)
            return
        owner = owner.load(None)
    found = declared(type(owner).__mro__, name)
    if isinstance(found, property) and found.fset:
        resolved(found.fset)(owner, value)
    else:
        _refuse_if_finished(owner)
        setattr(owner, name, value)


def set_frozen_attribute(owner: Any, name: str, value: Any, /) -> None:
    """`object.__setattr__`."""
    _refuse_if_finished(owner)
    object.__setattr__(owner, name, value)


def _refuse_if_finished(owner: Any) -> None:
    if records.is_record(owner) and owner is not current_worker().thread.building:
        raise records_are_values(owner)


def fetch_attribute(owner: Any, name: str) -> tuple[Any, ...]:
    """The first half of `x.name += v`, which comes before `v` is evaluated."""
    return attribute(owner, name), owner, name


def update_attribute(fetched: tuple[Any, ...], op: Callable[[Any, Any], Any], operand: Any) -> None:
    old, owner, name = fetched
    set_attribute(owner, name, op(old, operand))


class Targets:
    """`Targets()[x, "name"]` stands for `x.name` as a target."""

    def __setitem__(self, where: tuple[Any, str], value: Any) -> None:
        set_attribute(*where, value)
