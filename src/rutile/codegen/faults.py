"""What a thread does when a check fails.

A trap would destroy the CUDA context, so the thread writes a record for the host. In a kernel that never waits it then
exits. In one that waits it goes on, with the access suppressed, because other threads count on it at barriers and
shuffles. There a check is not a branch, which would keep neighbouring loads from being in flight together: the thread
notes its first failure in registers, and reports it before it next waits or exits.

Either way a loop may now be waiting for something that will never come, or have a garbage bound. So where threads
communicate, each loop that is not sure to end soon polls the launch's flag, and exits once that is set.
"""

from collections.abc import Sequence

from rutile.codegen import abi
from rutile.codegen.target import Target
from rutile.codegen.writer import Operand
from rutile.ir import analysis, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Value

_SMALL = 1 << 16
_PLACE_SIZE = 4
_NO_SITE, _NO_WORD = Operand("i32", "-1"), Operand("i64", "0")


class Faults:
    def __init__(self, target: Target) -> None:
        kernel, code = target.kernel, target.code
        self._target, self._code = target, code
        self._waits = kernel.stays_in_step or analysis.has_effect(kernel.body, ops.Effect.CONVERGENT)
        self.goes_on = self._waits and not target.is_imported  # whose failures leave no values to go on with
        self._bounded = _bounded_loops(kernel)
        checks = [op for op in kernel.body.walk() if isinstance(op, ops.Check)]
        value_counts = [_value_count(op) for op in checks]
        self._can_fail = bool(value_counts)
        self._ticks = code.variable(Operand("i32", "0"))
        # The failure that is not yet reported.
        self._site, self._words = code.slot("i32"), [code.slot("i64") for _ in range(max(value_counts, default=0))]
        self._forget()
        # A thread that stands for several blames one of those.
        names_threads = any(op.names_thread for op in checks)
        self._place = [code.variable(Operand("i32", "0")) for _ in range(_PLACE_SIZE * names_threads)]
        self._has_reported = code.variable(Operand("i1", "false"))

    def check(self, op: ops.Check, condition: Operand, values: Sequence[Operand]) -> None:
        code, count = self._code, _value_count(op)
        types = tuple(value.scalar_type for value in op.operands[1 : 1 + count])
        site = Operand("i32", str(self._target.add_site(abi.Site(op.failure, op.span, types))))
        notes = [
            *zip([site, *self._target.words(values[:count], types)], [self._site, *self._words], strict=False),
            *zip((code.cast("trunc", value, "i32") for value in values[count:]), self._place, strict=False),
        ]
        # On its way to a later report, the thread could wait to reconverge with lanes that are waiting for it.
        is_urgent = self._target.has_spin_loop or (self._waits and not self.goes_on)
        if self.goes_on:
            keeps_old = code.binary("or", condition, self._is_pending())
            for new, slot in notes:
                code.store(code.select(keeps_old, code.load(new.type, slot), new), slot)
            if is_urgent:
                self.flush()
            return
        with code.when(code.binary("xor", condition, 1), expect=False):
            for new, slot in notes:
                code.store(new, slot)
            if is_urgent:
                self._report_and_exit()
            else:
                code.jump("failed")
            code.start(code.label("never"))

    def flush(self) -> None:
        """Reports a failure that the thread has gone on from."""
        if self.goes_on and self._can_fail:
            self._target.join_paths()  # or the checks become branches again
            with self._code.when(self._is_pending(), expect=False):
                self._report()
                self._code.store(Operand("i1", "true"), self._has_reported)
            self._forget()

    def is_unharmed(self) -> Operand:
        """Whether every check of this thread has held, so that Python too would have come this far."""
        code = self._code
        if not self.goes_on:
            return Operand("i1", "true")
        return code.binary("xor", code.binary("or", self._is_pending(), code.load("i1", self._has_reported)), 1)

    def exit_if_harmed(self) -> None:
        """For a thread that has reported all its failures."""
        if self.goes_on and self._can_fail:
            with self._code.when(self._code.load("i1", self._has_reported), expect=False):
                self._target.exit(early=True)
                self._code.start(self._code.label("never"))

    def finish(self) -> None:
        """Adds the block that threads which do not go on all fail into."""
        self._code.start("failed")
        self._report_and_exit()

    @property
    def may_be_stuck(self) -> bool:
        """Whether a loop that is not sure to end soon must poll."""
        target = self._target
        communicates = self._waits or bool(target.observed_atomics) or target.has_foreign_code
        return target.IS_INTERRUPTIBLE or (communicates and self._can_fail)

    def is_polled(self, loop: ops.Op) -> bool:
        return self._target.may_spin(loop) or (self.may_be_stuck and loop not in self._bounded)

    def tick(self) -> None:
        """Polls now and then. All loops share the count, so that short ones nested deeply still add up."""
        code = self._code
        ticks = code.binary("add", code.load("i32", self._ticks), 1)
        code.store(ticks, self._ticks)
        with code.when(code.compare("eq", code.binary("urem", ticks, self._target.POLL_PERIOD), 0), expect=False):
            self.poll()

    def poll(self) -> None:
        target, code = self._target, self._code
        self.flush()
        if self._can_fail or target.IS_INTERRUPTIBLE:
            with code.when(target.has_failed(code), expect=False), code.when(target.gives_up()):
                target.exit(early=True)
                code.start(code.label("never"))
        target.pause()

    def _is_pending(self) -> Operand:
        return self._code.compare("ne", self._code.load("i32", self._site), _NO_SITE)

    def _report(self) -> None:
        load = self._code.load
        words, place = [load("i64", word) for word in self._words], [load("i32", slot) for slot in self._place]
        self._target.report(load("i32", self._site), words, place)

    def _report_and_exit(self) -> None:
        self._report()
        self._target.exit(early=True)

    def _forget(self) -> None:
        self._code.store(_NO_SITE, self._site)
        for word in self._words:
            self._code.store(_NO_WORD, word)


def _value_count(op: ops.Check) -> int:
    return len(op.operands) - 1 - _PLACE_SIZE * op.names_thread


def _bounded_loops(kernel: ops.Kernel) -> set[ops.Op]:
    """The `For`s whose ends come only from shapes, coordinates and small constants, which no fault can change."""
    sound: set[Value] = {extent for array in kernel.arrays for extent in array.shape}
    loops: set[ops.Op] = set()

    def are_sound(values: Sequence[Value]) -> bool:
        return all(value in sound or (isinstance(value, Const) and abs(value.literal) <= _SMALL) for value in values)

    for op in kernel.body.walk():
        is_arithmetic = isinstance(op, ops.Binary) and op.kind != "shl" and op.results[0].scalar_type.is_signed
        changes_width = isinstance(op, ops.Convert) and op.results[0].type in (Scalar.I32, Scalar.I64)
        if (is_arithmetic or changes_width or isinstance(op, ops.Coordinate)) and are_sound(op.operands):
            sound.add(op.results[0])
        elif isinstance(op, ops.For) and are_sound(op.operands[:2]):
            sound.add(op.regions[0].parameters[0])
            loops.add(op)
    return loops
