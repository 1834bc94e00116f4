"""Merges accesses to adjacent bytes."""

from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.layouts import Layout
from rutile.optimize.premises import Premises


def vectorise(kernel: ops.Kernel, premises: Premises, layouts: Mapping[Allocation, Layout]) -> None:
    """Changes the kernel in place."""
