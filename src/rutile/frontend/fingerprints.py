"""Tells whether a kernel that was compiled with one host object is right for another."""

import functools
from collections.abc import Callable, Hashable
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from rutile.frontend.signature import ArraySpec
from rutile.language import records

ArrayProbe = Callable[[object], ArraySpec | None]
"""Says whether an object is an array, and of what type: the front end knows no framework."""

_COMPARED_BY_VALUE = (bool, int, str, bytes, range, type(None))


class Identity:
    """Compares by `is`, and keeps the object alive so that its address is not reused."""

    __slots__ = ("object",)

    def __init__(self, target: object) -> None:
        self.object = target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.object is self.object

    def __hash__(self) -> int:
        return id(self.object)


def fingerprint(target: Any, probe: ArrayProbe | None = None) -> Hashable:
    """Equal for two objects only if they are interchangeable.

    With a probe it is for a guard: arrays count by their type alone, as they are passed at each launch, and dataclasses
    by their class, as each field that is read has a guard of its own.
    """
    cls: Any = type(target)
    if isinstance(target, np.dtype):
        return cls, target, _classes_in(target)
    if cls in _COMPARED_BY_VALUE:
        return cls, (target.start, target.stop, target.step) if cls is range else target
    if cls in (float, complex) or isinstance(target, np.generic):
        return cls, np.asarray(target).tobytes()  # -0.0 differs from 0.0, and NaN equals itself
    if isinstance(target, tuple | list):
        return cls, tuple([fingerprint(item, probe) for item in records.fields_of(target)])
    if cls is MethodType:
        return cls, Identity(target.__func__), fingerprint(target.__self__, probe)
    if cls is BuiltinMethodType and isinstance(target.__self__, type):  # a new object at each reading
        return cls, Identity(target.__self__), target.__name__
    if cls is functools.partial:
        return cls, fingerprint((target.func, target.args, *target.keywords.items()), probe)
    if cls is slice:
        return cls, fingerprint((target.start, target.stop, target.step))
    if probe and records.is_record_class(cls):
        return (cls,)
    return (probe and probe(target)) or Identity(target)


def can_change(target: Any, probe: ArrayProbe | None = None) -> bool:
    """Whether one object can have different fingerprints over time."""
    if isinstance(target, tuple):
        return any(can_change(item, probe) for item in records.fields_of(target))
    return isinstance(target, list | functools.partial | MethodType) or bool(probe and probe(target))


def _classes_in(dtype: np.dtype[Any]) -> Hashable:
    """Equal dtypes may name different record classes in their metadata."""
    nested = [dtype.base] if dtype.subdtype else [dtype[name] for name in dtype.names or ()]
    return tuple(map(Identity, (dtype.metadata or {}).values())), tuple(map(_classes_in, nested))
