"""Mbarriers and warpgroup barriers on the host, where a thread that waits for one looks, and pauses, until it is done.

Only threads of its own block can end such a wait, and each that is able to has a turn between two of its looks. So the
block is stuck once its threads have looked in vain twice each, with nothing else happening meanwhile.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rutile.codegen import abi
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand, i64
from rutile.diagnostics.span import Span
from rutile.ir import hardware, ops
from rutile.ir.text import Choice, Text
from rutile.ir.types import Scalar

_WARPGROUP_SIZE = 32 * hardware.WARPS_IN_A_WARPGROUP
_OTHERS_NAMED = 3
_ZERO = Operand("i32", "0")

_COUNTERS = 9  # i32s of a block: one for the vain looks, and one for the arrivals of each warpgroup


class Wait(NamedTuple):
    awaited: str
    line: int


def wait_of(op: ops.Op) -> Wait | None:
    if isinstance(op, hardware.Mbarrier):
        return Wait(op.awaited, op.span.line) if op.kind == "wait" else None
    group = op.group if isinstance(op, ops.Barrier) else "warp" if isinstance(op, ops.Exchange) else None
    return Wait(f"the {group}", op.span.line) if group else None


def polls(kernel: ops.Kernel) -> bool:
    return any(
        isinstance(op, hardware.Mbarrier) or (isinstance(op, ops.Barrier) and op.group == "warpgroup")
        for op in kernel.body.walk()
    )


class Polling:
    def __init__(
        self, target: Target, places: Callable[[], tuple[Operand, Operand]], rank: Operand, pause: Callable[[], None]
    ) -> None:
        """`places` gives the addresses of the counters, and of an i32 for each thread that says where it waits."""
        self._target, self._places, self._rank, self._pause = target, places, rank, pause
        self._threads = math.prod(target.kernel.block)
        waits = dict.fromkeys(filter(None, map(wait_of, target.kernel.body.walk())))
        self._numbers = {wait: number for number, wait in enumerate(waits, 1)}

    def start(self) -> None:
        code = self._target.code
        for at in range(_COUNTERS):
            code.store(_ZERO, code.element("i32", self._places()[0], at))
        self.note(None)

    def note(self, wait: Wait | None) -> None:
        """Where the thread is about to wait. With None it is running, which is progress."""
        code, (counters, waits) = self._target.code, self._places()
        code.store(Operand("i32", str(self._numbers[wait] if wait else 0)), code.element("i32", waits, self._rank))
        if not wait:
            code.store(_ZERO, counters)

    def mbarrier(self, op: hardware.Mbarrier, operands: Sequence[Operand]) -> None:
        """One is an i32 for the arrivals to come, and another with the number in a phase above the phase's parity."""
        code, (array, index, number) = self._target.code, operands
        pending, number = code.element("i64", array, index), code.cast("trunc", number, "i32")
        state = code.element("i32", pending, 1)
        if op.kind == "init":
            code.store(number, pending)
            code.store(code.binary("shl", number, 1), state)
        elif op.kind == "arrive":
            code.store(left := code.binary("sub", code.load("i32", pending), 1), pending)
            with code.when(code.compare("eq", left, 0)):
                code.store(flipped := code.binary("xor", code.load("i32", state), 1), state)
                code.store(code.binary("lshr", flipped, 1), pending)
        else:
            self._until(
                lambda: code.compare("ne", code.binary("and", code.load("i32", state), 1), number), op.awaited, op.span
            )

    def warpgroup_barrier(self, span: Span) -> None:
        code = self._target.code
        group = code.binary("udiv", self._rank, _WARPGROUP_SIZE)
        arrivals = code.element("i32", self._places()[0], code.binary("add", group, 1))
        code.store(code.binary("add", before := code.load("i32", arrivals), 1), arrivals)

        def has_ended() -> Operand:
            return code.compare("uge", code.binary("xor", code.load("i32", arrivals), before), _WARPGROUP_SIZE)

        self._until(has_ended, "the warpgroup", span)

    def _until(self, is_over: Callable[[], Operand], awaited: str, span: Span) -> None:
        target, code, wait = self._target, self._target.code, Wait(awaited, span.line)
        look, over = code.label("look"), code.label("over")
        self.note(wait)
        code.fall_into(look)
        code.leave_unless(code.binary("xor", is_over(), 1), over)
        looks = code.binary("add", code.load("i32", self._places()[0]), 1)
        code.store(looks, self._places()[0])
        with code.when(code.compare("ugt", looks, 2 * self._threads), expect=False):
            self._report(wait, span)
            target.exit(early=True)
            code.start(code.label("never"))
        self._pause()
        code.jump(look)
        code.start(over)
        self.note(None)

    def _report(self, wait: Wait, span: Span) -> None:
        """The thread leaves the count of looks as it is, so the others that poll end too."""
        target, code = self._target, self._target.code
        self._define_finder()
        found = [Operand("i32", str(self._numbers[wait])), *[_ZERO] * _OTHERS_NAMED]
        for at in range(1, len(found)):
            found[at] = code.call("i32", "@rutile_other_wait", [self._places()[1], *found[:-1]])
        others = Choice(
            (Text(()), *(Text((f"\n  others wait for {what} on line {line}",)) for what, line in self._numbers))
        )
        message = Text(
            (f"deadlock: no thread can go on, and this one waits for {wait.awaited}", *[others] * _OTHERS_NAMED)
        )
        failure = ops.Failure(RuntimeError, message, "the `sanitizer` device lists every thread's wait")
        site = target.add_site(abi.Site(failure, span, (Scalar.I32,) * _OTHERS_NAMED))
        target.report(Operand("i32", str(site)), [code.cast("zext", number, "i64") for number in found[1:]])

    def _define_finder(self) -> None:
        """It gives the first wait that is none of those given, or else 0."""
        code, waits = Function(self._target.module), Operand("ptr", "%waits")
        known = [Operand("i32", f"%known{at}") for at in range(_OTHERS_NAMED)]
        with code.counting(i64(0), i64(self._threads)) as rank:
            number = code.load("i32", code.element("i32", waits, rank))
            tests = [code.compare("ne", number, other) for other in (_ZERO, *known)]
            with code.when(functools.reduce(functools.partial(code.binary, "and"), tests)):
                code.do(f"ret {number}")
                code.start(code.label("never"))
        code.do(f"ret {_ZERO}")
        code.finish(f"define internal i32 @rutile_other_wait({', '.join(map(str, [waits, *known]))}) cold noinline")
