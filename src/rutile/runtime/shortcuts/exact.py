"""Finishes a shortcut for one grid, and for arrays with the shapes and strides that they have now."""

import itertools
import math
from collections.abc import Mapping, Sequence

from rutile.devices.addresses import Alignment, Apart, Condition, Distance
from rutile.devices.base import Call, Device
from rutile.devices.script import Script
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.arrays import Given, bump_versions, find, is_tensor
from rutile.runtime.shortcuts.queueing import queueing
from rutile.runtime.shortcuts.scalars import Scalar, require_covered
from rutile.runtime.shortcuts.tensors import native_form


def finish(script: Script, plan: Plan, given: Sequence[Given], scalars: Sequence[Scalar], *, widens: bool) -> None:
    device, form = plan.device, plan.tailored(plan.device)
    free = dict(enumerate(scalars, len(plan.numbers) - len(plan.arguments.scalars)))
    require_covered(script, plan, form.test, free, widens=widens)

    executable = plan.executable(device, form.program)
    *starts, end = itertools.accumulate((1 + 2 * len(array.info.shape) for array in given), initial=0)
    changing = dict(enumerate((scalar.variable for scalar in scalars), end))
    grid, arguments = plan.real_call(form.program, [array.info for array in given])
    call = Call(executable, grid, plan.shared.size, arguments, changing, "", (), {})
    write_call(script, device, call, dict(zip(starts, given, strict=True)))


def write_call(
    script: Script, device: Device, call: Call, arrays: Mapping[int, Given], unpassed: Sequence[Given] = ()
) -> None:
    """Completes a call that has only its scalars. `arrays` go by the positions of their addresses among its arguments.

    `unpassed` are buffers that the kernel uses although they are not arguments.
    """
    is_native, given = device.reads_tensors(call.executable), list(arrays.values())
    changing, tensors = dict(call.changing), {}
    for at, array in arrays.items():
        if is_native and is_tensor(array) and (tensor := native_form(array.value, array.info)):
            tensors[at] = array.variable, tensor
        else:
            changing[at] = _require_form(script, array)
    with queueing(script, device, [*given, *unpassed]) as stream:
        call = call._replace(changing=changing, stream=stream, conditions=_conditions(arrays), tensors=tensors)
        if not is_native:  # whose call may raise, having written
            bump_versions(script, given)
        device.write_call(script, call)
    if is_native:  # whose call may yet refuse the launch
        bump_versions(script, given)


def _require_form(script: Script, array: Given) -> str:
    """Gives its address."""
    info, (address, shape, strides, room) = array.info, find(script, array)
    script.require(f"{shape} == {script.constant(info.shape)}", f"{strides} == {script.constant(info.strides)}")
    if room:
        script.require(f"{script.constant(info.footprint().high)} <= {room}")
    return address


def _conditions(arrays: Mapping[int, Given]) -> list[Condition]:
    """No alignment may be worse than before, which would be wrong, or better, which could be faster.

    Arrays whose ranges of bytes were apart must stay apart. Merged or interleaved ones must keep their distance.
    """
    conditions: list[Condition] = []
    for at, array in arrays.items():
        alignment = math.gcd(array.info.address, WIDEST_ACCESS)
        conditions.append(Alignment(at, min(2 * alignment, WIDEST_ACCESS) - 1, alignment % WIDEST_ACCESS))
    occupied = [(at, array) for at, array in arrays.items() if not array.info.is_empty]
    for (a_at, a), (b_at, b) in itertools.combinations(occupied, 2):
        if a.is_mutable or b.is_mutable:
            a_bytes, b_bytes, distance = a.info.footprint(), b.info.footprint(), a.info.address - b.info.address
            below, above = b_bytes.low - a_bytes.high, b_bytes.high - a_bytes.low  # where they only touch
            meet = below < distance < above
            conditions.append(Distance(a_at, b_at, distance) if meet else Apart(a_at, b_at, below, above))
    return conditions
