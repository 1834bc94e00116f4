"""Rewrites a kernel without the checks that pass and the regions that no thread enters, and folds what that settles."""

from collections import Counter
from collections.abc import Collection, Mapping

from rutile.ir import ops
from rutile.ir.values import TRUE, Const, Value


def prune(
    kernel: ops.Kernel, passed: Collection[ops.Op], branches: Mapping[ops.Op, bool], constants: Mapping[Value, int]
) -> None:
    """Changes the kernel in place. `branches` has the value of each `If`'s condition that is known."""
    _Pruning(passed, branches, constants).region(kernel.body)


class _Pruning:
    def __init__(
        self, passed: Collection[ops.Op], branches: Mapping[ops.Op, bool], constants: Mapping[Value, int]
    ) -> None:
        self._passed, self._branches = passed, branches
        self._renamed: dict[Value, Value] = {
            value: Const(value.type, number)
            for value, number in constants.items()
            if number in value.scalar_type.limits
        }
        self._replaced: dict[ops.Op, ops.Op] = {}
        self._leaves: Counter[ops.Op] = Counter()

    def region(self, region: ops.Region) -> None:
        kept: list[ops.Op] = []
        true_here: list[Value] = []
        for op in region.ops:
            op.operands = [self._renamed.get(operand, operand) for operand in op.operands]
            if op in self._passed:
                if not isinstance(condition := op.operands[0], Const):
                    self._renamed[condition] = TRUE
                    true_here.append(condition)
            elif isinstance(op, ops.Binary) and op.kind == "and" and TRUE in op.operands:
                self._renamed[op.results[0]] = op.operands[op.operands[0] is TRUE]
            elif op.regions:
                if not self._control(op, kept):
                    break
            else:
                if isinstance(op, ops.Jump):
                    op.target = self._replaced.get(op.target, op.target)
                    self._leaves[op.target] += isinstance(op, ops.Leave)
                kept.append(op)
        region.ops = kept
        for condition in true_here:
            self._renamed.pop(condition, None)

    def _control(self, op: ops.Op, kept: list[ops.Op]) -> bool:
        """Adds what stands for the op, and gives whether what follows it can be reached."""
        if op in self._branches:
            taken = op.regions[not self._branches[op]]
            self._replaced[op] = ops.Scope(results=op.results, regions=[taken], span=op.span, waiver=op.waiver)
            op = self._replaced[op]
        for region in op.regions:
            self.region(region)
        leaves, (*body, last) = self._leaves[op], op.regions[0].ops
        ends_by_leaving = isinstance(last, ops.Leave) and last.target is op
        if isinstance(op, ops.Scope) and leaves == ends_by_leaving:
            kept += body if ends_by_leaving else [*body, last]
            self._renamed.update(zip(op.results, last.operands, strict=True) if ends_by_leaving else ())
        else:
            kept.append(op)
        return bool(leaves) or isinstance(op, ops.For | ops.Foreign)
