"""Repeats a launch of a kernel in CUDA C++ or PTX, by the means that `runtime/shortcuts` has for Python's."""

import struct
from typing import Any

import numpy as np

from rutile.cuda import values
from rutile.cuda.plan import ForeignPlan
from rutile.devices import selection
from rutile.devices.base import ALARMS, Call
from rutile.devices.script import Script, Shortcut
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.runtime.shortcuts import exact
from rutile.runtime.shortcuts.arrays import Given, writer_of
from rutile.runtime.shortcuts.reach import Reach
from rutile.runtime.shortcuts.table import Args, Kwargs, Shortcuts
from rutile.runtime.shortcuts.writing import takes_arrays_of

_LARGEST = {"f": float(np.finfo(np.float32).max), "d": float("inf")}


class ForeignShortcuts(Shortcuts):
    def __init__(self) -> None:
        self._exact, self._flexible = {}, {}

    def _write(self, plan: Any, args: Args, kwargs: Kwargs, reach: Reach) -> Shortcut | None:
        """For new shapes, a full plan is as quick as a flexible shortcut would be."""
        return None if reach is Reach.SHAPES else _write(plan, args, kwargs)


def _write(plan: ForeignPlan, args: Args, kwargs: Kwargs) -> Shortcut | None:
    script, parameters, bound = Script(), plan.function.parameters, plan.bound
    script.act(f"if any({script.constant(ALARMS)}): {script.constant(selection.raise_known_fault)}()")
    script.require(f"len(kwargs) == {len(kwargs)}" if kwargs else "not kwargs")
    positional = script.unpack("args", len(args))
    names = parameters.in_order(positional, {name: script.let(f"kwargs[{script.constant(name)}]") for name in kwargs})
    places, arrays, changing = dict(zip(bound.places, bound.arrays, strict=True)), {}, {}
    for at, (name, value) in enumerate(zip(names, parameters.in_order(args, kwargs), strict=True)):
        _, pointer, by_value = parameters.all[at]
        if pointer and at in places:
            if pointer.alignment > WIDEST_ACCESS:  # which is as far as a shortcut looks at an address
                return None
            arrays[at] = Given(name, value, places[at].info, not pointer.is_const)
        elif pointer and value is None:
            script.require(f"{name} is None")
        elif by_value:
            changing[at] = _converted(script, by_value, name, value)
        else:
            return None
    if not (takes_arrays_of(plan.work()) and all(map(writer_of, arrays.values()))):
        return None
    if not arrays:
        script.require(f"{script.constant(selection.current_device)}() is {script.constant(plan.device)}")
    variables = [Given(script.constant(each), each, each._info(), writes) for each, writes in plan.variables()]
    arguments = bound.with_addresses([array.info for array in bound.arrays])
    call = Call(plan.executable(), plan.grid, plan.shared_bytes, arguments, changing, "", (), {})
    exact.write_call(script, plan.device, call, arrays, variables)
    return script.finish()


def _converted(script: Script, wanted: values.Value, variable: str, value: object) -> str:
    """The common conversions are written out. The others call what the planner calls."""
    script.require(f"type({variable}) is {script.constant(type(value))}")
    if (type(value) is int or isinstance(value, np.integer)) and (limits := wanted.integers):
        integer = variable if type(value) is int else script.let(f"int({variable})")
        script.require(f"{limits.start} <= {integer} < {limits.stop}")
        return script.let(f"{integer} & {256 ** struct.calcsize(wanted.field) - 1}")
    if type(value) is float and wanted.field in _LARGEST:
        script.require(f"not {script.constant(_LARGEST[wanted.field])} < abs({variable}) < {script.constant(np.inf)}")
        return variable
    if isinstance(wanted, values.Number) and type(value) is wanted.type.python_class and wanted.field in _LARGEST:
        return variable
    return script.let(f"{script.constant(wanted.convert)}('', {variable})")
