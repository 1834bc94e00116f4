"""Follows every path through a kernel, taking no account of its conditions."""

from collections.abc import Callable, Hashable

from rutile.ir import ops

Facts = frozenset[Hashable]
"""Each holds on some path to a point."""

Step = Callable[[ops.Op, Facts], Facts]


def follow_paths(kernel: ops.Kernel, start: Facts, step: Step) -> None:
    """`step` gives the facts after an op that is no control flow. In a loop it is asked until they stop growing."""
    _Paths(step).region(kernel.body, start)


class _Paths:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._arriving: dict[tuple[ops.Op, type[ops.Jump]], Facts] = {}

    def region(self, region: ops.Region, facts: Facts) -> None:
        for op in region.ops:
            if isinstance(op, ops.Jump):
                self._arrive(op.target, type(op), facts)
            elif not op.regions:
                facts = self._step(op, facts)
            elif (after := self._control(op, facts)) is None:
                return
            else:
                facts = after

    def _arrive(self, target: ops.Op, kind: type[ops.Jump], facts: Facts) -> None:
        self._arriving[target, kind] = facts.union(self._arriving.get((target, kind), ()))

    def _control(self, op: ops.Op, facts: Facts) -> Facts | None:
        """None if nothing leaves the op."""
        if isinstance(op, ops.Foreign):  # a GPU does not run its region
            self._arrive(op, ops.Leave, self._step(op, facts))
        while True:
            for region in op.regions:
                self.region(region, facts)
            if (again := self._arriving.pop((op, ops.Continue), facts)) <= facts:
                break
            facts |= again
        if isinstance(op, ops.For):
            self._arrive(op, ops.Leave, facts)
        return self._arriving.pop((op, ops.Leave), None)
