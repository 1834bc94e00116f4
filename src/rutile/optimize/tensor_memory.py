"""Gives a block all its tensor memory as the kernel starts, and frees it at the one place where threads then end.

One allocation meets PTX's rules: that none is larger than the one before, and that none follows giving up the permit.
"""

import itertools
import math

from rutile.diagnostics.errors import CompileError
from rutile.ir import blackwell, hardware, ops
from rutile.ir.builder import Builder
from rutile.ir.copying import copy_kernel
from rutile.ir.types import Scalar
from rutile.ir.values import TRUE, Const, Value

_IN_STEP = ops.Effect.READS | ops.Effect.WRITES | ops.Effect.CONVERGENT


def _requests(kernel: ops.Kernel) -> list[blackwell.Columns]:
    return [op for op in kernel.body.walk() if isinstance(op, blackwell.Columns)]


def check_tensor_memory(kernel: ops.Kernel) -> None:
    requests = _requests(kernel)
    for at, op in enumerate(requests):
        if any(earlier.operands[0] is op.operands[0] for earlier in requests[:at]):
            raise CompileError(
                "this call of `tensor_memory` is unrolled, but has only one piece of memory",
                span=op.span,
                help="write a call for each accumulator, or use a loop that is not unrolled",
            )
        if op.is_paired != requests[0].is_paired:
            raise CompileError("either all of a kernel's tensor memory has `pair=True`, or none", span=op.span)
        if (total := sum(each.count for each in requests[: at + 1])) > blackwell.ALL_COLUMNS:
            raise CompileError(
                f"this brings tensor memory to {total} columns, and a block's limit is {blackwell.ALL_COLUMNS}",
                span=op.span,
                help="use a smaller shape, or name only the `warps` that need it",
            )
    for call in kernel.body.walk() if requests else ():
        if isinstance(call, ops.ExternCall) and call.arrays:
            raise CompileError(
                "a kernel with tensor memory cannot pass an array to an extern",
                span=call.span,
                help="pass numbers: after a fault a thread ends rather than pass an array, which would leak the memory",
            )


def allocate_tensor_memory(kernel: ops.Kernel) -> ops.Kernel:
    """It changes the kernel that it is given."""
    if not (requests := _requests(kernel)):
        return kernel
    allocation = _Allocation(kernel, requests)
    build, starts = allocation.build, itertools.accumulate((op.count for op in requests), initial=0)
    first = allocation.begin()
    addresses = {
        op.results[0]: build.binary("add", first, Const(Scalar.U32, start))
        for op, start in zip(requests, starts, strict=False)
    }
    whole = build.append(ops.Scope(regions=[kernel.body], span=kernel.span))
    ends = any(isinstance(op, ops.Exit) for op in kernel.body.walk())
    for region in kernel.body.with_nested():
        region.ops = [op for op in region.ops if not isinstance(op, blackwell.Columns)]
        if isinstance(end := region.ops[-1], ops.Exit):
            region.ops[-1] = ops.Leave(target=whole, span=end.span)
    if ends:
        allocation.end(first)
    kernel.body = build.region
    return copy_kernel(kernel, addresses)


class _Allocation:
    """The block's first warp makes it and frees it, together with the peer's in a pair."""

    def __init__(self, kernel: ops.Kernel, requests: list[blackwell.Columns]) -> None:
        self.build, self._requests = Builder(requests[0].span), requests
        self._count = blackwell.allocated_columns(kernel)
        self._is_paired = requests[0].is_paired
        self._blocks = f"cta_group::{2 if self._is_paired else 1}"
        self._rank = self._thread_rank(kernel.block)

    def begin(self) -> Value:
        """Gives the address of the first column."""
        build, barriers, last = self.build, self._requests[0].operands[0], len(self._requests[0].arrivals)
        if self._is_paired:  # the peer must have started
            build.append(ops.Barrier(group="cluster", span=build.span))
        allocate = f"tcgen05.alloc.{self._blocks}.sync.aligned.shared::cta.b32 [$1], {self._count};"
        self._by_the_first(32, allocate, self._address(barriers, last))
        self._by_the_first(32, f"tcgen05.relinquish_alloc_permit.{self._blocks}.sync.aligned;")
        for op in self._requests:
            for at, count in enumerate(op.arrivals):
                address = self._address(op.operands[0], at)
                self._by_the_first(1, f"mbarrier.init.shared::cta.b64 [$1], {count};", address)
        if self._is_paired:
            self._by_the_first(1, "fence.mbarrier_init.release.cluster;")
        self._meet()
        word = build.define(ops.Load(operands=[barriers, TRUE, Const(Scalar.I64, last)], span=build.span), Scalar.U64)
        return build.convert(word, Scalar.U32)

    def end(self, first: Value) -> None:
        """In a pair the barrier also keeps each block there for as long as the other may signal to it."""
        self._meet()
        self._by_the_first(32, f"tcgen05.dealloc.{self._blocks}.sync.aligned.b32 $1, {self._count};", first)
        self.build.append(ops.Exit(span=self.build.span))

    def _meet(self) -> None:
        self._native("tcgen05.fence::before_thread_sync;")
        self.build.append(ops.Barrier(group="cluster" if self._is_paired else "block", span=self.build.span))
        self._native("bar.warp.sync -1; tcgen05.fence::after_thread_sync;")

    def _by_the_first(self, threads: int, text: str, *operands: Value) -> None:
        self._native(f"{{ .reg .pred runs; setp.lt.u32 runs, $0, {threads}; @runs {text} }}", self._rank, *operands)

    def _native(self, text: str, *operands: Value) -> None:
        span = self.build.span
        self.build.append(
            hardware.Native(text=text, needs=blackwell.TCGEN05, does=_IN_STEP, operands=list(operands), span=span)
        )

    def _address(self, array: Value, index: int) -> Value:
        address = ops.Address(operands=[array, Const(Scalar.I64, index)], span=self.build.span)
        return self.build.convert(self.build.define(address, Scalar.I64), Scalar.U32)

    def _thread_rank(self, block: ops.Dim3) -> Value:
        build = self.build
        rank: Value = Const(Scalar.I64, 0)
        for axis in range(3):
            index = build.define(ops.Coordinate(register="thread", axis=axis, span=build.span), Scalar.I64)
            rank = build.binary("add", rank, build.binary("mul", index, Const(Scalar.I64, math.prod(block[:axis]))))
        return build.convert(rank, Scalar.U32)
