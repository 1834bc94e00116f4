"""Allocates what an op returns. The same code is its fake implementation, on tensors with symbolic sizes."""

import builtins
import dis
import secrets
from collections.abc import Callable, Iterator, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import torch

from rutile.diagnostics.errors import LaunchError
from rutile.torch.formulas import Formula, Values, place_of_tensor
from rutile.torch.schema import Argument

_PLAIN = (bool, int, float, complex, str, bytes, torch.dtype, torch.device, torch.memory_format)
_LIBRARIES = ("builtins", "math", "numpy", "rutile", "torch")
_THIS_PROCESS = secrets.token_hex()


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
        if made.requires_grad:
            raise LaunchError(f"the function for {what} must make a tensor that needs no gradient: `detach()` it")
        for at, argument in tensors:
            if values[at] is not None and torch._C._is_alias_of(made, values[at]):
                raise LaunchError(
                    f"the function for {what} must make a new tensor, not give `{argument.name}`'s memory"
                )
        return made

    return allocate


def outline(given: object, enclosing: tuple[object, ...] = ()) -> object:
    """Something that differs between processes if an output may be made otherwise in them.

    For a function that is its code and the values that it reads. What cannot be told differs in every process.
    """
    if given is None or given is ... or type(given) in _PLAIN:
        return repr(given)
    if isinstance(given, tuple):
        return [outline(item, enclosing) for item in given]
    if isinstance(given, CodeType):
        return given.co_code, given.co_names, given.co_varnames, outline(given.co_consts)
    if isinstance(given, ModuleType | type | FunctionType | BuiltinFunctionType):
        module = given.__name__ if isinstance(given, ModuleType) else str(given.__module__)
        if module.partition(".")[0] in _LIBRARIES:
            return module, given.__name__
    if not isinstance(given, FunctionType):
        return _THIS_PROCESS
    if given in enclosing:
        return enclosing.index(given)
    try:
        captures = tuple(cell.cell_contents for cell in given.__closure__ or ())
    except ValueError:  # one is not set yet
        return _THIS_PROCESS
    known = vars(builtins) | given.__globals__
    read = tuple(known.get(name, _THIS_PROCESS) for name in _globals(given.__code__))
    defaults = given.__defaults__, tuple((given.__kwdefaults__ or {}).items())
    return outline((given.__code__, captures, read, defaults), (*enclosing, given))


def _globals(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals(constant)
