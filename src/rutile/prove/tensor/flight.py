"""Refuses what would let a tile change while a warpgroup's product may still be reading it."""

from rutile.diagnostics.errors import OwnershipError
from rutile.diagnostics.span import Label
from rutile.ir import analysis, hardware, ops
from rutile.prove.tensor.flow import Facts, follow_paths


def check_flight(kernel: ops.Kernel) -> None:
    """For a kernel without forks."""
    everything, origins = list(kernel.body.walk()), analysis.Origins(kernel)
    operands = [op for op in everything if isinstance(op, hardware.Bulk) and op.use == "operand"]
    in_slots = {tile for op in everything if isinstance(op, hardware.Open) for tile in op.tiles}

    def offence(op: ops.Op, operand: hardware.Bulk) -> str | None:
        if isinstance(op, hardware.Close) and operand.array in op.tiles:
            return "this passes on a slot of the pipeline"
        if isinstance(op, ops.Barrier) and operand.array not in in_slots:
            return "this barrier lets other threads write a tile"
        if any(operand.array in origins[array] for array in analysis.written_arrays(op)):
            return "this writes a tile"
        return "the kernel may end" if isinstance(op, ops.Exit) and not op.failed else None

    def step(op: ops.Op, in_flight: Facts) -> Facts:
        if isinstance(op, hardware.Settle):
            return frozenset()
        if isinstance(op, hardware.Bulk) and op.use == "operand":
            return in_flight | {op}
        for operand in (operand for operand in operands if operand in in_flight) if in_flight else ():
            if deed := offence(op, operand):
                raise OwnershipError(
                    f"{deed} while a product is in flight",
                    span=operand.span if isinstance(op, ops.Exit) else op.span,
                    labels=[Label(operand.span, "it reads its tiles from here on")] * (not isinstance(op, ops.Exit)),
                    help="call its `.wait()` before that, on every path",
                )
        return in_flight

    if operands:
        follow_paths(kernel, frozenset(), step)
