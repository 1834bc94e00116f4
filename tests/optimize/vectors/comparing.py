"""Runs a kernel with and without vector accesses, on views that lie between bytes which it must leave alone."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import rutile as rt
from rutile.ir import ops
from rutile.optimize.switches import ALL_PASSES, NO_PASSES, Pass
from tests.support import with_passes

UNCOARSENED = ALL_PASSES & ~Pass.COARSENING


class View(NamedTuple):
    """Part of an array, cut out once the array is on the device."""

    whole: np.ndarray
    index: object = ...


def numbers(shape, dtype=np.float32, seed=0):
    """Small whole numbers, on which arithmetic is exact."""
    return np.random.default_rng(seed).integers(0, 2 if dtype is np.bool_ else 12, shape).astype(dtype)


def noise(count, dtype):
    """Records in which even the padding is set, and no float is a NaN."""
    size = count * dtype.itemsize
    return np.random.default_rng(count).integers(1, 64, size, np.uint8).view(dtype)


def placed(arguments):
    """The bytes of the whole arrays on the device, and the arguments. An array that is given twice is one there."""
    views = [View(argument) if isinstance(argument, np.ndarray) else argument for argument in arguments]
    wholes = {
        id(view.whole): rt.to_device(view.whole.ravel().view(np.uint8)) for view in views if isinstance(view, View)
    }

    def cut_out(whole, index):  # by way of bytes, since copies of records leave out the padding
        raw = wholes[id(whole)]
        layout = replace(raw._layout, shape=whole.shape, strides=whole.strides, dtype=whole.dtype)
        return rt.Buffer(raw._storage, layout)[index]

    return wholes.values(), [cut_out(*view) if isinstance(view, View) else view for view in views]


def optimised(launch, arguments):
    plan = launch._plan(arguments, {})
    return plan.tailored(plan.device).program.kernel


def accesses(kernel):
    """For each array, its accesses in order: `r16 w4` is a load of 16 bytes and then a store of 4."""
    words = defaultdict(list)
    for op in kernel.body.walk():
        if isinstance(op, ops.Access) and not isinstance(op, ops.Atomic):
            size = op.size if isinstance(op, ops.VectorAccess) else op.type.size
            name = getattr(op.array, "name", "either") if op.array.array_type.space == "global" else "shared"
            words[name].append(f"{'r' if op.results else 'w'}{size}")
    return {name: " ".join(words[name]) for name in words}


def compared(kernel, threads, *arguments, passes=UNCOARSENED):
    """The optimised kernel's `accesses`, once every byte that it leaves is seen to be the same as with no passes."""
    outcomes = []
    for chosen in (NO_PASSES, passes):
        launch, (wholes, given) = with_passes(kernel, chosen).over(threads), placed(arguments)
        launch(*given)
        outcomes.append([whole.numpy().tobytes() for whole in wholes])
    assert outcomes[0] == outcomes[1]
    return accesses(optimised(launch, given))
