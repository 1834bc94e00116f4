"""Loads, stores and atomics: their addresses, their guards, and what LLVM may assume about them.

The launch contract keeps every other argument apart from the arrays that are written.
"""

import functools
from collections.abc import Callable, Sequence

from rutile.codegen import packing
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand, i64
from rutile.ir import analysis, imported, ops
from rutile.ir.types import OFFSET_MARGIN, SHARED_SPACES, Field, Scalar, offset_unit
from rutile.ir.values import Allocation, Const, Value

_SHARING = ops.Atomic, imported.AtomicAt, ops.Fence, ops.Foreign


def from_memory(code: Function, scalar: Scalar, value: Operand) -> Operand:
    return code.compare("ne", value, 0) if scalar is Scalar.BOOL else value


def _keeps_to_itself(kernel: ops.Kernel) -> bool:
    """Whether no thread can see what another has written."""
    return not any(
        op.waiver or op.effects & ops.Effect.CONVERGENT or isinstance(op, _SHARING) for op in kernel.body.walk()
    )


def _sums_with_constants(kernel: ops.Kernel) -> dict[Value, tuple[Value, int]]:
    """Each integer that is another plus a constant."""
    sums: dict[Value, tuple[Value, int]] = {}
    for op in kernel.body.walk():
        if not (isinstance(op, ops.Binary) and op.kind in ("add", "sub") and op.results[0].scalar_type.is_integer):
            continue
        if isinstance(constant := op.operands[1], Const):
            base, before = sums.get(op.operands[0], (op.operands[0], 0))
            sums[op.results[0]] = base, before + int(constant.literal) * (1 if op.kind == "add" else -1)
    return sums


class Accesses:
    def __init__(self, target: Target, parts: Callable[[Value], Sequence[Operand]], *, are_guarded: bool) -> None:
        """Unless they `are_guarded`, a thread whose guard is false has exited."""
        kernel = self._kernel = target.kernel
        self._target, self._code, self._parts, self._are_guarded = target, target.code, parts, are_guarded
        self._origins, self._written = analysis.Origins(kernel), analysis.may_change(kernel)
        self._keeps_to_itself = _keeps_to_itself(kernel)
        self._sums, self._remote = _sums_with_constants(kernel), analysis.remote_accesses(kernel)
        self._tags: dict[Allocation, int] = {}

    def pointer_attributes(self, array: Allocation) -> str:
        """LLVM takes it that no barrier, and no other thread, changes what a `noalias` argument points to."""
        is_sound = self._keeps_to_itself or array not in self._written
        return "noalias " if self._kernel.is_unaliased and is_sound else ""

    def lower(self, op: ops.Access) -> list[Operand]:
        if not (self._are_guarded and op.is_guarded):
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
        address, values = self._address(op, start), self._numbers(op.values)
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
        if op.array.array_type.space in SHARED_SPACES:
            # Unset shared memory is `undef` to LLVM, which could then pass a bounds check and index with another value.
            loaded = code.let(type, f"freeze {loaded}")
        numbers = packing.unpacked(target, parts, size, loaded)
        return [from_memory(code, part.type, number) for part, number in zip(parts, numbers, strict=True)]

    def _address(self, op: ops.Access, start: int) -> Operand:
        """So many bytes from the element. An access that runs is in bounds, so nothing here wraps."""
        code, array, indices = self._code, op.array.array_type, op.indices
        (address, *strides), origins = self._parts(op.array), self._origins[op.array]
        if array.swizzle and (found := self._target.swizzled(address, array, self._numbers(indices), start)):
            return found
        if op in self._remote:
            address = self._target.in_block(address, code.cast("trunc", self._parts(indices[0])[0], "i32"))
        if array.space == "cluster":
            indices, strides = indices[1:], strides[1:]
        if not indices or (array.space == "global" and not self._kernel.compact.issuperset(origins)):
            for index, stride in zip(self._numbers(indices), strides, strict=True):
                address = self._moved(address, code.binary("mul nsw", code.cast("sext", index, "i64"), stride))
            return self._moved(address, i64(start))
        unit, shift = offset_unit(array.element.size), 0
        if array.space in SHARED_SPACES or (array.space == "global" and self._kernel.dense.issuperset(origins)):
            indices[-1], shift = self._without_constant(indices[-1], OFFSET_MARGIN * unit // array.element.size)
        steps = [code.cast("trunc", code.binary("ashr", stride, unit.bit_length() - 1), "i32") for stride in strides]
        narrow = [code.cast("trunc nsw", index, "i32") for index in self._numbers(indices)]
        offsets = [code.binary("mul nsw", *pair) for pair in zip(narrow, steps, strict=True)]
        offset = code.cast("sext", functools.reduce(functools.partial(code.binary, "add nsw"), offsets), "i64")
        address = self._moved(address, offset, unit, is_inside=not shift)
        return self._moved(address, i64(start + shift * array.element.size), is_inside=not shift)

    def _without_constant(self, index: Value, most: int) -> tuple[Value, int]:
        """Neighbours then share one offset. Left to take the constant out, LLVM adds the rest up in 64 bits."""
        base, constant = self._sums.get(index, (index, 0))
        return (base, constant) if abs(constant) <= most else (index, 0)

    def _moved(self, address: Operand, count: Operand, unit: int = 1, *, is_inside: bool = True) -> Operand:
        if count == i64(0):
            return address
        return self._code.let(address.type, f"getelementptr {'inbounds ' * is_inside}[{unit} x i8], {address}, {count}")

    def _notes(self, op: ops.Access) -> str:
        origins, space = self._origins[op.array], op.array.array_type.space
        if space in ("global", "constant") and self._written.isdisjoint(origins) and op.results:
            return ", !invariant.load !{}"
        if not self._kernel.is_unaliased or len(origins) != 1 or space == "local":
            return ""
        # A type for each array keeps their accesses apart. Unlike `noalias`, it says nothing about barriers.
        type = f'!{{!"array {self._tags.setdefault(origins[0], len(self._tags))}", !{{!"arrays"}}, i64 0}}'
        return f", !tbaa !{{{type}, {type}, i64 0}}"
