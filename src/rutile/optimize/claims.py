"""Makes the loop of `cluster.claimed()` for a GPU, and refuses the kernels whose results that could change.

The proof is of one turn. It holds for all, as each turn is what the cancelled block would have done: it starts after a
barrier, from the same values, with its own index. All that differs is what lies in memory that the kernel has not set.
"""

import re
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.ir import analysis, blackwell, hardware, ops
from rutile.ir.builder import Builder
from rutile.ir.copying import copy_kernel
from rutile.ir.types import Scalar
from rutile.ir.values import Allocation, Value

_MOVE_INSIDE = "move it into the loop: a cluster that is cancelled runs nothing else"
_INDEX_REGISTER = re.compile(r"%(ctaid|clusterid)\b")


class _Turn(NamedTuple):
    region: ops.Region
    start: int  # the positions of the two markers in it
    end: int

    @property
    def body(self) -> ops.Region:
        return ops.Region(ops=self.region.ops[self.start : self.end + 1])


def _find_turn(kernel: ops.Kernel) -> _Turn | None:
    """None too if no path goes on to another turn."""
    starts = [op for op in kernel.body.walk() if isinstance(op, blackwell.TurnStart)]
    ends = [op for op in kernel.body.walk() if isinstance(op, blackwell.TurnEnd)]
    if not ends:
        return None
    loops = (op for op in kernel.body.walk() if isinstance(op, ops.Loop | ops.For))
    if len(starts) > 1 or any(starts[0] in loop.regions[0].walk() for loop in loops):
        raise CompileError("a kernel can loop over `cluster.claimed()` only once", span=starts[-1].span)
    region = next(region for region in kernel.body.with_nested() if starts[0] in region.ops)
    if len(ends) > 1 or ends[0] not in region.ops:
        raise CompileError("`cluster.claimed()` needs a `for` statement of its own", span=starts[0].span)
    return _Turn(region, region.ops.index(starts[0]), region.ops.index(ends[0]))


def check_claims(kernel: ops.Kernel) -> None:
    if not (turn := _find_turn(kernel)):
        return
    everything, inside, origins = list(kernel.body.walk()), list(turn.body.walk()), analysis.Origins(kernel)
    before = everything[: everything.index(inside[0])]
    after = everything[len(before) + len(inside) :]

    def written(op: ops.Op) -> list[Allocation]:
        arrays = op.operands[:1] if isinstance(op, hardware.Mbarrier) else analysis.written_arrays(op)
        return [allocation for array in arrays for allocation in origins[array]]

    for op in everything:
        if isinstance(op, ops.Barrier) and op.group == "grid":
            raise CompileError("a kernel with `cluster.claimed()` cannot wait for the grid", span=op.span)
        if isinstance(op, ops.ExternCall) and (not op.conduct or op.conduct.grid_axes):
            message = "with `cluster.claimed()` an extern cannot read `blockIdx`, which is the first turn's"
            raise CompileError(message, span=op.span, help="pass it the index")
        if isinstance(op, ops.InlinePtx) and (register := _INDEX_REGISTER.search(op.text)):
            message = f"with `cluster.claimed()` inline PTX cannot read `{register[0]}`, which is the first turn's"
            raise CompileError(message, span=op.span, help="pass it the index")
    for op in (*before, *after):
        if _is_block_index(op):
            message = "outside the loop over `cluster.claimed()` a block has no index"
            raise CompileError(message, span=op.span, help=_MOVE_INSIDE)
        if isinstance(op, ops.ExternCall) and op.may_write:
            message = "this extern may write memory or print, so it cannot be outside the loop over `cluster.claimed()`"
            raise CompileError(message, span=op.span, help=_MOVE_INSIDE)
        if isinstance(op, ops.Print | hardware.Open) or any(a.array_type.space == "global" for a in written(op)):
            raise CompileError(
                "outside the loop over `cluster.claimed()` a kernel cannot print, take a slot or write an argument",
                span=op.span,
                help=_MOVE_INSIDE,
            )
    if check := next((op for op in after if isinstance(op, ops.Check)), None):
        message = "this may fail, so it cannot follow the loop over `cluster.claimed()`"
        raise CompileError(message, span=check.span, help=_MOVE_INSIDE)
    prepared = {array: op for op in reversed(before) for array in written(op)}
    for array in _state_of_pipelines(inside):
        prepared.pop(array, None)
    for op in inside:
        if isinstance(op, hardware.Mbarrier) and op.kind == "init":
            message = "a pipeline or an mbarrier must be made before the loop over `cluster.claimed()`"
            raise CompileError(message, span=op.span)
        if first := next((prepared[array] for array in written(op) if array in prepared), None):
            raise CompileError(
                f"this changes what line {first.span.line} set before the loop over `cluster.claimed()`, "
                "so a later turn would start from other values",
                span=op.span,
                help=f"move line {first.span.line} into the loop",
            )


def _is_block_index(op: ops.Op) -> bool:
    return isinstance(op, ops.Coordinate) and op.register == "block"


def _state_of_pipelines(turn: list[ops.Op]) -> set[Allocation]:
    """Their mbarriers, and the counts that give their slots. They stay as good as new: a proved turn drains them."""
    definitions = {result: op for op in turn for result in op.results}
    pending = {value for op in turn if isinstance(op, hardware.Open) for value in op.operands[:2]}
    reached = set[Value]()
    while pending:
        reached.add(value := pending.pop())
        pending |= set(definitions[value].operands if value in definitions else ()) - reached
    return {value for value in reached if isinstance(value, Allocation)}


def repeat_turns(kernel: ops.Kernel) -> ops.Kernel:
    """It changes the kernel that it is given. The rest of the turn's region goes into the loop too, and ends it."""
    if not (turn := _find_turn(kernel)):
        return kernel
    region, end = turn.region, turn.region.ops[turn.end]
    build, span, index = Builder(end.span), end.span, [Value(Scalar.I64) for _ in range(3)]
    reads = (op for op in turn.body.walk() if isinstance(op, ops.Coordinate) and _is_block_index(op))
    renamed = {op.results[0]: index[op.axis] for op in reads}
    own = [build.define(ops.Coordinate(register="block", axis=axis, span=span), Scalar.I64) for axis in range(3)]
    loop, branch = build.append(ops.Loop(operands=own, span=span)), ops.If(operands=end.operands[:1], span=span)
    ways = ops.Continue(target=loop, operands=end.operands[1:], span=span), ops.Leave(target=branch, span=span)
    branch.regions = [ops.Region(ops=[jump]) for jump in ways]
    loop.regions = [ops.Region(index, [*turn.body.ops, branch, *region.ops[turn.end + 1 :]])]
    region.ops[turn.start :] = build.region.ops
    return copy_kernel(kernel, renamed)
