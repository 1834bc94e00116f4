"""Reads and assigns variables, by Python's rules of scope."""

from types import FunctionType

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
from rutile.frontend import merge, reads
from rutile.frontend.casts import machine
from rutile.frontend.context import Context, Frame
from rutile.frontend.values import UNSET, Closure, Generator, IfSet, Unusable, Value, View
from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.language.numbers import PY_BOOL

_CUDA_NAMES = {
    "threadIdx": "thread.idx",
    "blockIdx": "block.idx",
    "blockDim": "block.dim",
    "gridDim": "grid.dim",
    "__syncthreads": "block.sync",
    "syncthreads": "block.sync",
    "syncwarp": "warp.sync",
    "atomicAdd": "atomic.add",
    "atomicCAS": "atomic.compare_exchange",
    "cas": "atomic.compare_exchange",
}
_OWN_MODULES = ("thread", "block", "cluster", "grid", "warp", "atomic")


def _owner(frame: Frame | None, name: str) -> Frame | None:
    """The frame that holds the variable; None if it is the host's."""
    while frame and name not in frame.definition.local_names:
        frame = None if name in frame.definition.global_names else frame.enclosing
    return frame


def read(cx: Context, name: str) -> Value:
    owner = _owner(cx.frame, name)
    if owner is None:
        return _read_host(cx, cx.frame.function, name)
    value = cx.variables.get((owner, name), UNSET)
    if value is UNSET and owner.outlives_call and not owner.is_in(cx.variables):
        raise CompileError(
            f"`{name}` belongs to a call that another turn of a loop made",
            help="carry the captured values through the loop, and make the function where it is used",
        )
    if isinstance(value, Unusable):
        raise CompileError(f"`{name}` {value.reason}", help=value.help, labels=value.labels)
    if isinstance(value, IfSet):
        failure = ops.Failure(UnboundLocalError, f"`{name}` is unset, because the loop that sets it was empty")
        cx.builder.check(machine(cx.builder, value.is_set, PY_BOOL), failure)
        return merge.invalidate_unless(cx.builder, value.value, value.is_set)
    return value


def mangled(cx: Context, name: str) -> str:
    """Inside a class, `__x` stands for `_Class__x`."""
    if not name.startswith("__") or name.endswith("__"):
        return name
    *outer, _ = cx.frame.function.__code__.co_qualname.split(".")
    classes = [part for part, after in zip(outer, [*outer[1:], ""], strict=False) if "<locals>" not in (part, after)]
    return f"_{classes[-1].lstrip('_')}{name}" if classes and classes[-1].lstrip("_") else name


def _read_host(cx: Context, function: FunctionType, name: str) -> Value:
    if mangled(cx, name) != name:
        raise CompileError(f"inside a class, `{name}` stands for another name", help="give it one leading underscore")
    guard, namespace, built_in = not cx.frame.is_library, function.__globals__, reads.BUILT_IN
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells and name not in cx.frame.definition.global_names:
        cell = cells[name]
        found = cx.host.read(cell, None, name, reads.Capture(cell), guard=guard)
    else:
        found = cx.host.read(namespace, name, name, reads.Global(namespace, name), guard=guard)
    if found:
        return found
    known = [*(variable for frame, variable in cx.variables if frame is cx.frame), *cells, *namespace, *built_in]
    help = cuda_spelling(name) or did_you_mean(name, known)
    if name in _OWN_MODULES:
        help = f"add `from rutile import {name}`"
    raise CompileError(f"name `{name}` is not defined", help=help)


def cuda_spelling(name: str) -> str | None:
    return f"Rutile calls it `{_CUDA_NAMES[name]}`" if name in _CUDA_NAMES else None


def assign(cx: Context, name: str, value: Value) -> None:
    owner = _assignable_owner(cx, name)
    if isinstance(value, View) and not cx.frame.is_library:
        _name_allocation(value, name)
    if owner is not cx.frame:
        keep_captures_alive(cx, value)
    cx.variables[owner, name] = value


def _name_allocation(view: View, name: str) -> None:
    """Messages call a shared or local array by the first variable that holds the whole of it."""
    array = view.base.machine
    if isinstance(array, Allocation) and array.name == array.array_type.space and len(view.axes) == len(array.shape):
        array.name = name


def delete(cx: Context, name: str) -> None:
    read(cx, name)
    del cx.variables[_assignable_owner(cx, name), name]


def _assignable_owner(cx: Context, name: str) -> Frame:
    if (owner := _owner(cx.frame, name)) and not owner.is_on_host:
        return owner
    raise CompileError(
        f"a kernel cannot assign to `{name}`, which lives on the host", help="store the result in a `MutArray`"
    )


def keep_captures_alive(cx: Context, escaping: Value, seen: set[Frame] | None = None) -> None:
    """A closure or generator that leaves its call still needs that call's variables, and those in them need theirs."""
    seen = set() if seen is None else seen
    for part in escaping.walk():
        frame = part.frame if isinstance(part, Closure | Generator) else None
        while frame and frame not in seen:
            seen.add(frame)
            frame.outlives_call = True
            for name in frame.definition.local_names:
                keep_captures_alive(cx, cx.variables.get((frame, name), UNSET), seen)
            frame = frame.enclosing
