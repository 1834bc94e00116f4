"""Loads, stores and atomics: their addresses, their guards, and what LLVM may assume about them.

The launch contract keeps every other argument apart from the arrays that are written.
"""

import functools
from collections.abc import Callable, Sequence

from rutile.codegen import packing
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand, i64
from rutile.ir import analysis, ops
from rutile.ir.types import Field, Scalar, offset_unit
from rutile.ir.values import Allocation, Const, Value


def from_memory(code: Function, scalar: Scalar, value: Operand) -> Operand:
    return code.compare("ne", value, 0) if scalar is Scalar.BOOL else value


def _keeps_to_itself(kernel: ops.Kernel) -> bool:
    """Whether no thread can see what another has written."""
    shares = ops.Effect.CONVERGENT
    return not any(
        op.waiver or op.effects & shares or isinstance(op, ops.Atomic | ops.Fence | ops.InlinePtx)
        for op in kernel.body.walk()
    )


class Accesses:
    def __init__(self, target: Target, parts: Callable[[Value], Sequence[Operand]], *, are_guarded: bool) -> None:
        """Unless they `are_guarded`, a thread whose guard is false has exited."""
        kernel = self._kernel = target.kernel
        self._target, self._code, self._parts, self._are_guarded = target, target.code, parts, are_guarded
        self._origins, self._written = analysis.Origins(kernel), analysis.may_change(kernel)
        self._keeps_to_itself = _keeps_to_itself(kernel)
        self._tags: dict[Allocation, int] = {}

    def pointer_attributes(self, array: Allocation) -> str:
        """LLVM takes it that no barrier, and no other thread, changes what a `noalias` argument points to."""
        is_sound = self._keeps_to_itself or array not in self._written
        return "noalias " if self._kernel.is_unaliased and is_sound else ""

    def lower(self, op: ops.Access) -> list[Operand]:
        if not self._are_guarded or (isinstance(op.guard, Const) and op.guard.literal):
            return self._access(op)
        code, zeros = self._code, [self._target.constant(result.scalar_type, 0) for result in op.results]
        slots = [code.variable(zero) for zero in zeros]
        with code.when(self._parts(op.guard)[0], expect=True):
            for result, slot in zip(self._access(op), slots, strict=True):
                code.store(result, slot)
        return [code.load(zero.type, slot) for zero, slot in zip(zeros, slots, strict=True)]

    def _numbers(self, values: Sequence[Value]) -> list[Operand]:
        return [self._parts(value)[0] for value in values]

    def _access(self, op: ops.Access) -> list[Operand]:
        target, code = self._target, self._code
        if isinstance(op, ops.VectorAccess):
            start, size, parts = op.start, op.size, op.parts
        else:
            start, size, parts = op.array.array_type.element.fields[op.field].offset, op.type.size, (Field(0, op.type),)
        address, values = self._moved(self._element(op), "i8", i64(start)), self._numbers(op.values)
        if isinstance(op, ops.Atomic):
            old = target.atomic(op, address, [code.cast("bitcast", value, f"i{op.type.bits}") for value in values])
            return [code.cast("bitcast", old, target.memory_type(op.type))] if op.results else []
        place = f"{address}, align {size}{self._notes(op)}"
        if values:
            stored = [
                code.cast("zext", v, target.memory_type(part.type)) for v, part in zip(values, parts, strict=True)
            ]
            code.do(f"store {packing.packed(target, parts, size, stored)}, {place}")
            return []
        type = packing.type_of(target, parts, size)
        loaded = code.let(type, f"load {type}, {place}")
        if op.array.array_type.space == "shared":
            # Unset shared memory is `undef` to LLVM, which could then pass a bounds check and index with another value.
            loaded = code.let(type, f"freeze {loaded}")
        numbers = packing.unpacked(target, parts, size, loaded)
        return [from_memory(code, part.type, number) for part, number in zip(parts, numbers, strict=True)]

    def _element(self, op: ops.Access) -> Operand:
        """The address of the element. An access that runs is in bounds, so nothing here wraps."""
        code, array = self._code, op.array.array_type
        (address, *strides), indices = self._parts(op.array), self._numbers(op.indices)
        if not indices:
            return address
        if array.space == "global" and not self._kernel.compact.issuperset(self._origins[op.array]):
            for index, stride in zip(indices, strides, strict=True):
                address = self._moved(address, "i8", code.binary("mul nsw", code.cast("sext", index, "i64"), stride))
            return address
        unit = offset_unit(array.element.size)
        steps = [code.cast("trunc", code.binary("ashr", stride, unit.bit_length() - 1), "i32") for stride in strides]
        indices = [code.cast("trunc nuw nsw", index, "i32") for index in indices]
        offsets = [code.binary("mul nsw", *pair) for pair in zip(indices, steps, strict=True)]
        offset = functools.reduce(functools.partial(code.binary, "add nsw"), offsets)
        return self._moved(address, f"[{unit} x i8]", code.cast("sext", offset, "i64"))

    def _moved(self, address: Operand, type: str, count: Operand) -> Operand:
        if count == i64(0):
            return address
        return self._code.let(address.type, f"getelementptr inbounds {type}, {address}, {count}")

    def _notes(self, op: ops.Access) -> str:
        origins, space = self._origins[op.array], op.array.array_type.space
        if space in ("global", "constant") and self._written.isdisjoint(origins) and op.results:
            return ", !invariant.load !{}"
        if not self._kernel.is_unaliased or len(origins) != 1 or space == "local":
            return ""
        # A type for each array keeps their accesses apart. Unlike `noalias`, it says nothing about barriers.
        type = f'!{{!"array {self._tags.setdefault(origins[0], len(self._tags))}", !{{!"arrays"}}, i64 0}}'
        return f", !tbaa !{{{type}, {type}, i64 0}}"
