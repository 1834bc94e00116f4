"""What is left of a crate once all but one kernel is taken away."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from rutile.rust.places import Quotes
from rutile.rust.statics import Static

ROOT = "rutile_root"
"""The function that a thread runs. It takes an address and a length for each array leaf, and then each number."""

STATIC_PREFIX = "rutile_static_"
"""Before a position among `Code.statics`."""

PANIC, MISSING = "@panic.", "@missing."
"""Before the path, in hexadecimal, of a function that no crate defines."""

FAILURES = RuntimeError, IndexError, AssertionError, ZeroDivisionError, OverflowError
"""`rutile_fail` takes a position among these, a `str.format` template and its length, and three `u64`s for that."""


def path_of(name: str) -> str:
    """Of a function that no crate defines."""
    return bytes.fromhex(name.split(".")[1]).decode()


class Code(NamedTuple):
    """Optimised LLVM IR that suits any target. It calls only `sys.rs`'s primitives, `rutile_fail` and libm."""

    for_gpu: str
    for_host: str
    statics: tuple[Static, ...]
    quotes: Quotes
    unsafe_places: tuple[tuple[str, int], ...]  # the path and the line of each `unsafe` that it may run

    def as_data(self) -> dict[str, Any]:
        statics = [static.as_data() for static in self.statics]
        return {**self._asdict(), "statics": statics, "unsafe_places": [*map(list, self.unsafe_places)]}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Code:
        places = tuple((path, line) for path, line in data["unsafe_places"])
        return cls(**{**data, "statics": tuple(map(Static.from_data, data["statics"])), "unsafe_places": places})
