"""What a thread does when a check fails.

A trap would destroy the CUDA context, so the thread writes a record for the host. In a kernel that never waits it then
exits. In one that waits it goes on, with the access suppressed, because other threads count on it at barriers and
shuffles. Either way a loop may now be waiting for something that will never come, or have a garbage bound. So where
threads communicate, each loop that is not sure to end soon polls the launch's flag, and exits once that is set.
"""

from collections.abc import Sequence

from rutile.codegen import abi
from rutile.codegen.target import Target
from rutile.codegen.writer import Operand
from rutile.ir import analysis, ops
from rutile.ir.values import Const, Value

_SMALL = 1 << 16


class Faults:
    def __init__(self, target: Target) -> None:
        kernel = target.kernel
        self._target = target
        self.goes_on = analysis.has_effect(kernel.body, ops.Effect.CONVERGENT)
        self._can_fail = analysis.has_effect(kernel.body, ops.Effect.FAULTS)
        self._bounded = _bounded_loops(kernel)

    def check(self, op: ops.Check, condition: Operand, values: Sequence[Operand]) -> None:
        target, types = self._target, tuple(value.scalar_type for value in op.operands[1:])
        code = target.code
        with code.when(code.binary("xor", condition, 1), expect=False):
            bits = (code.cast("bitcast", value, f"i{type.bits}") for value, type in zip(values, types, strict=True))
            target.report(
                target.add_site(abi.Site(op.failure, op.span, types)), [code.cast("zext", word, "i64") for word in bits]
            )
            if not self.goes_on:
                self._exit()

    def is_polled(self, loop: ops.Op) -> bool:
        if self._target.may_spin(loop):
            return True
        return (self.goes_on or bool(self._target.observed_atomics)) and loop not in self._bounded

    def poll(self, loop: ops.Op) -> None:
        target = self._target
        target.locate(loop.span)
        if self._can_fail:
            with target.code.when(target.has_failed(target.code), expect=False):
                self._exit()
        if target.may_spin(loop):
            target.pause()

    def _exit(self) -> None:
        self._target.exit(early=True)
        self._target.code.start(self._target.code.label("exited"))


def _bounded_loops(kernel: ops.Kernel) -> set[ops.Op]:
    """The `For`s whose ends come only from shapes, coordinates and small constants, which no fault can change."""
    sound: set[Value] = {extent for array in kernel.arrays for extent in array.shape}
    loops: set[ops.Op] = set()

    def are_sound(values: Sequence[Value]) -> bool:
        return all(value in sound or (isinstance(value, Const) and abs(value.literal) <= _SMALL) for value in values)

    for op in kernel.body.walk():
        is_arithmetic = isinstance(op, ops.Binary) and op.kind != "shl" and op.results[0].scalar_type.is_signed
        if (is_arithmetic or isinstance(op, ops.Coordinate)) and are_sound(op.operands):
            sound.add(op.results[0])
        elif isinstance(op, ops.For) and are_sound(op.operands[:2]):
            sound.add(op.regions[0].parameters[0])
            loops.add(op)
    return loops
