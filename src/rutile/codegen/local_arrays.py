"""Keeps the zeroing of a local array from being what forces it out of registers.

An array stays in registers only if every index is a constant, and LLVM alone unrolls a fill of about 100 elements.
"""

import math

from rutile.codegen.target import size_in_bytes
from rutile.ir import ops
from rutile.ir.values import Allocation, Const

_REGISTER_BYTES = 255 * 4  # of a thread


def turns_of_a_fill(loop: ops.For) -> int | None:
    """Of a loop that only sets a small local array to constants, and so should be unrolled whole."""
    if not all(map(_is_part_of_a_fill, ops.Region(ops=[loop]).walk())):
        return None
    counts = [_turns(op) for op in ops.Region(ops=[loop]).walk() if isinstance(op, ops.For)]
    return counts[0] if 0 < math.prod(counts) <= _REGISTER_BYTES else None


def _turns(loop: ops.For) -> int:
    start, stop, step = (int(bound.literal) for bound in loop.operands[:3] if isinstance(bound, Const))
    return max(stop - start, 0) if step == 1 else 0


def _is_part_of_a_fill(op: ops.Op) -> bool:
    if isinstance(op, ops.Store):
        if not (isinstance(op.array, Allocation) and op.array.array_type.space == "local"):
            return False
        return size_in_bytes(op.array) <= _REGISTER_BYTES and isinstance(op.values[0], Const)
    return isinstance(op, ops.For | ops.Continue) and all(isinstance(operand, Const) for operand in op.operands)
