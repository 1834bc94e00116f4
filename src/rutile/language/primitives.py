"""The few operations that the rest of the language is written in."""

from collections.abc import Callable
from typing import Any

from rutile.ir.ops import BarrierGroup, Gathering, Group, Register
from rutile.ir.types import Space
from rutile.language.declare import primitive


@primitive
def coordinate(register: Register, axis: int) -> Any:
    """What `ops.Coordinate` gives."""


@primitive
def block_extent(axis: int) -> Any:
    """The block's extent, a constant."""


@primitive
def cluster_extent(axis: int) -> Any:
    """The cluster's extent in blocks, a constant."""


@primitive
def allocate(space: Space, shape: Any, dtype: Any) -> Any:
    """An array whose contents are unset: one for each call site and chain of calls."""


@primitive
def barrier(group: BarrierGroup) -> None:
    """Waits for the group, and orders its memory accesses."""


@primitive
def exchange(word: Any, lane: Any) -> Any:
    """Offers a u32 to the warp, and gives the one that `lane` offers."""


@primitive
def gathered(kind: Gathering, group: Group, result: Any, offered: Any, position: Any) -> Any:
    """Gives `result`. The prover takes on trust that it is what `ops.Gathered` says."""


@primitive
def map_words(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies a function from u32 to u32 to the bits of every number in a value, 32 at a time.

    The function may only move words between threads, not compute with them, unless `is_constant(type(value))`.
    """


@primitive
def c_math(name: str, *numbers: Any) -> Any:
    """A function of C's <math.h>: an f32 if the floats are f32 or narrower, else a `float`."""


@primitive
def check(condition: Any, kind: type[Exception], message: str, *values: Any) -> None:
    """Reports a fault unless the condition holds; the thread may go on. `message` has a `{}` for each value."""


@primitive
def require(condition: Any, message: str) -> None:
    """Refuses the kernel unless the condition is known to hold when it is compiled."""


@primitive
def is_constant(value: Any) -> Any:
    """Whether the value is known when the kernel is compiled."""


@primitive
def ptx(
    text: str, *operands: Any, returns: Any = None, fallback: Callable[..., Any] | None = None, arch: str | None = None
) -> Any:
    """Inline PTX, which must stand inside `with rt.unsafe(...)`. `%0` onwards are the results, then the operands.

    `returns` is a number type, or a tuple of them. `fallback` is a function of the operands that runs in its place on
    a device that is no GPU. `arch` is the oldest architecture that has its instructions, such as "sm_90".
    """
