"""The ways to declare a function that is more than plain kernel code."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from rutile.diagnostics.errors import Error
from rutile.ir.ops import Effect, Instruction

_F = TypeVar("_F", bound=Callable[..., Any])

INSTRUCTIONS: dict[object, Instruction] = {}
SUBSTITUTES: dict[object, Callable[..., Any]] = {}
_PRIMITIVES: set[object] = set()
_meaning: Callable[[object], Callable[..., Any] | None] | None = None


def primitive(declaration: _F) -> _F:
    """Declares a function that the front end turns into IR itself, and that the sanitizer runs itself."""

    @functools.wraps(declaration)
    def in_python(*args: object, **kwargs: object) -> Any:
        if handler := _meaning and _meaning(in_python):
            return handler(*args, **kwargs)
        if declaration.__module__.startswith("rutile.language.tile."):
            raise Error("tiles work only inside a tile kernel: make one with `@tile.kernel`, and call that")
        modules = "thread, block, cluster, grid, warp and atomic"
        raise Error(f"{modules} work only inside a kernel: launch it, as in k.over(n)(...)")

    _PRIMITIVES.add(in_python)
    return cast(_F, in_python)


def interpret_with(meaning: Callable[[object], Callable[..., Any] | None]) -> None:
    """`meaning` gives what runs a primitive that CPython calls, or None if the caller is no kernel's thread."""
    global _meaning
    _meaning = meaning


def is_primitive(target: object) -> bool:
    return isinstance(target, FunctionType) and target in _PRIMITIVES


def intrinsic(
    ptx: str, *, effects: Effect = Effect.NONE, least_arch: int = 80, least_ptx_version: int = 70
) -> Callable[[_F], _F]:
    """Declares a function that is one piece of PTX on the GPU, and its own body on every other device.

    Its parameters and result are annotated with 32- or 64-bit scalar types. In `ptx`, `$0` is the result and `$1`
    onwards are the arguments.
    """

    def register(function: _F) -> _F:
        INSTRUCTIONS[function] = Instruction(function.__name__.lstrip("_"), ptx, effects, least_arch, least_ptx_version)
        return function

    return register


def replaces(original: object) -> Callable[[_F], _F]:
    """Declares kernel code that stands in for a function which has no source, or none that a kernel can run."""

    def register(function: _F) -> _F:
        SUBSTITUTES[original] = function
        return function

    return register


def is_library(target: object) -> bool:
    """Whether this is one of the language's own functions, whose insides messages do not show."""
    return isinstance(target, FunctionType) and str(target.__globals__.get("__name__")).startswith("rutile.language.")
