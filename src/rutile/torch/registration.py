"""Names an op and registers it with PyTorch's dispatcher.

A name is never reused or withdrawn: graphs that were compiled or exported, and the user's variables, may still hold it.
"""

import hashlib
import itertools
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch

from rutile.diagnostics.errors import LaunchError
from rutile.runtime.kernel import Kernel
from rutile.runtime.launch import Launch
from rutile.torch import outputs, schema
from rutile.torch.autograd import Autograd
from rutile.torch.backward import steps_of
from rutile.torch.operators import Operator

_NAMESPACE = "rutile"

_libraries: list[Any] = []  # dropping one would withdraw its op
_operators: dict[Any, Operator] = {}


def define(
    kernel: object, made: object, over: object, grid: object, backward: object, name: object
) -> Callable[..., Any]:
    if not isinstance(kernel, Kernel):
        help = "give its grid as `over=` or `grid=`" if isinstance(kernel, Launch) else "apply `rt.kernel` first"
        raise LaunchError(f"`custom_op` takes a kernel, not an object of type `{type(kernel).__name__}`: {help}")
    if not isinstance(made := {} if made is None else made, Mapping):
        raise LaunchError(f'`outputs` must be a dict, such as `{{"out": "x"}}`, but it is {made!r:.60}')
    operator = Operator(kernel, made, over, grid)
    given = [] if backward is None else backward if isinstance(backward, list | tuple) else [backward]
    if given and operator.mutated:
        written = operator.inputs[operator.mutated[0]].name
        raise LaunchError(
            f"PyTorch allows no backward for an op that writes an argument, as `{operator.name}` does `{written}`: "
            f'have the op allocate it, as in `outputs={{"{written}": ...}}`'
        )
    steps = steps_of(operator, [_backward_operator(each, over is None and grid is None) for each in given])
    traced = operator.schema, [*made], [*map(outputs.outline, made.values())], [str(step.operator.op) for step in steps]
    _register(operator, Autograd(operator, steps), *_free_name(name, operator.name, traced))
    op: Callable[..., Any] = operator.op
    return op


def _backward_operator(given: Any, has_default_grid: bool) -> Operator:
    if isinstance(given, Kernel):
        if not has_default_grid:
            raise LaunchError(
                f"the op has its own `over` or `grid`, so its backward needs one too: write "
                f"`backward=rt.torch.custom_op({given.__name__}, over=...)`"
            )
        given = define(given, None, None, None, None, None)
    if not isinstance(given, torch._ops.OpOverload) or given not in _operators:
        raise LaunchError(f"`backward` takes kernels and ops from `custom_op`, but it has {given!r:.60}")
    return _operators[given]


def _free_name(given: object, default: str, traced: object) -> tuple[str, str, str]:
    """The namespace, the name and the overload's name.

    `torch.compile` keeps graphs on disk by the names of their ops. So unless the user names one, its overload is named
    for all that a graph holds of it, and an edit to that cannot meet a graph from an earlier process.
    """
    if given is None:
        namespace, stem = _NAMESPACE, re.sub(r"\W", "_", default, flags=re.ASCII)
        overload = "v" + hashlib.sha256(repr(traced).encode()).hexdigest()[:8]
    else:
        match = re.fullmatch(r"(\w+)::(\w+)", str(given), re.ASCII)
        if not (match and schema.parsed(f"{given}() -> ()")) or _is_reserved(match[1]):
            raise LaunchError(f'`name` must be like "mylib::{default}", in a namespace of yours, but it is {given!r}')
        namespace, stem, overload = match[1], match[2], ""
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    taken = getattr(torch.ops, namespace)
    free = next(each for each in names if schema.parsed(f"{namespace}::{each}() -> ()") and not hasattr(taken, each))
    if given is not None and free != stem:
        warnings.warn(f"there is an op `{given}` already, so this one is `{namespace}::{free}`", stacklevel=4)
    return namespace, free, overload


def _is_reserved(namespace: str) -> bool:
    is_namespace = isinstance(getattr(torch.ops, namespace, None), type(torch.ops.aten))
    return namespace in ("aten", "prim", "prims", "_") or not is_namespace


def _register(operator: Operator, autograd: Autograd, namespace: str, name: str, overload: str) -> None:
    library, full = torch.library.Library(namespace, "FRAGMENT"), f"{name}.{overload}" if overload else name
    library.define(full + operator.schema, tags=[torch.Tag.pt2_compliant_tag])
    library.impl(full, operator.on_cpu, "CPU")
    library.impl(full, operator.on_gpu, "CUDA")
    library.impl(full, autograd.__call__, "Autograd", with_keyset=True)
    torch.library.register_fake(f"{namespace}::{full}", operator.fake, lib=library)
    operator.op = getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")
    _libraries.append(library)
    _operators[operator.op] = operator


def _hide_from_dynamo() -> None:
    """Where `torch.compile` falls back to running a frame, it would try to trace these, and the compiler beneath them.

    `torch.compiler.disable` would do, but for seconds of imports and a cost on each call.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    for function in (Operator.on_cpu, Operator.on_gpu, Autograd.__call__, Autograd._backward):
        frames.set_code_exec_strategy(function.__code__, skip)


_hide_from_dynamo()
