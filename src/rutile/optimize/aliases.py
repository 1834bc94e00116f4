"""Compiles an in-place launch: arguments that are the very same view become one allocation."""

import copy
import dataclasses
from collections.abc import Iterable

from rutile.ir import ops
from rutile.ir.values import Value


def merge_arrays(kernel: ops.Kernel, pairs: Iterable[tuple[int, int]]) -> ops.Kernel:
    """A copy of the kernel that, for each pair of positions, uses the second array wherever it used the first."""
    renamed: dict[Value, Value] = {}
    for duplicate, original in pairs:
        old, new = kernel.arrays[duplicate], kernel.arrays[original]
        renamed.update(zip([old, *old.shape], [new, *new.shape], strict=True))
    copies: dict[ops.Op, ops.Op] = {}

    def copy_region(region: ops.Region) -> ops.Region:
        return ops.Region(list(region.parameters), [copy_op(op) for op in region.ops])

    def copy_op(op: ops.Op) -> ops.Op:
        twin = copies[op] = copy.copy(op)
        twin.operands = [renamed.get(operand, operand) for operand in op.operands]
        twin.regions = [copy_region(region) for region in op.regions]
        if isinstance(twin, ops.Jump):
            twin.target = copies[twin.target]
        return twin

    return dataclasses.replace(kernel, body=copy_region(kernel.body))
