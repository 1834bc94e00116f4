"""Loads, stores and atomics: their addresses, their guards, and what LLVM may assume about them."""

from collections.abc import Callable, Sequence

from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand, i64
from rutile.ir import analysis, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Allocation, Value


def from_memory(code: Function, scalar: Scalar, value: Operand) -> Operand:
    return code.compare("ne", value, 0) if scalar is Scalar.BOOL else value


class Accesses:
    def __init__(self, target: Target, parts: Callable[[Value], Sequence[Operand]], *, are_guarded: bool) -> None:
        """Unless they `are_guarded`, a thread whose guard is false has exited."""
        self._target, self._code, self._parts, self._are_guarded = target, target.code, parts, are_guarded
        self._origins, self._written = analysis.Origins(target.kernel), set(analysis.writes(target.kernel))
        if target.has_inline_ptx:  # which may have been given an address
            self._written.update(array for array in target.kernel.arrays if not array.borrowed)

    def pointer_attributes(self, array: Allocation) -> str:
        return ""

    def lower(self, op: ops.Access) -> list[Operand]:
        if not self._are_guarded:
            return self._access(op)
        code, zero = self._code, self._target.constant(op.type, 0)
        slots = [code.variable(zero) for _ in op.results]
        with code.when(self._parts(op.guard)[0], expect=True):
            for result, slot in zip(self._access(op), slots, strict=True):
                code.store(result, slot)
        return [code.load(zero.type, slot) for slot in slots]

    def _numbers(self, values: Sequence[Value]) -> list[Operand]:
        return [self._parts(value)[0] for value in values]

    def _access(self, op: ops.Access) -> list[Operand]:
        code, array = self._code, op.array.array_type
        address, *strides = self._parts(op.array)
        offsets = [code.binary("mul nsw", *pair) for pair in zip(self._numbers(op.indices), strides, strict=True)]
        for offset in [*offsets, i64(array.element.fields[op.field].offset)]:
            address = code.let(address.type, f"getelementptr inbounds i8, {address}, {offset}")
        type = self._target.memory_type(op.type)
        if isinstance(op, ops.Load):
            # The launch contract keeps every other argument apart from the arrays that are written.
            is_written = any(map(self._written.__contains__, self._origins[op.array]))
            is_invariant = array.space in ("global", "constant") and not is_written
            note = ", !invariant.load !{}" if is_invariant else ""
            loaded = code.let(type, f"load {type}, {address}, align {op.type.size}{note}")
            # Unset shared memory is `undef` to LLVM, which could then pass a bounds check and index with another value.
            return [
                from_memory(code, op.type, code.let(type, f"freeze {loaded}") if array.space == "shared" else loaded)
            ]
        if isinstance(op, ops.Atomic):
            bits = [code.cast("bitcast", value, f"i{op.type.bits}") for value in self._numbers(op.values)]
            old = self._target.atomic(op, address, bits)
            return [code.cast("bitcast", old, type)] if op.results else []
        value = code.cast("zext", self._parts(op.operands[-1])[0], type)
        code.do(f"store {value}, {address}, align {op.type.size}")
        return []
