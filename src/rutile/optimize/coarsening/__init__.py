"""Runs several of the user's threads in one real thread, whose accesses can then be 16 bytes wide.

The kernel is free of races and its threads never communicate, so any interleaving of them is right. A group of adjacent
threads goes through it in step (`fusing`), behind one test that it agrees on the guards (`assumptions`). The few groups
that do not, at tails and borders, go `one_by_one`. `choosing` picks the group's shape, if any pays.
"""

from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.coarsening.choosing import Chooser
from rutile.optimize.coarsening.loops import normalise_loops
from rutile.optimize.coarsening.questions import Questions
from rutile.optimize.coarsening.source import may_fuse, prepare
from rutile.optimize.layouts import Layout
from rutile.optimize.premises import Premises


def coarsen(kernel: ops.Kernel, premises: Premises, layouts: Mapping[Allocation, Layout]) -> ops.Kernel:
    """The kernel itself, where coarsening is not allowed or would not pay."""
    if not may_fuse(kernel):
        return kernel
    questions = Questions(kernel, premises)
    source = prepare(kernel, questions)
    normalise_loops(source, questions)
    fusion = Chooser(source, questions, layouts).best()
    return fusion.kernel if fusion else kernel
