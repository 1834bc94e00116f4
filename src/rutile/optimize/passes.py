"""The optimisations in order. They run for one launch of a kernel that has been proved free of races."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rutile.ir import ops
from rutile.ir.copying import copy_kernel
from rutile.ir.verify import verify
from rutile.optimize.batching import batch_loops
from rutile.optimize.bounds import Bounds, remove_checks
from rutile.optimize.coarsening import coarsen
from rutile.optimize.dead_code import remove_dead_code
from rutile.optimize.launch_test import LaunchTest
from rutile.optimize.layouts import Layout
from rutile.optimize.narrowing import narrow
from rutile.optimize.premises import Premises
from rutile.optimize.switches import Pass
from rutile.optimize.vectors import vectorise


class Settled(NamedTuple):
    """A kernel after the first pass, which is the slowest, and the same for every device and layout."""

    kernel: ops.Kernel
    premises: Premises
    bounds: Bounds


def settle(kernel: ops.Kernel, numbers: Sequence[Any], passes: Pass) -> Settled:
    kernel, premises = copy_kernel(kernel), Premises(kernel, numbers)
    bounds = remove_checks(kernel, premises) if Pass.BOUNDS in passes else Bounds.all_left(kernel)
    remove_dead_code(kernel)
    return Settled(kernel, premises, bounds)


def optimise(settled: Settled, layouts: Sequence[Layout], passes: Pass) -> tuple[ops.Kernel, LaunchTest]:
    """A faster copy of the kernel, for launches that pass the test and whose arrays have these layouts."""
    kernel, premises = settled.kernel, settled.premises.copy()
    if Pass.UNIT_STRIDES not in passes:
        layouts = [Layout(is_compact=layout.is_compact) for layout in layouts]
    found = dict(zip(kernel.arrays, layouts, strict=True))
    kernel = replace(
        copy_kernel(kernel),
        dense=frozenset(array for array in found if found[array].is_dense),
        compact=frozenset(array for array in found if found[array].is_compact and Pass.NARROWING in passes),
        is_unaliased=Pass.NO_ALIAS in passes,
    )
    if Pass.COARSENING in passes:
        kernel = coarsen(kernel, premises, found)
    if Pass.VECTORS in passes:
        vectorise(kernel, premises, found)
    if passes & (Pass.COARSENING | Pass.VECTORS):
        remove_dead_code(kernel)
    if Pass.BATCHING in passes:
        batch_loops(kernel)
        remove_dead_code(kernel)
    if Pass.NARROWING in passes or (Pass.DIVISION in passes and _divides(kernel)):
        narrow(kernel, premises, passes)
    if Pass.NARROWING in passes:
        remove_dead_code(kernel)
    verify(kernel)
    return kernel, premises.test()


def _divides(kernel: ops.Kernel) -> bool:
    return any(isinstance(op, ops.Binary) and op.kind in ("floordiv", "mod") for op in kernel.body.walk())
