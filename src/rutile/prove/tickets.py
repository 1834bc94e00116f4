"""Adds the checks on which a proof by tickets rests: that a counter never hands out a number twice."""

from collections.abc import Sequence
from typing import NamedTuple

from rutile.ir import ops
from rutile.ir.builder import Builder
from rutile.ir.copying import copy_kernel
from rutile.ir.values import Const, Value

_HELP = "the kernel is free of races only while its counter gives each thread a range of its own"
_WRAPS = ops.Failure(OverflowError, "this counter held {}, and adding {} wraps it around", _HELP)
_TURNS_BACK = ops.Failure(ValueError, "cannot reserve {} places from a counter", _HELP)
_IS_NEGATIVE = ops.Failure(ValueError, "this counter is at {}, but it must not be negative", _HELP)


class TicketCheck(NamedTuple):
    position: int  # of an atomic add among the kernel's ops, in the order of `walk`
    is_rising: bool
    from_zero: bool  # whether a negative ticket is a fault too


def check_tickets(kernel: ops.Kernel, checks: Sequence[TicketCheck]) -> ops.Kernel:
    """A copy of the kernel, with the checks."""
    kernel = copy_kernel(kernel)
    everything = list(kernel.body.walk())
    wanted = {everything[check.position]: check for check in checks}
    for region in kernel.body.with_nested():
        region.ops = [each for op in region.ops for each in (_checked(op, wanted[op]) if op in wanted else [op])]
    return kernel


def _checked(op: ops.Op, check: TicketCheck) -> list[ops.Op]:
    builder = Builder(op.span)
    old, amount = builder.append(op).results[0], op.operands[-1]
    new, zero = builder.binary("add", old, amount), Const(old.type, 0)

    def require_order(least: Value, most: Value, failure: ops.Failure, *shown: Value) -> None:
        builder.check(builder.compare("le", least, most), failure, shown)

    start, end = (old, new) if check.is_rising else (new, old)
    if check.is_rising:
        require_order(zero, amount, _TURNS_BACK, amount)
    require_order(start, end, _WRAPS, old, amount)
    if check.from_zero:
        require_order(zero, start, _IS_NEGATIVE, start)
    return builder.region.ops
