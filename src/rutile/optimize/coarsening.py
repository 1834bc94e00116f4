"""Runs several adjacent threads in one."""

from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.layouts import Layout
from rutile.optimize.premises import Premises


def coarsen(kernel: ops.Kernel, premises: Premises, layouts: Mapping[Allocation, Layout]) -> ops.Kernel:
    """The kernel itself, where coarsening is not allowed or would not pay."""
    return kernel
