"""Reads globals, captures and attributes of host objects, and remembers how, so that each launch can look again."""

import contextlib
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.frontend.signature import ArraySpec
from rutile.frontend.values import Constant, Range, Slice, Tuple, Value
from rutile.language import numbers

Read = Callable[[], Any]
ArrayProbe = Callable[[object], ArraySpec | None]
"""Says whether an object is an array, and of what type: the front end knows no framework."""

MISSING = object()

LARGEST_INTEGER_BITS = 1000
"""Constant `int`s are exact up to this size, so that `2**64 - 1` means what it says."""

_COMPARED_BY_VALUE = (bool, int, str, bytes, range, type(None))


class _Identity:
    """Compares by `is`, and keeps the object alive so that its address is not reused."""

    __slots__ = ("object",)

    def __init__(self, target: object) -> None:
        self.object = target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.object is self.object

    def __hash__(self) -> int:
        return id(self.object)


def is_sequence(target: object) -> bool:
    """A named tuple is not one: it is an object with attributes."""
    return isinstance(target, tuple | list) and not hasattr(target, "_fields")


def fingerprint(target: Any, probe: ArrayProbe | None = None) -> Hashable:
    """Equal for two objects only if a kernel compiled with one is right for the other.

    With a probe, arrays count by their type alone, as they are passed at each launch.
    """
    cls: Any = type(target)
    if cls in _COMPARED_BY_VALUE or isinstance(target, np.dtype):
        return cls, (target.start, target.stop, target.step) if cls is range else target
    if cls in (float, complex) or isinstance(target, np.generic):
        return cls, np.asarray(target).tobytes()  # -0.0 differs from 0.0, and NaN equals itself
    if is_sequence(target):
        return cls, tuple([fingerprint(item, probe) for item in target])
    if cls is MethodType:
        return cls, _Identity(target.__func__), _Identity(target.__self__)
    if cls is slice:
        return cls, fingerprint((target.start, target.stop, target.step))
    return (probe and probe(target)) or _Identity(target)


class Guard:
    """One thing that the kernel took from the host when it was compiled."""

    __slots__ = ("_fingerprint", "_probe", "_read", "_unchanging")

    def __init__(self, read: Read, seen: object, probe: ArrayProbe) -> None:
        self._read, self._probe = read, probe
        self._fingerprint = fingerprint(seen, probe)
        self._unchanging = object() if _can_change(seen, probe) else seen

    def holds(self) -> bool:
        try:
            now = self._read()
            return now is self._unchanging or fingerprint(now, self._probe) == self._fingerprint
        except Exception:  # compiling again reports it, at the line that reads it
            return False


def _can_change(target: Any, probe: ArrayProbe) -> bool:
    """Whether one object can have different fingerprints over time."""
    if is_sequence(target):
        return isinstance(target, list) or any(_can_change(item, probe) for item in target)
    return probe(target) is not None


class CapturedArray(NamedTuple):
    name: str
    read: Read


def or_missing(read: Read, *errors: type[Exception]) -> Read:
    def read_or_missing() -> object:
        with contextlib.suppress(*errors):
            return read()
        return MISSING

    return read_or_missing


class Host:
    def __init__(self, probe: ArrayProbe, declare_array: Callable[[str, ArraySpec], Value]) -> None:
        self.guards: list[Guard] = []
        self.arrays: list[CapturedArray] = []
        self._probe = probe
        self._declare_array = declare_array
        self._seen: dict[Hashable, Value | None] = {}

    def read(self, owner: object, key: Hashable, name: str, read: Read, *, guard: bool = True) -> Value | None:
        """The value that `read` finds under `key` in `owner`, or None if it gives `MISSING`."""
        place = _Identity(owner), key
        if place not in self._seen:
            found = read()
            if guard:
                self.guards.append(Guard(read, found, self._probe))
            self._seen[place] = None if found is MISSING else self.lift(found, name, read)
        return self._seen[place]

    def lift(self, found: Any, name: str, read: Read) -> Value:
        if is_sequence(found):
            items = (self.lift(item, f"{name}[{index}]", _item(read, index)) for index, item in enumerate(found))
            return Tuple(tuple(items), list if isinstance(found, list) else tuple)
        if isinstance(found, range):
            return Range(*(machine_sized(bound) for bound in (found.start, found.stop, found.step)))
        if isinstance(found, slice):
            return Slice(Constant(found.start), Constant(found.stop), Constant(found.step))
        if spec := self._probe(found):
            self.arrays.append(CapturedArray(name, read))
            return self._declare_array(name, spec)
        return constant(found)


def _item(read: Read, index: int) -> Read:
    return lambda: read()[index]


def is_huge(target: object) -> bool:
    return isinstance(target, int) and target.bit_length() > LARGEST_INTEGER_BITS


def constant(target: object) -> Constant:
    if is_huge(target):
        raise too_large_an_integer()
    return Constant(target)


def too_large_an_integer() -> CompileError:
    return CompileError(f"this constant has more than {LARGEST_INTEGER_BITS} bits", help="an `int` is 64 bits")


def machine_sized(integer: int) -> Constant:
    """For places where wrapping would change the meaning beyond repair."""
    if integer not in numbers.PY_INT.part.limits:
        raise CompileError(f"{integer} does not fit in an `int`, which is 64 bits", help="compute in `u64`")
    return Constant(integer)
