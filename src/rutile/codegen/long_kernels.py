"""Keeps the time to compile in proportion to a kernel's length. None of this touches a kernel of ordinary size.

Several of LLVM's passes compare each use of a value, or each loop, with all those before it.
"""

from collections import Counter
from collections.abc import Sequence

from rutile.codegen.target import Target
from rutile.codegen.writer import Operand
from rutile.ir import ops
from rutile.ir.values import Allocation, Const, Parameter, Value

_USES_UNDER_ONE_NAME = 256
_MOST_UNROLLED_LOOPS = 32
_MOST_OPTIMISED_WEIGHT = 3000
_WEIGHT_OF_A_LOOP, _WEIGHT_OF_A_WAIT = 75, 20


def host_level(kernel: ops.Kernel, is_coroutine: bool) -> int:
    """How hard to optimise for the host, as in `-O2`. Only level 0 takes linear time."""
    weight = 0
    for op in kernel.body.walk():
        is_loop, waits = isinstance(op, ops.Loop | ops.For), bool(op.effects & ops.Effect.CONVERGENT)
        weight += 1 + _WEIGHT_OF_A_LOOP * is_loop + _WEIGHT_OF_A_WAIT * waits
    if weight <= _MOST_OPTIMISED_WEIGHT:
        return 2
    return 0 if is_coroutine or weight > 4 * _MOST_OPTIMISED_WEIGHT else 1


class Rations:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._uses: Counter[Value] = Counter()
        self._loops = 0

    def renamed(self, value: Value, parts: Sequence[Operand]) -> Sequence[Operand]:
        """An argument's parts, which after many uses become copies that LLVM cannot relate to the earlier ones."""
        if not isinstance(value, Parameter | Allocation):
            return parts
        self._uses[value] += 1
        if not (generation := self._uses[value] // _USES_UNDER_ONE_NAME):
            return parts
        return [self._target.veil(part, generation) if _is_variable_integer(part) else part for part in parts]

    def may_unroll(self, loop: ops.For) -> bool:
        """One with constant bounds always may, as that is what keeps a local array in registers."""
        if all(isinstance(bound, Const) for bound in loop.operands[:3]):
            return True
        self._loops += 1
        return self._loops <= _MOST_UNROLLED_LOOPS


def _is_variable_integer(part: Operand) -> bool:
    return part.type in ("i32", "i64") and part.name.startswith("%")
