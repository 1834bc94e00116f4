"""One thread of a kernel as a function for the host's processor. In a kernel that waits, it is a coroutine."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rutile.codegen import abi, host_atomics, host_polling
from rutile.codegen.lowering import Lowering
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.diagnostics.span import Span
from rutile.ir import analysis, blackwell, hardware, imported, ops
from rutile.ir.types import LARGEST_GRID, Scalar
from rutile.ir.values import Value

SCRATCH_ALIGNMENT = 64

READY, WAITS_FOR_BLOCKS = 1, 16  # as in host_runtime.ll
_WAITING: dict[ops.Group, int] = {"warp": 2, "block": 4}

SCRATCH, _FRAME, _RANK = Operand("ptr", "%scratch"), Operand("ptr", "%frame"), Operand("i64", "%rank")


class Scratch(NamedTuple):
    """Offsets in a block's memory. It starts with a state byte for each thread, and ends with their frames."""

    words: int  # a u32 for each thread to exchange
    handles: int  # each thread's coroutine
    order: int  # an i64 that says where the block's prints belong
    spacing: int  # an i64: how far it is to the memory of the cluster's next block
    counters: int  # for `host_polling`, as is the next
    waits: int
    zeroed: int  # for an imported kernel
    shared: int

    @classmethod
    def of(cls, threads: int, zeroed_bytes: int = 0) -> "Scratch":
        slots = threads + -threads % SCRATCH_ALIGNMENT
        own, waits = 13 * slots, 13 * slots + 2 * SCRATCH_ALIGNMENT
        return cls(slots, 5 * slots, own, own + 8, own + 16, waits, waits + 4 * slots, waits + 4 * slots + zeroed_bytes)


