"""The rules for tiles and pipelines that hold whatever the launch."""

from collections.abc import Iterator

from rutile.diagnostics.errors import OwnershipError
from rutile.ir import hardware, ops
from rutile.ir.copying import copy_kernel
from rutile.ir.values import Value
from rutile.prove.tensor.flight import check_flight
from rutile.prove.tensor.forks import resolve_forks, uses_hardware
from rutile.prove.tensor.slots import check_slots


def check_tiles(kernel: ops.Kernel) -> None:
    if not uses_hardware(kernel):
        return
    _check_mbarriers_start_once(kernel)
    kernel = copy_kernel(kernel)
    resolve_forks(kernel)
    _check_only_plain_uses(kernel)
    check_slots(kernel)
    check_flight(kernel)


def _check_mbarriers_start_once(kernel: ops.Kernel) -> None:
    """A second call would give the same memory, and start barriers that other warps may still be using."""
    started: set[Value] = set()
    for fork, is_in_loop in _forks(kernel.body, set(), False):
        inits = (op for op in fork.regions[1].walk() if isinstance(op, hardware.Mbarrier) and op.kind == "init")
        barriers = {op.operands[0] for op in inits}
        if barriers and (is_in_loop or not started.isdisjoint(barriers)):
            raise OwnershipError(
                "a pipeline or an mbarrier cannot be made in a loop",
                span=fork.span,
                help="make it once, before the loop: its turns go on from one use to the next",
            )
        started |= barriers


def _forks(region: ops.Region, tests: set[Value], is_in_loop: bool) -> Iterator[tuple[ops.If, bool]]:
    for op in region.ops:
        if isinstance(op, hardware.OnGpu):
            tests.update(op.results)
        elif isinstance(op, ops.If) and op.operands[0] in tests:
            yield op, is_in_loop
        else:
            for nested in op.regions:
                yield from _forks(nested, tests, is_in_loop or isinstance(op, ops.Loop | ops.For))


def _check_only_plain_uses(kernel: ops.Kernel) -> None:
    for op in kernel.body.walk():
        arrays = op.arrays if isinstance(op, ops.ExternCall) else [op.array] if isinstance(op, ops.Atomic) else []
        if any(array.array_type.swizzle for array in arrays):
            raise OwnershipError(
                f"{'an atomic' if isinstance(op, ops.Atomic) else 'an extern'} cannot take a tile",
                span=op.span,
                help="use an array from `block.shared`",
            )
