"""LLVM IR for the host's processor.

The module exports `run(arguments, work, scratch)`, which several operating-system threads call at once, each with its
own `scratch` of `scratch_size()` bytes. Each takes blocks from `work`, in order, until none are left. Where a kernel's
threads never wait, a block is a plain loop over them. Otherwise each thread is a coroutine, and each wait suspends it.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources

from rutile.codegen import abi, host_atomics
from rutile.codegen.lowering import Lowering
from rutile.codegen.target import Target, size_in_bytes
from rutile.codegen.writer import Function, Operand, i64
from rutile.ir import analysis, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Allocation

# `work`, in 64-bit words.
NEXT_BLOCK, BLOCKS_AT_A_TIME, GRID = 0, 1, 2

SCRATCH_ALIGNMENT = 64

_READY, _DONE = 1, 8  # as in host_runtime.ll
_WAITING: dict[ops.Group, int] = {"warp": 2, "block": 4}

# `scratch` holds each thread's state byte, word to exchange and coroutine handle; then shared memory; then the frames.
_MOST_THREADS = 1024
_WORDS, _HANDLES, _SHARED = _MOST_THREADS, 5 * _MOST_THREADS, 13 * _MOST_THREADS

_SCRATCH, _FRAME, _RANK = Operand("ptr", "%scratch"), Operand("ptr", "%frame"), Operand("i64", "%rank")
_DEADLOCK = ops.Failure(
    RuntimeError,
    "deadlock: some lanes of a warp wait for their warp while others wait for their block",
    "every thread must reach the same barriers and shuffles",
)


@dataclass(frozen=True)
class HostModule:
    text: str
    sites: list[abi.Site]


def generate(kernel: ops.Kernel, dense: frozenset[int], tuning: abi.Tuning) -> HostModule:
    target = _Host(kernel, dense, tuning)
    lowering = Lowering(target)
    target.begin_thread()
    lowering.run()
    target.finish_thread(lowering)
    _Driver(target, lowering).define()
    runtime = resources.files(__package__).joinpath("host_runtime.ll").read_text(encoding="utf-8")
    return HostModule(f"{target.module}{runtime}", target.sites)


def _aligned(size: int) -> int:
    return -(-size // SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT


class _Host(Target):
    POLL_PERIOD = 256
    IS_INTERRUPTIBLE = True

    def __init__(self, kernel: ops.Kernel, dense: frozenset[int], tuning: abi.Tuning) -> None:
        super().__init__(kernel, dense, tuning)
        self.context = [
            Operand("i32", f"%{register}.{axis}") for register in ("thread", "block", "grid") for axis in "xyz"
        ]
        self.frames_offset = _SHARED
        self.is_coroutine = self.has_spin_loop or analysis.has_effect(kernel.body, ops.Effect.CONVERGENT)
        self._reporters: set[int] = set()

    def begin_thread(self) -> None:
        if not self.is_coroutine:
            return
        code, null = self.code, Operand("ptr", "null")
        token = code.call_external("token", "llvm.coro.id", [Operand("i32", str(SCRATCH_ALIGNMENT)), null, null, null])
        # Only LLVM knows how large a frame is. Called without one, the function gives that size.
        code.leave_unless(code.let("i1", f"icmp ne {_FRAME}, null"), "measure")
        self._handle = code.call_external("ptr", "llvm.coro.begin", [token, _FRAME])
        self._suspend(_READY)

    def finish_thread(self, lowering: Lowering) -> None:
        code = self.code
        if self.is_coroutine:
            code.start("suspended")
            code.call_external(
                "void", "llvm.coro.end", [self._handle, Operand("i1", "false"), Operand("token", "none")]
            )
            code.do(f"ret {self._handle}")
            code.start("measure")
            code.do(f"ret {code.cast('inttoptr', code.call_external('i64', 'llvm.coro.size.i64'), 'ptr')}")
        bounds = [*self.kernel.block, *abi.LARGEST_GRID, *(Scalar.I32.wrap(most + 1) for most in abi.LARGEST_GRID)]
        context = [
            f"i32 range(i32 {int(position >= 6)}, {bound}) {parameter.name}"
            for position, (parameter, bound) in enumerate(zip(self.context, bounds, strict=True))
        ]
        parameters = ", ".join([*lowering.declarations, *context, *map(str, (_SCRATCH, _FRAME, _RANK))])
        kind = "presplitcoroutine" if self.is_coroutine else "alwaysinline"
        code.finish(f"define internal ptr @thread({parameters}) nounwind {kind}")

    def _suspend(self, state: int) -> None:
        code = self.code
        code.store(Operand("i8", str(state)), code.element("i8", _SCRATCH, _RANK))
        outcome = code.call_external("i8", "llvm.coro.suspend", [Operand("token", "none"), Operand("i1", "false")])
        resumed = code.label("resumed")
        code.do(f"switch {outcome}, label %suspended [i8 0, label %{resumed}]")
        code.start(resumed)

    def pause(self) -> None:
        if self.is_coroutine:
            self._suspend(_READY)

    def barrier(self, group: ops.Group) -> None:
        self._suspend(_WAITING[group])

    def exchange(self, word: Operand, lane: Operand) -> Operand:
        code = self.code
        words = code.element("i8", _SCRATCH, _WORDS)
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
            self._suspend(_DONE)
        self.code.do("unreachable" if self.is_coroutine else "ret ptr null")

    def report(self, site: Operand, words: Sequence[Operand]) -> None:
        self.report_in(self.code, site, words)

    def report_in(self, code: Function, site: Operand, words: Sequence[Operand]) -> None:
        if len(words) not in self._reporters:
            self._define_reporter(len(words))
        arguments = [*self.fault_channel, site, *self.context[:6], *words]
        code.call("void", f"@rutile_report_{len(words)}", arguments)

    def _define_reporter(self, count: int) -> None:
        self._reporters.add(count)
        code, site, record = Function(self.module), Operand("i32", "%site"), abi.Record
        words = [Operand("i64", f"%value{at}") for at in range(count)]
        code.do(f"store volatile {self.ticket}, {self.flag}")
        with code.when(code.compare("eq", code.let("i64", f"atomicrmw xchg {self.claim}, i64 1 monotonic"), 0)):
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
        return Operand("i32", f"%{register}.{'xyz'[axis]}")

    def shared(self, allocation: Allocation) -> Operand:
        offset = self.frames_offset
        self.frames_offset += _aligned(size_in_bytes(allocation))
        return self.code.element("i8", _SCRATCH, offset)

    def atomic(self, op: ops.Atomic, address: Operand, values: Sequence[Operand]) -> Operand:
        return host_atomics.access(self, op, address, values)

    def fence(self, op: ops.Fence) -> None:
        host_atomics.fence(self.code, op)


class _Driver:
    """Defines the functions that the module exports."""

    def __init__(self, target: _Host, lowering: Lowering) -> None:
        self._target, self._lowering = target, lowering
        self._thread_count = math.prod(target.kernel.block)

    def define(self) -> None:
        self._define_block()
        self._define_run()
        code = Function(self._target.module)
        frames = code.binary("mul", self._frame_size(code), self._thread_count)
        code.do(f"ret {code.binary('add', frames, self._target.frames_offset)}")
        code.finish("define i64 @scratch_size()")

    def _frame_size(self, code: Function) -> Operand:
        if not self._target.is_coroutine:
            return i64(0)
        unused = [Operand(parameter.type, "zeroinitializer") for parameter in self._lowering.parameters]
        context = [Operand("i32", str(number)) for number in (0, 0, 0, 0, 0, 0, 1, 1, 1)]
        null = Operand("ptr", "null")
        size = code.cast("ptrtoint", code.call("ptr", "@thread", [*unused, *context, null, null, i64(0)]), "i64")
        return code.binary("and", code.binary("add", size, SCRATCH_ALIGNMENT - 1), -SCRATCH_ALIGNMENT)

    @contextlib.contextmanager
    def _each_thread(self, code: Function) -> Iterator[tuple[list[Operand], Operand]]:
        (width, height, depth), zero = (
            (Operand("i32", str(size)) for size in self._target.kernel.block),
            Operand("i32", "0"),
        )
        with code.counting(zero, depth) as z, code.counting(zero, height) as y, code.counting(zero, width) as x:
            row = code.binary("add", code.binary("mul", z, height), y)
            yield [x, y, z], code.cast("zext", code.binary("add", code.binary("mul", row, width), x), "i64")

    def _define_block(self) -> None:
        target, lowering, code = self._target, self._lowering, Function(self._target.module)
        frame_size, frames = self._frame_size(code), code.element("i8", _SCRATCH, target.frames_offset)
        handles = code.element("i8", _SCRATCH, _HANDLES)
        with self._each_thread(code) as (thread, rank):
            frame = code.element("i8", frames, code.binary("mul", rank, frame_size))
            arguments = [*lowering.parameters, *thread, *target.context[3:], _SCRATCH, frame, rank]
            handle = code.call("ptr", "@thread", arguments)
            if target.is_coroutine:  # LLVM deletes the stores to a frame that is reached other than by its handle
                code.store(handle, code.element("ptr", handles, rank))
        if target.is_coroutine:
            finished = code.call("i1", "@rutile_schedule", [handles, _SCRATCH, i64(self._thread_count)])
            with code.when(code.binary("xor", finished, 1)):
                site = target.add_site(abi.Site(_DEADLOCK, target.kernel.span, ()))
                target.report_in(code, Operand("i32", str(site)), [])
        code.do(f"ret {target.has_failed(code)}")
        parameters = ", ".join(map(str, [*lowering.parameters, *target.context, _SCRATCH]))
        code.finish(f"define internal i1 @block({parameters}) nounwind")

    def _define_run(self) -> None:
        code, work = Function(self._target.module), Operand("ptr", "%work")
        types = [parameter.type for parameter in self._lowering.parameters]
        fields = (f"getelementptr {{{', '.join(types)}}}, ptr %arguments, i32 0, i32 {at}" for at in range(len(types)))
        arguments = [code.load(type, code.let("ptr", field)) for type, field in zip(types, fields, strict=True)]
        batch, *grid = (code.load("i64", code.element("i64", work, at)) for at in range(BLOCKS_AT_A_TIME, GRID + 3))
        plane = code.binary("mul", grid[0], grid[1])
        total = code.binary("mul", plane, grid[2])
        code.fall_into("take")
        first = code.let("i64", f"atomicrmw add {code.element('i64', work, NEXT_BLOCK)}, {batch} monotonic")
        code.leave_unless(code.compare("ult", first, total), "finished")
        with code.counting(
            first, code.call("i64", "@llvm.umin.i64", [code.binary("add", first, batch), total])
        ) as block:
            row = code.binary("udiv", block, grid[0])
            index = [
                code.binary("urem", block, grid[0]),
                code.binary("urem", row, grid[1]),
                code.binary("udiv", block, plane),
            ]
            context = [code.cast("trunc", number, "i32") for number in (i64(0), i64(0), i64(0), *index, *grid)]
            has_failed = code.call("i1", "@block", [*arguments, *context, _SCRATCH])
            code.leave_unless(code.binary("xor", has_failed, 1), "finished")
        code.jump("take")
        code.start("finished")
        code.do("ret void")
        code.finish(f"define void @run(ptr %arguments, {work}, {_SCRATCH}) nounwind")
