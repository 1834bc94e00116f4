"""Writes out the turns of a loop that holds checks and has a constant number of turns, as a scan or a sort has.

Its indices often stay in bounds for a reason that holds in each turn, but that no simple invariant expresses.
"""

from collections.abc import Sequence

from rutile.ir import ops
from rutile.ir.builder import Builder
from rutile.ir.copying import fresh_copy
from rutile.ir.turns import redirect_jumps
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Value

_MOST_TURNS = 12
_LONGEST_KERNEL = 3000  # ops


def peel_loops(kernel: ops.Kernel) -> bool:
    """Peels the outermost such loops, in place, and gives whether there were any."""
    room = before = _LONGEST_KERNEL - kernel.body.count_ops()
    pending = [kernel.body]
    while pending and room > 0:
        region = pending.pop()
        for position, op in enumerate(region.ops):
            turns = _count_turns(op) if isinstance(op, ops.Loop | ops.For) else 0
            inside = list(op.regions[0].walk()) if turns else []
            if turns * len(inside) <= room and _checks_constant_extent(inside):
                region.ops[position] = _peeled(op, turns)
                room -= turns * len(inside)
            else:
                pending += op.regions
    return room < before


def _checks_constant_extent(inside: Sequence[ops.Op]) -> bool:
    """Other checks seldom depend on the turn."""
    return any(isinstance(op, ops.Check) and isinstance(op.operands[-1], Const) for op in inside)


def _count_turns(loop: ops.Op) -> int:
    """0 unless constants settle it. For a `Loop` it is only a guess, so the loop itself follows the peeled turns."""
    if isinstance(loop, ops.For):
        bounds = [int(bound.literal) for bound in loop.operands[:3] if isinstance(bound, Const)]
        turns = len(range(*bounds)[: _MOST_TURNS + 1]) if len(bounds) == 3 and bounds[2] else 0
        return turns * (turns <= _MOST_TURNS)
    builder, carried, body = Builder(loop.span), ops.initial(loop), loop.regions[0]
    for turns in range(_MOST_TURNS + 1):
        names = dict(zip(body.parameters, carried, strict=True))
        for op in body.ops:
            carried = [names.get(operand, operand) for operand in op.operands]
            if not (carried and all(isinstance(operand, Const) for operand in carried)):
                continue
            if isinstance(op, ops.Binary):
                names[op.results[0]] = builder.binary(op.kind, *carried)
            elif isinstance(op, ops.Compare):
                names[op.results[0]] = builder.compare(op.kind, *carried)
            elif isinstance(op, ops.If) and isinstance(truth := carried[0], Const):
                last = op.regions[not truth.literal].ops[-1]
                if isinstance(last, ops.Leave) and last.target is not op:
                    return turns
        if not (isinstance(body.ops[-1], ops.Continue) and body.ops[-1].target is loop):
            break
    return 0


def _peeled(loop: ops.Op, turns: int) -> ops.Op:
    builder, body, carried = Builder(loop.span), loop.regions[0], ops.initial(loop)
    whole = ops.Scope(results=loop.results, regions=[builder.region], span=loop.span, waiver=loop.waiver)
    counters: list[Value] = []
    if isinstance(loop, ops.For):
        start, step = (int(bound.literal) for bound in loop.operands[:3:2] if isinstance(bound, Const))
        counters = [Const(Scalar.I64, start + turn * step) for turn in range(turns)]
    for turn in range(turns):
        names = dict(zip(body.parameters, [*counters[turn : turn + 1], *carried], strict=True))
        scope = ops.Scope(results=[Value(value.type) for value in carried], span=loop.span, waiver=loop.waiver)
        scope.regions = [ops.Region(ops=[fresh_copy(op, names) for op in body.ops])]
        redirect_jumps(scope.regions[0], loop, scope, whole)
        builder.region.ops.append(scope)
        carried = scope.results
    if isinstance(loop, ops.Loop):
        loop.operands, loop.results = list(carried), [Value(result.type) for result in loop.results]
        builder.region.ops.append(loop)
        carried = loop.results
    builder.append(ops.Leave(target=whole, operands=list(carried), span=loop.span))
    return whole
