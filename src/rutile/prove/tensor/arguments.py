"""A bulk copy reads or writes its argument at a time that no barrier fixes, so nothing else may conflict with it."""

from collections import defaultdict

from rutile.diagnostics.errors import RaceError
from rutile.diagnostics.span import Label
from rutile.ir import analysis, hardware, ops
from rutile.ir.values import Allocation, Value


def check_arguments(kernel: ops.Kernel) -> None:
    """For a kernel without forks. As for any race, it is waived if both uses stand inside `unsafe`."""
    origins = analysis.Origins(kernel)
    uses: dict[Allocation, list[tuple[ops.Op, bool]]] = defaultdict(list)
    for op in kernel.body.walk():
        for array in _arrays(op):
            for allocation in origins[array]:
                uses[allocation].append((op, array in analysis.written_arrays(op)))
    for array in kernel.arrays:
        for copy in (op for op, _ in uses[array] if isinstance(op, hardware.Bulk)):
            for other, writes in uses[array]:
                are_both_targets = copy.writes and writes and isinstance(other, hardware.Bulk)
                if (copy.writes or writes) and not are_both_targets and not (copy.waiver and other.waiver):
                    raise _error(copy, other, writes)


def _arrays(op: ops.Op) -> list[Value]:
    if isinstance(op, ops.ExternCall):
        return op.arrays
    return [op.array] if isinstance(op, ops.Access | hardware.Bulk) else []


def _error(copy: hardware.Bulk, other: ops.Op, writes: bool) -> RaceError:
    name, verb = copy.array.name, "writes" if writes else "reads"
    if copy.writes:
        deed, help = "`tma.store` may write", "use a separate array, or write this one with `tensor_core.store`"
    else:
        deed, help = "a copy to a tile may read", "write to a separate array, or fill the tile by plain stores"
    return RaceError(
        f"data race: this {verb} `{name}`, which {deed} at any time, whatever barriers stand between",
        span=other.span,
        labels=[Label(copy.span, "the copy starts here")],
        help=help,
    )
