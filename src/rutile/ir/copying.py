"""Copies a kernel, so that a pass can change one copy and leave the other."""

import copy
import dataclasses
from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Value


def copy_kernel(kernel: ops.Kernel, renamed: Mapping[Value, Value] | None = None) -> ops.Kernel:
    """The ops are new, and the values are the same, but for the operands that are `renamed`."""
    copies: dict[ops.Op, ops.Op] = {}
    rename = (renamed or {}).get

    def copy_region(region: ops.Region) -> ops.Region:
        return ops.Region(list(region.parameters), [copy_op(op) for op in region.ops])

    def copy_op(op: ops.Op) -> ops.Op:
        twin = copies[op] = copy.copy(op)
        twin.operands = [rename(operand, operand) for operand in op.operands]
        twin.regions = [copy_region(region) for region in op.regions]
        if isinstance(twin, ops.Jump):
            twin.target = copies[twin.target]
        return twin

    return dataclasses.replace(kernel, body=copy_region(kernel.body))
