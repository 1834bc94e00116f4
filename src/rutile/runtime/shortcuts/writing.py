"""Writes the shortcut for a launch that has been planned and run."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

from rutile.devices import selection
from rutile.devices.base import ALARMS, DEFAULT_STREAM, Call, Device
from rutile.devices.script import Script, Shortcut
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.runtime import streams
from rutile.runtime.arguments import CapturedArgument
from rutile.runtime.parameters import Parameters
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.arguments import Leaves, Unsupported
from rutile.runtime.shortcuts.arrays import Given, Writer, writer_for
from rutile.runtime.shortcuts.constants import expression_for, require_guard
from rutile.runtime.shortcuts.scalars import require_covered

_MOST_ARRAYS = 64  # every pair of them may need a check


def write(
    plan: Plan, parameters: Parameters, args: Sequence[object], kwargs: Mapping[str, object], *, widens: bool
) -> Shortcut | None:
    """None if the launch takes more than checks and one call, or has an argument that only the planner can read."""
    device, program, script = plan.device, plan.variant.program, Script()
    if not _is_one_call(plan, device):
        return None
    script.act(f"if any({script.constant(ALARMS)}): {script.constant(selection.raise_known_fault)}()")
    leaves = Leaves(script, plan.variant.pinned)
    try:
        leaves.bind(parameters, plan.signature, args, kwargs)
        _require_device(script, plan, len(leaves.arrays))
        for guard in program.guards:
            require_guard(script, guard)
        captured = [(script.let(expression_for(script, array.read)), array.read()) for array in program.captured]
        pairs = enumerate(zip([*leaves.arrays, *captured], plan.arguments.arrays, strict=True))
        arrays = [Given(*leaf, array.info, at in plan.mutable) for at, (leaf, array) in pairs]
        addresses, stream = _find(script, arrays)
    except Unsupported:
        return None
    _require_alignments(script, arrays, addresses)
    _require_separation(script, arrays, addresses)
    form = plan.tailored(device)
    require_covered(script, plan, form.test, leaves.scalars, widens=widens)

    grid, arguments = plan.real_call(form.program, [array.info for array in arrays])
    *starts, end = itertools.accumulate((1 + 2 * len(array.info.shape) for array in arrays), initial=0)
    changing = dict(zip(starts, addresses, strict=True))
    changing.update(enumerate((scalar.variable for scalar in leaves.scalars), end))
    executable = plan.executable(device, form.program)
    device.write_call(script, Call(executable, grid, plan.shared.size, arguments, changing, stream))
    return script.finish()


def _is_one_call(plan: Plan, device: Device) -> bool:
    """Whether nothing is validated, copied, waited for, or ordered against another stream."""
    arrays = [array.info for array in plan.arguments.arrays]
    return not (
        plan.claims
        or plan.arguments.is_typed_by_value
        or len(arrays) > _MOST_ARRAYS
        or plan.waits(device)
        or streams.choose(arrays, plan.mutable)[1]
    )


def _require_device(script: Script, plan: Plan, passed: int) -> None:
    """A GPU array among the arguments settles where a launch runs. One that the kernel captures may come too late."""
    if not plan.owning_device:
        script.require(f"{script.constant(selection.current_device)}() is {script.constant(plan.device)}")
    elif all(isinstance(array, CapturedArgument) for array in plan.arguments.arrays[:passed]):
        script.require(f"not {script.constant(selection.current_interpreter)}()")


def _find(script: Script, arrays: Sequence[Given]) -> tuple[list[str], str]:
    """Checks the arrays. Gives their addresses, and the stream that all their frameworks must be on."""
    positions: dict[Writer, list[int]] = defaultdict(list)
    for at, array in enumerate(arrays):
        if not (writer := writer_for(cast(Any, type(array.value)))):
            raise Unsupported
        positions[writer].append(at)
    addresses, found_streams = dict[int, str](), []
    for writer, own in positions.items():
        found = writer(script, [arrays[at] for at in own])
        addresses.update(zip(own, map(script.let, found.addresses), strict=True))
        found_streams.append(found.stream)
    first, *others = dict.fromkeys(found_streams or [str(DEFAULT_STREAM)])
    stream = script.let(first)
    script.require(*(f"{other} == {stream}" for other in others))
    return [addresses[at] for at in range(len(arrays))], stream


def _require_alignments(script: Script, arrays: Sequence[Given], addresses: Sequence[str]) -> None:
    """Each is neither worse than before, which would be wrong, nor better, which could be faster."""
    alignments = {
        address: math.gcd(array.info.address, WIDEST_ACCESS) for array, address in zip(arrays, addresses, strict=True)
    }
    if widest := [address for address, alignment in alignments.items() if alignment == WIDEST_ACCESS]:
        script.require(f"not ({' | '.join(widest)}) & {WIDEST_ACCESS - 1}")
    for address, alignment in alignments.items():
        if alignment < WIDEST_ACCESS:
            script.require(f"{address} & {2 * alignment - 1} == {alignment}")


def _require_separation(script: Script, arrays: Sequence[Given], addresses: Sequence[str]) -> None:
    """Arrays whose ranges of bytes were apart must stay apart. Merged or interleaved ones must keep their distance."""
    occupied = [(array, address) for array, address in zip(arrays, addresses, strict=True) if not array.info.is_empty]
    for (a, a_address), (b, b_address) in itertools.combinations(occupied, 2):
        if a_address == b_address or not (a.is_mutable or b.is_mutable):
            continue
        (a_low, a_high), (b_low, b_high) = a.info.byte_range(), b.info.byte_range()
        distance, now = f"{a_address} - {b_address}", a.info.address - b.info.address
        least, most = now + b_low - a_high, now + b_high - a_low  # the distances at which they only touch
        if least < now < most:
            script.require(f"{distance} == {script.constant(now)}")
        else:
            script.require(f"not {script.constant(least)} < {distance} < {script.constant(most)}")
