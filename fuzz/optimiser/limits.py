"""Finds the launch that lies farthest from another, in one number, and still runs its code.

A launch test that is too weak, even by one, is wrong there first.
"""

import numpy as np

from fuzz.harness.effects import form_of
from fuzz.optimiser.launches import ARRAYS


def pushed(launch, compiled, case, arguments):
    """The launch with its `push` carried out. `compiled` is the kernel's `Launch` with every pass."""
    (name, axis, direction, overshoots), names = launch.push, case.parameters()
    launch = launch._replace(push=None)
    if name not in names:
        return launch
    form, numbers = form_of(compiled, arguments)
    arrays, value = [one for one in names if one in ARRAYS], launch.values[name]
    before = names[: names.index(name)]  # arrays come first
    position = 3 + axis + sum(arguments[at].ndim if one in arrays else 1 for at, one in enumerate(before))
    if name in arrays:
        end = 2**40 if direction > 0 and value.layout == "broadcast" and not axis else 0
    else:
        limits = np.iinfo(case.scalar_type(name))
        end = limits.max if direction > 0 else limits.min

    def holds(number):
        return form.test.holds([*numbers[:position], number, *numbers[position + 1 :]])

    near, far = int(numbers[position]), end
    while abs(far - near) > 1 and not holds(far):
        middle = (near + far) // 2
        near, far = (middle, far) if holds(middle) else (near, middle)
    number = far if overshoots or holds(far) else near
    if name in arrays:
        number = value._replace(shape=(*value.shape[:axis], number, *value.shape[axis + 1 :]))
    return launch._replace(values=launch.values | {name: number})