class HostThread(Target):
    POLL_PERIOD = 256
    IS_INTERRUPTIBLE = True

    def __init__(self, kernel: ops.Kernel, tuning: abi.Tuning) -> None:
        super().__init__(kernel, tuning)
        self.context = [
            Operand("i32", f"%{register}.{axis}") for register in ("thread", "block", "grid") for axis in "xyz"
        ]
        self.scratch = Scratch.of(math.prod(kernel.block), imported.HOST_SCRATCH_BYTES * imported.uses_scratch(kernel))
        self.is_coroutine = self.has_spin_loop or analysis.has_effect(kernel.body, ops.Effect.CONVERGENT)
        self.polls = False  # whether it has a loop that only the launch's flag is sure to end
        self._reporters: set[int] = set()
        self._span = kernel.span
        self._polling = None
        if self.is_coroutine and host_polling.polls(kernel):
            self._polling = host_polling.Polling(self, self._polling_places, _RANK, lambda: self._suspend(READY))

    def define(self, name: str, kernel: ops.Kernel) -> Lowering:
        """Defines a function for one thread of the kernel, or of a copy of it that has the same effects."""
        original, self.kernel, self.code = self.kernel, kernel, Function(self.module)
        lowering = Lowering(self)
        self._begin()
        lowering.run()
        self._finish(name, lowering)
        self.kernel = original
        return lowering

    def parameters(self, arguments: Sequence[Operand]) -> dict[Value, Operand]:
        """The extents and scalars among the arguments of a thread's function."""
        places: list[Value | None] = [None] * len(self.fault_channel)
        for array in self.kernel.arrays:
            places += None, *array.shape, *[None] * len(array.shape)
        pairs = zip([*places, *self.kernel.scalars], arguments, strict=False)
        return {place: argument for place, argument in pairs if place}

    def _begin(self) -> None:
        if not self.is_coroutine:
            return
        code, null = self.code, Operand("ptr", "null")
        token = code.call_external("token", "llvm.coro.id", [Operand("i32", str(SCRATCH_ALIGNMENT)), null, null, null])
        # Only LLVM knows how large a frame is. Called without one, the function gives that size.
        code.leave_unless(code.let("i1", f"icmp ne {_FRAME}, null"), "measure")
        self._handle = code.call_external("ptr", "llvm.coro.begin", [token, _FRAME])
        if self._polling:
            self._polling.start()
        self._wait(READY)

    def _finish(self, name: str, lowering: Lowering) -> None:
        code = self.code
        if self.is_coroutine:
            code.start("suspended")
            code.call_external(
                "void", "llvm.coro.end", [self._handle, Operand("i1", "false"), Operand("token", "none")]
            )
            code.do(f"ret {self._handle}")
            code.start("measure")
            code.do(f"ret {code.cast('inttoptr', code.call_external('i64', 'llvm.coro.size.i64'), 'ptr')}")
        bounds = [*self.kernel.block, *LARGEST_GRID, *(Scalar.I32.wrap(most + 1) for most in LARGEST_GRID)]
        context = [
            f"i32 range(i32 {int(position >= 6)}, {bound}) {parameter.name}"
            for position, (parameter, bound) in enumerate(zip(self.context, bounds, strict=True))
        ]
        parameters = ", ".join([*lowering.declarations, *context, *map(str, (SCRATCH, _FRAME, _RANK))])
        kind = "presplitcoroutine" if self.is_coroutine else "alwaysinline"
        code.finish(f"define internal ptr {name}({parameters}) nounwind {kind}")

    def _suspend(self, state: int) -> None:
        code = self.code
        code.store(Operand("i8", str(state)), code.element("i8", SCRATCH, _RANK))
        outcome = code.call_external("i8", "llvm.coro.suspend", [Operand("token", "none"), Operand("i1", "false")])
        resumed = code.label("resumed")
        code.do(f"switch {outcome}, label %suspended [i8 0, label %{resumed}]")
        code.start(resumed)

    def _wait(self, state: int, group: ops.BarrierGroup | None = None) -> None:
        if self._polling and group:
            self._polling.note(host_polling.Wait(f"the {group}", self._span.line))
        self._suspend(state)
        if self._polling:
            self._polling.note(None)

    def _polling_places(self) -> tuple[Operand, Operand]:
        element = self.code.element
        return element("i8", SCRATCH, self.scratch.counters), element("i8", SCRATCH, self.scratch.waits)

    def locate(self, span: Span) -> None:
        self._span = span

    def pause(self) -> None:
        self.polls = True
        if self.is_coroutine:
            self._wait(READY)

    def barrier(self, group: ops.Group) -> None:
        self._wait(_WAITING[group], group)

    def warpgroup_barrier(self, span: Span) -> None:
        assert self._polling
        self._polling.warpgroup_barrier(span)

    def hardware(self, op: ops.Op, operands: Sequence[Operand]) -> list[Operand]:
        assert self._polling
        if isinstance(op, blackwell.PeerLoad):
            peer = self.code.binary("xor", self.coordinate("rank", 0), 1)
            address = self.in_block(self.code.cast("inttoptr", operands[0], "ptr"), peer)
            return [self.code.load(self.type(op.results[0].scalar_type), address)]
        if isinstance(op, blackwell.PeerBarrier):
            self._polling.peer_barrier(op.span)
            return []
        assert isinstance(op, hardware.Mbarrier)
        self._polling.mbarrier(op, operands)
        return []

    def cluster_barrier(self) -> None:
        self._wait(WAITS_FOR_BLOCKS, "cluster")

    def in_block(self, address: Operand, rank: Operand) -> Operand:
        code = self.code
        blocks = code.cast("sext", code.binary("sub", rank, self.coordinate("rank", 0)), "i64")
        spacing = code.load("i64", code.element("i8", SCRATCH, self.scratch.spacing))
        return code.element("i8", address, code.binary("mul", blocks, spacing))

    def grid_barrier(self, span: Span) -> None:
        self._wait(WAITS_FOR_BLOCKS, "grid")

    def exchange(self, word: Operand, lane: Operand) -> Operand:
        code = self.code
        words = code.element("i8", SCRATCH, self.scratch.words)
        code.store(word, code.element("i32", words, _RANK))
        self.barrier("warp")
        source = code.binary(
            "or", code.binary("and", _RANK, -32), code.cast("zext", code.binary("and", lane, 31), "i64")
        )
        taken = code.load("i32", code.element("i32", words, source))
        self.barrier("warp")
        return taken

    def exit(self, *, early: bool) -> None:
        if self.is_coroutine:
            self._suspend(imported.HOST_THREAD_ENDED)
        self.code.do("unreachable" if self.is_coroutine else "ret ptr null")

    def report(self, site: Operand, words: Sequence[Operand], place: Sequence[Operand] = ()) -> None:
        self.report_in(self.code, site, words, place)

    def report_in(self, code: Function, site: Operand, words: Sequence[Operand], place: Sequence[Operand] = ()) -> None:
        if len(words) not in self._reporters:
            self._define_reporter(len(words))
        arguments = [*self.fault_channel, site, *place, *self.context[len(place) : 6], *words]
        code.call("void", f"@rutile_report_{len(words)}", arguments)

    def _define_reporter(self, count: int) -> None:
        self._reporters.add(count)
        code, site, record = Function(self.module), Operand("i32", "%site"), abi.Record
        words = [Operand("i64", f"%value{at}") for at in range(count)]
        # The claim comes first: the flag ends other threads, which can make their neighbours fail too.
        claimed = code.let("i64", f"atomicrmw xchg {self.claim}, i64 1 seq_cst")
        code.do(f"store volatile {self.ticket}, {self.flag}")
        with code.when(code.compare("eq", claimed, 0)):
            for field, values in (
                (record.site, [site]),
                (record.thread, self.context[:3]),
                (record.block, self.context[3:6]),
                (record.values, words),
                (record.ticket, [self.ticket]),
            ):
                for at, value in enumerate(values):
                    code.store(value, code.element(value.type, code.element("i8", self.record, field.offset), at))
        code.do("ret void")
        parameters = ", ".join(map(str, [*self.fault_channel, site, *self.context[:6], *words]))
        code.finish(f"define internal void @rutile_report_{count}({parameters}) cold noinline nounwind")

    def widen(self, scalar: Scalar, value: Operand) -> Operand:
        return self.code.call("float", f"@rutile_widen_{scalar}", [value])

    def narrow(self, scalar: Scalar, value: Operand) -> Operand:
        wide = self.code.cast("fpext", value, "double") if scalar is Scalar.F16 else value
        return self.code.call("i16", f"@rutile_narrow_{scalar}", [wide])

    def library_function(self, name: str, scalar: Scalar) -> str:
        return name if scalar is Scalar.F64 else f"{name}f"

    def coordinate(self, register: ops.Register, axis: int) -> Operand:
        if register != "rank":
            return Operand("i32", f"%{register}.{'xyz'[axis]}")
        code, rank = self.code, Operand("i32", "0")
        for along, extent in reversed([*enumerate(self.kernel.cluster)]):
            place = code.binary("urem", self.coordinate("block", along), extent)
            rank = code.binary("add", code.binary("mul", rank, extent), place)
        return rank

    def shared_segment(self) -> Operand:
        return self.code.element("i8", SCRATCH, self.scratch.shared)

    def block_memory(self, part: str) -> Operand:
        return self.code.element("i8", SCRATCH, self.scratch.zeroed if part == "scratch" else 0)

    def print_order(self) -> Operand:
        return self.code.load("i64", self.code.element("i8", SCRATCH, self.scratch.order))

    def atomic(self, op: ops.Atomic, address: Operand, values: Sequence[Operand]) -> Operand:
        return host_atomics.access(self, op, address, values)

    def fence(self, op: ops.Fence) -> None:
        host_atomics.fence(self.code, op)
