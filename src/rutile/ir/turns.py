"""Makes one turn of a loop into code that runs once."""

from rutile.ir import ops


def redirect_jumps(turn: ops.Region, loop: ops.Op, onward: ops.Op, out: ops.Op | None = None) -> None:
    """In place: each `Continue` of the loop leaves `onward`, and each `Leave` of it leaves `out`, if that is given."""
    for region in turn.with_nested():
        if isinstance(jump := region.ops[-1], ops.Jump) and jump.target is loop:
            target = onward if isinstance(jump, ops.Continue) else out or loop
            region.ops[-1] = ops.Leave(target=target, operands=jump.operands, span=jump.span, waiver=jump.waiver)
