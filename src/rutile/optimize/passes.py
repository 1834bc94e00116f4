"""The optimisations in order. They run for one launch of a kernel that has been proved free of races."""

from collections.abc import Sequence
from dataclasses import replace

from rutile.ir import ops
from rutile.ir.copying import copy_kernel
from rutile.ir.verify import verify
from rutile.optimize.batching import batch_loops
from rutile.optimize.bounds import Bounds, remove_checks
from rutile.optimize.coarsening import coarsen
from rutile.optimize.dead_code import remove_dead_code
from rutile.optimize.layouts import Layout
from rutile.optimize.narrowing import narrow
from rutile.optimize.premises import Premises
from rutile.optimize.switches import Pass
from rutile.optimize.vectors import vectorise


def optimise(
    kernel: ops.Kernel, premises: Premises, layouts: Sequence[Layout], passes: Pass
) -> tuple[ops.Kernel, Bounds]:
    """A faster copy of the kernel, for launches that pass `premises.test()` and whose arrays have these layouts."""
    if Pass.UNIT_STRIDES not in passes:
        layouts = [Layout(is_compact=layout.is_compact) for layout in layouts]
    found = dict(zip(kernel.arrays, layouts, strict=True))
    kernel = replace(
        copy_kernel(kernel),
        dense=frozenset(array for array in found if found[array].is_dense),
        compact=frozenset(array for array in found if found[array].is_compact and Pass.NARROWING in passes),
        is_unaliased=Pass.NO_ALIAS in passes,
    )
    bounds = remove_checks(kernel, premises) if Pass.BOUNDS in passes else Bounds.all_left(kernel)
    remove_dead_code(kernel)
    if Pass.COARSENING in passes:
        kernel = coarsen(kernel, premises, found)
    if Pass.VECTORS in passes:
        vectorise(kernel, premises, found)
    if Pass.BATCHING in passes:
        remove_dead_code(kernel)
        batch_loops(kernel)
    if passes & (Pass.NARROWING | Pass.DIVISION):
        remove_dead_code(kernel)
        narrow(kernel, premises, passes)
    remove_dead_code(kernel)
    verify(kernel)
    return kernel, bounds
