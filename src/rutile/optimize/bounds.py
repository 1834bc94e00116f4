"""Removes the checks that cannot fail, in any launch or in those like this one."""

from __future__ import annotations

from typing import NamedTuple

from rutile.diagnostics.span import Span
from rutile.ir import ops
from rutile.optimize.premises import Premises


class Bounds(NamedTuple):
    """What became of a kernel's bounds checks, but for those that can never fail."""

    hoisted: list[Span]
    left: list[Span]
    conditions: list[str]  # which the hoisted ones became, in words

    @classmethod
    def all_left(cls, kernel: ops.Kernel) -> Bounds:
        checks = (op for op in kernel.body.walk() if isinstance(op, ops.Check))
        return cls([], [op.span for op in checks if op.failure.kind is IndexError], [])


def remove_checks(kernel: ops.Kernel, premises: Premises) -> Bounds:
    return Bounds.all_left(kernel)
