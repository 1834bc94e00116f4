"""The two ways to declare a function that is more than plain kernel code."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from rutile.diagnostics.errors import Error
from rutile.ir.ops import Effect, Instruction

_F = TypeVar("_F", bound=Callable[..., Any])

INSTRUCTIONS: dict[object, Instruction] = {}
_PRIMITIVES: set[object] = set()


def primitive(declaration: _F) -> _F:
    """Declares a function that the front end turns into IR itself, in `frontend/primitives.py`."""

    @functools.wraps(declaration)
    def outside_a_kernel(*args: object, **kwargs: object) -> None:
        raise Error("thread, block, grid, warp and atomic work only inside a kernel: launch it, as in k.over(n)(...)")

    _PRIMITIVES.add(outside_a_kernel)
    return cast(_F, outside_a_kernel)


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


def is_library(target: object) -> bool:
    """Whether this is one of the language's own functions, whose insides messages do not show."""
    return isinstance(target, FunctionType) and str(target.__globals__.get("__name__")).startswith("rutile.language.")
