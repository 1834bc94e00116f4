"""The kernel as a proof sees it: without forks, and with accesses for what the hardware does to memory."""

from typing import NamedTuple

from rutile.ir import analysis, hardware, ops
from rutile.ir.builder import Builder
from rutile.ir.copying import copy_kernel
from rutile.ir.types import Scalar
from rutile.ir.values import TRUE, Const, Value
from rutile.prove.tensor.arguments import check_arguments
from rutile.prove.tensor.forks import resolve_forks, uses_hardware
from rutile.prove.tensor.stand_ins import BoxLoad, BoxStore, Hidden, Target


class View(NamedTuple):
    kernel: ops.Kernel
    as_written: list[ops.Op]  # in the order of `walk`; those that are left are the view's own objects


def view_of(kernel: ops.Kernel) -> View:
    """For a kernel that has passed `check_tiles`. It refuses one that uses the argument of a bulk copy otherwise."""
    if not uses_hardware(kernel):
        return View(kernel, list(kernel.body.walk()))
    kernel = copy_kernel(kernel)
    as_written = list(kernel.body.walk())
    resolve_forks(kernel)
    check_arguments(kernel)
    origins = analysis.Origins(kernel)
    in_slots = {tile for op in kernel.body.walk() if isinstance(op, hardware.Open) for tile in op.tiles}
    for region in kernel.body.with_nested():
        region.ops = [each for op in region.ops for each in _stand_ins(op, origins, in_slots)]
    return View(kernel, as_written)


def _stand_ins(op: ops.Op, origins: analysis.Origins, in_slots: set[Value]) -> list[ops.Op]:
    if isinstance(op, ops.Load) and not in_slots.isdisjoint(origins[op.array]):
        return [Hidden(results=op.results, span=op.span)]
    if isinstance(op, hardware.Bulk):
        return [] if op.use == "source" or op.array in in_slots else _as_an_access(op)
    if isinstance(op, hardware.Open):  # which slot it is does not matter
        op.operands[0] = Const(Scalar.I64, 0)
    elif isinstance(op, hardware.Close):  # on a GPU one lane passes the slot on for its warp
        action = f"the end of this `{op.role}`"
        return [hardware.Together(team=hardware.Team(1), action=action, subject="", span=op.span, waiver=op.waiver)]
    return [] if isinstance(op, hardware.Settle) else [op]


def _as_an_access(op: hardware.Bulk) -> list[ops.Op]:
    builder, operands = Builder(op.span), [op.array, TRUE, *op.origin]
    builder.waiver = op.waiver
    if op.use == "target":
        # A box that starts outside the array writes nothing. Two that start inside it and meet, meet inside it.
        for start, size, extent in zip(op.origin, op.shape, op.array.shape, strict=True):
            if size > 1:
                operands[1] = builder.binary("and", operands[1], builder.compare("within", start, extent))
        builder.append(Target(shape=op.shape, warps=op.warps, operands=operands, span=op.span))
    elif op.writes:
        builder.append(BoxStore(shape=op.shape, operands=operands, span=op.span))
    else:
        load = BoxLoad(shape=op.shape, operands=operands, span=op.span)
        builder.define(load, load.type)
    return builder.region.ops
