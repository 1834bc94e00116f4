"""What the IR knows of a device function that is written in another language."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from rutile.ir.types import Element, Space

Group = Literal["warp", "block"]


class Slot(NamedTuple):
    """A parameter or a result: a number, or a pointer to some. A pointer to anything has no `element`."""

    element: Element | None
    pointer: Literal["const", "mutable"] | None = None


class Conduct(NamedTuple):
    """All that a function's PTX may do besides computing its result."""

    waits_for: Group | None = None
    reads: bool = False  # or indexes memory of the thread's own
    writes: bool = False  # or does what is not understood
    grid_axes: frozenset[int] = frozenset()  # along which it tells blocks apart

    def covers(self, other: Conduct) -> bool:
        reach = [None, "warp", "block"].index
        does_no_less = self.reads >= other.reads and self.writes >= other.writes and self.grid_axes >= other.grid_axes
        return does_no_less and reach(self.waits_for) >= reach(other.waits_for)


class Entry(NamedTuple):
    """A generated function through which kernels call an extern, for pointers into these spaces.

    It takes each part of a number in a register of at least 32 bits, and a pointer as a u64 in its own space. It gives
    a struct of such parts.
    """

    function: Prototype
    spaces: tuple[Space, ...]

    @property
    def symbol(self) -> str:
        function = self.function
        named = function.name, function.parameters, function.result, function.library.digest, self.spaces
        return f"rutile_extern_{hashlib.sha256(repr(named).encode()).hexdigest()[:16]}"


class Linked(NamedTuple):
    """Top-level statements of PTX that define some entries, and no other name that a kernel could have."""

    statements: list[str]
    ptx_version: int
    conducts: dict[Entry, Conduct]


class Library(Protocol):
    """Source or ready code. Equal ones are linked once for each kernel, so their functions share their variables."""

    @property
    def digest(self) -> str: ...

    @property
    def has_types(self) -> bool:
        """Whether signatures are checked against all of it by type, and not only by size."""

    def examine(self, entries: Sequence[Entry]) -> Mapping[Entry, Conduct]:
        """What they do when linked together for the likeliest GPU; nothing, if that cannot be done."""

    def link(self, entries: Sequence[Entry], architecture: str, fma: bool, fast_math: bool) -> Linked: ...


@dataclass(frozen=True)
class Prototype:
    name: str
    parameters: tuple[Slot, ...]
    result: Slot | None
    library: Library
