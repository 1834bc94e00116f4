"""Copies a kernel or an op, so that a pass can change one copy and leave the other."""

import dataclasses
from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation, Const, Value


def copy_kernel(kernel: ops.Kernel, renamed: Mapping[Value, Value] | None = None) -> ops.Kernel:
    """The ops are new, and the values are the same, but for the operands that are `renamed`."""
    return dataclasses.replace(kernel, body=_copy_region(kernel.body, renamed or {}, {}))


def free_values(op: ops.Op) -> list[Value]:
    """The numbers that the op and those in it take from outside, but for constants."""
    everything = list(ops.Region(ops=[op]).walk())
    own = {result for inner in everything for result in inner.results}
    own.update(parameter for inner in everything for region in inner.regions for parameter in region.parameters)
    used = dict.fromkeys(operand for inner in everything for operand in inner.operands)
    return [value for value in used if value not in own and not isinstance(value, Const | Allocation)]


def fresh_copy(op: ops.Op, names: dict[Value, Value], targets: dict[ops.Op, ops.Op] | None = None) -> ops.Op:
    """A copy that defines new values, which are added to `names`. Its operands and jumps' targets are renamed."""
    targets = {} if targets is None else targets

    def define(values: list[Value]) -> list[Value]:
        names.update((value, Value(value.type)) for value in values)
        return [names[value] for value in values]

    twin = targets[op] = _twin(op)
    twin.operands = [names.get(operand, operand) for operand in op.operands]
    twin.regions = [
        ops.Region(define(region.parameters), [fresh_copy(inner, names, targets) for inner in region.ops])
        for region in op.regions
    ]
    twin.results = define(op.results)
    if isinstance(twin, ops.Jump):
        twin.target = targets.get(twin.target, twin.target)
    return twin


def _twin(op: ops.Op) -> ops.Op:
    """As `copy.copy`, which takes several times as long."""
    twin = object.__new__(type(op))
    twin.__dict__ = op.__dict__.copy()
    return twin


def _copy_region(region: ops.Region, renamed: Mapping[Value, Value], copies: dict[ops.Op, ops.Op]) -> ops.Region:
    twins = []
    for op in region.ops:
        twins.append(twin := copies.setdefault(op, _twin(op)))
        twin.operands = [renamed.get(operand, operand) for operand in op.operands] if renamed else list(op.operands)
        twin.regions = [_copy_region(nested, renamed, copies) for nested in op.regions] if op.regions else []
        if isinstance(twin, ops.Jump):
            twin.target = copies[twin.target]
    return ops.Region(list(region.parameters), twins)
