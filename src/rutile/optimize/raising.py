"""Has a thread go on after `raise`, where one that ended would leave its warp or its pipeline waiting.

That is right only if it lacks no value afterwards, and skips nothing that others count on it for.
"""

from collections.abc import Iterator

from rutile.diagnostics.errors import CompileError
from rutile.ir import hardware, ops


def go_on_after_raising(kernel: ops.Kernel) -> None:
    """Changes the kernel in place."""
    for region, target in [*_raises(kernel)]:
        region.ops[-1] = ops.Leave(target=target, span=region.ops[-1].span)


def check_raises(kernel: ops.Kernel) -> None:
    for _ in _raises(kernel):
        pass


def _raises(kernel: ops.Kernel) -> Iterator[tuple[ops.Region, ops.Op]]:
    """Each region that ends in one, with the op after which the thread can go on."""
    everything = list(kernel.body.walk())
    parents = {inner: op for op in everything for region in op.regions for inner in region.ops}
    rejoined = {op.target for op in everything if isinstance(op, ops.Jump)}
    for region in (region for op in everything for region in op.regions if _ends_in_a_raise(region)):
        target = nearest = parents[end := region.ops[-1]]
        while target not in rejoined and target in parents:
            target = parents[target]
        is_guard = target is nearest and isinstance(target, ops.If)
        skipped = (region if is_guard else ops.Region(ops=[target])).walk()
        can_rejoin = target in rejoined and not target.results and not isinstance(target, ops.For | ops.Loop)
        if not can_rejoin or any(map(_waits, skipped)):
            raise CompileError(
                "with tensor cores or pipelines a thread goes on after it raises, but here it would have no way to",
                span=end.span,
                help="check first, with `assert` or a plain `if ...: raise ...`, and then go on as if that had passed",
            )
        yield region, target


def _ends_in_a_raise(region: ops.Region) -> bool:
    *before, end = region.ops
    is_unreachable = bool(before) and isinstance(before[-1], ops.Check) and before[-1].failure is ops.UNREACHABLE
    return isinstance(end, ops.Exit) and end.failed and not is_unreachable


def _waits(op: ops.Op) -> bool:
    return isinstance(op, hardware.Marker) or bool(op.effects & ops.Effect.CONVERGENT)
