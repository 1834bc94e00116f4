"""Writes the shortcut for a launch that has been planned and run."""

from collections.abc import Mapping, Sequence

from rutile.devices import selection
from rutile.devices.base import ALARMS, Device
from rutile.devices.script import Script, Shortcut
from rutile.diagnostics.errors import Error
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.signature import captured_numbers
from rutile.runtime.arguments import CapturedArgument
from rutile.runtime.parameters import Parameters
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts import exact, flexible
from rutile.runtime.shortcuts.arguments import Leaves, Unsupported
from rutile.runtime.shortcuts.arrays import Given, writer_of
from rutile.runtime.shortcuts.constants import expression_for, require_guard
from rutile.runtime.shortcuts.reach import Reach
from rutile.runtime.work import Work

_MOST_ARRAYS = 64  # every pair of them may need a check


def write(
    plan: Plan, parameters: Parameters, args: Sequence[object], kwargs: Mapping[str, object], reach: Reach
) -> Shortcut | None:
    """None if the launch takes more than checks and one call, or has an argument that only the planner can read."""
    if not (_is_one_call(plan, plan.device) and _is_as_planned(plan, parameters, args, kwargs)):
        return None
    script = Script()
    script.act(f"if any({script.constant(ALARMS)}): {script.constant(selection.raise_known_fault)}()")
    grid, source = script.unpack("args", 2) if reach is Reach.SHAPES else ("", "args")
    leaves = Leaves(script, plan.variant.pinned)
    try:
        leaves.bind(parameters, plan.signature, source, args, kwargs)
        _require_device(script, plan, len(leaves.arrays))
        for guard in plan.variant.program.guards:
            require_guard(script, guard)
        arrays = _arrays(script, plan, leaves)
        if reach is Reach.SHAPES:
            flexible.finish(script, plan, grid, arrays, leaves.scalars)
        else:
            exact.finish(script, plan, arrays, leaves.scalars, widens=reach is Reach.SCALARS)
    except Unsupported:
        return None
    return script.finish() if _is_as_planned(plan, parameters, args, kwargs) else None


def _is_as_planned(plan: Plan, parameters: Parameters, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    """Another thread may have changed a list, a record or a closure since. Its new values must not get the old code."""
    try:
        signature, _ = parameters.bind(args, kwargs)
    except Error:
        return False
    now, then = (fingerprint([*captured_numbers(each)]) for each in (signature, plan.signature))
    return signature == plan.signature and now == then


def _arrays(script: Script, plan: Plan, leaves: Leaves) -> list[Given]:
    reads = [array.read for array in plan.variant.program.captured]
    found = [*leaves.arrays, *((script.let(expression_for(script, read)), read()) for read in reads)]
    pairs = enumerate(zip(found, plan.arguments.arrays, strict=True))
    arrays = [Given(*leaf, array.info, at in plan.mutable) for at, (leaf, array) in pairs]
    if not all(map(writer_of, arrays)):
        raise Unsupported
    return arrays


def _is_one_call(plan: Plan, device: Device) -> bool:
    if plan.variant.program.takes_contiguous_arrays and any(array.info.is_empty for array in plan.arguments.arrays):
        return False  # whose address the planner may have to replace
    return not (plan.claims or plan.arguments.is_typed_by_value) and takes_arrays_of(plan.work(device))


def takes_arrays_of(work: Work) -> bool:
    """Whether nothing is staged or waited for, and only buffers have memory of Rutile's."""
    arrays = work.arrays
    return not (
        len(arrays) > _MOST_ARRAYS
        or (work.waits and (work.device.is_gpu or not arrays))
        or any(array.allocation and array.owner is not array.allocation for array in arrays)
    )


def _require_device(script: Script, plan: Plan, passed: int) -> None:
    """A GPU array among the arguments settles where a launch runs. One that the kernel captures may come too late."""
    if not plan.owning_device:
        script.require(f"{script.constant(selection.current_device)}() is {script.constant(plan.device)}")
    elif all(isinstance(array, CapturedArgument) for array in plan.arguments.arrays[:passed]):
        script.require(f"not {script.constant(selection.current_interpreter)}()")
