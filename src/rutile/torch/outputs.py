"""Allocates what an op returns. The same code is its fake implementation, on tensors with symbolic sizes."""

from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import torch

from rutile.diagnostics.errors import LaunchError
from rutile.torch.formulas import Formula, Values, place_of_tensor
from rutile.torch.schema import Argument


def allocator(name: str, given: object, earlier: Sequence[Argument]) -> Callable[[Values], Any]:
    what = f"the output `{name}`"
    if isinstance(given, str):
        at = place_of_tensor(given, earlier, what)
        return lambda values: torch.zeros_like(values[at], memory_format=torch.contiguous_format)
    if not callable(given):
        raise LaunchError(f"{what} needs the name of a tensor, or a function that makes one, but it has {given!r:.60}")
    formula, tensors = Formula(given, earlier, what), [(at, each) for at, each in enumerate(earlier) if each.is_tensor]

    def allocate(values: Values) -> Any:
        made = formula(values)
        if not isinstance(made, torch.Tensor):
            raise LaunchError(f"the function for {what} must make a tensor, as `x.new_empty(shape)`, not {made!r:.60}")
        for at, argument in tensors:
            if values[at] is not None and torch._C._is_alias_of(made, values[at]):
                raise LaunchError(
                    f"the function for {what} must make a new tensor, not give `{argument.name}`'s memory"
                )
        return made

    return allocate


def outline(given: object) -> object:
    """Something that changes when the user edits how an output is made."""
    code = given if isinstance(given, CodeType) else getattr(given, "__code__", None)
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, code.co_varnames, [outline(constant) for constant in code.co_consts]
    return None if callable(given) else given
