"""Clusters on a GPU: their barrier, and keeping each block's shared memory there while another block may touch it.

To touch the memory of a block that has not started, or has ended, destroys the CUDA context. So a kernel that reaches
into other blocks gets a barrier at each end, unless one of its own already stands there.

A last barrier will not do if a thread may end early, as the others may be waiting for it anywhere. There each thread
counts itself out and exits, but for the last of its block. That one tells every block, and then keeps its own alive,
passing whatever barriers the others have left, until all have told it the same.
"""

import math
from collections.abc import Iterable

from rutile.codegen.inline_ptx import ORDERS_MEMORY, inline_ptx
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.ir import analysis, imported, ops
from rutile.ir.ops import Effect

LEAST_CAPABILITY = 90
REMOTE_POINTER = "ptr addrspace(7)"

_BARRIER = "barrier.cluster.arrive; barrier.cluster.wait;"

# Operands: the address of two counters, of the block's threads and the cluster's blocks that have ended; and how many
# there are of each.
_COUNT_OUT = f"""{{
.reg .pred more; .reg .b32 count, rank; .reg .b64 theirs;
atom.acq_rel.cluster.shared.add.u32 count, [$0], 1; add.u32 count, count, 1; setp.ne.u32 more, count, $1;
@more exit;
mov.u32 rank, 0;
TELL:
mapa.shared::cluster.u64 theirs, $0, rank; red.release.cluster.shared::cluster.add.u32 [theirs+4], 1;
add.u32 rank, rank, 1; setp.ne.u32 more, rank, $2;
@more bra TELL;
STAY:
{_BARRIER}
ld.acquire.cluster.shared.u32 count, [$0+4]; setp.ne.u32 more, count, $2;
@more bra STAY;
}}""".replace("\n", " ")


def barrier(code: Function) -> None:
    inline_ptx(code, _BARRIER, "void", [], ORDERS_MEMORY)


def in_block(code: Function, address: Operand, rank: Operand) -> Operand:
    """Not by LLVM's own intrinsic, which promises that the address does not escape."""
    operands = [code.cast("ptrtoint", address, "i64"), rank]
    mapped = inline_ptx(code, "mapa.shared::cluster.u64 $0, $1, $2;", "i64", operands, Effect.NONE)
    return code.cast("inttoptr", mapped, REMOTE_POINTER)


class Lifetime:
    """What a thread does as it starts and as it ends."""

    def __init__(self, target: Target) -> None:
        self._target, kernel = target, target.kernel
        self._remote = analysis.remote_accesses(kernel)
        self._counts = bool(self._remote) and _may_end_early(kernel)

    def begin(self) -> None:
        target, code = self._target, self._target.code
        if self._counts:
            x, y, z = (target.coordinate("thread", axis) for axis in range(3))
            with code.when(code.compare("eq", code.binary("or", code.binary("or", x, y), z), 0)):
                code.store(Operand("i64", "0"), target.shared_segment())
        if self._counts or self._touches_before_a_barrier(target.kernel.body.ops):
            barrier(code)

    def end(self) -> None:
        target, kernel = self._target, self._target.kernel
        if self._counts:
            counts = (Operand("i32", str(math.prod(shape))) for shape in (kernel.block, kernel.cluster))
            inline_ptx(target.code, _COUNT_OUT, "void", [target.shared_segment(), *counts], ORDERS_MEMORY)
        elif self._remote and (_has_several_exits(kernel) or self._touches_before_a_barrier(kernel.body.ops[::-1])):
            barrier(target.code)

    def _touches_before_a_barrier(self, outermost: Iterable[ops.Op]) -> bool:
        """Whether one of the ops may touch another block's memory, before the first that is a cluster's barrier."""
        for op in outermost if self._remote else ():
            if isinstance(op, ops.Barrier) and op.group == "cluster":
                break
            if not self._remote.isdisjoint(ops.Region(ops=[op]).walk()):
                return True
        return False


def _may_end_early(kernel: ops.Kernel) -> bool:
    return bool(kernel.waivers) or imported.is_imported(kernel) or analysis.has_effect(kernel.body, Effect.FAULTS)


def _has_several_exits(kernel: ops.Kernel) -> bool:
    return any(isinstance(op, ops.Exit) and op is not kernel.body.ops[-1] for op in kernel.body.walk())
