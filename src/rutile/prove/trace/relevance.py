"""Finds the ops that safety can depend on. Most of a kernel, its arithmetic on floats above all, is not among them."""

from collections import defaultdict
from typing import NamedTuple

from rutile.ir import analysis, hardware, ops
from rutile.ir.types import Space
from rutile.ir.values import Allocation, Const, Value
from rutile.prove.tensor.stand_ins import Box

BALLOT, COUNTS_OF_ONES = "ballot", ("popc32", "popc64")
"""The names of intrinsics."""

_SCOPES: tuple[ops.Visibility, ...] = ("block", "cluster", "device", "system")
_WIDEST_NEED: dict[Space, ops.Visibility] = {"shared": "block", "cluster": "cluster", "global": "device"}
_MEMORY_OPS = (ops.Access, ops.Fence, ops.Intrinsic)


class Cell(NamedTuple):
    """Memory whose writes are tracked as one: an array, or an element of one that only constants index."""

    allocation: Allocation
    field: int
    element: tuple[int, ...] | None


def is_write(op: ops.Op) -> bool:
    return bool(op.effects & ops.Effect.WRITES)


def is_atomic_within(op: ops.Op, scope: ops.Visibility) -> bool:
    return isinstance(op, ops.Atomic) and _SCOPES.index(op.visibility) >= _SCOPES.index(scope)


def has_constant_index(op: ops.Access) -> bool:
    return not isinstance(op, Box) and all(isinstance(index, Const) for index in op.indices)


def is_known_within_bounds(array: Allocation) -> bool:
    """Whether something is known of its entries, which a load that fails its check does not give."""
    return bool(array.promise) or array.array_type.space == "constant"


class Relevance:
    def __init__(self, kernel: ops.Kernel) -> None:
        self.origins = analysis.Origins(kernel)
        self.needed: set[ops.Op | Value] = set()
        self.writers: dict[Cell, list[ops.Access]] = defaultdict(list)
        self._parents: dict[ops.Op, ops.Op] = {}
        self.definitions: dict[Value, ops.Op] = {}
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        self._jumps: dict[ops.Op, list[ops.Op]] = defaultdict(list)
        self._accesses: dict[Allocation, list[ops.Access]] = defaultdict(list)
        everything = list(kernel.body.walk())
        for op in everything:
            self._index(op)
        fallbacks = (region for op in everything if isinstance(op, ops.InlinePtx) for region in op.regions)
        self.in_fallbacks = {op for region in fallbacks for op in region.walk()}
        self.has_clusters = kernel.has_clusters
        self.barrier_groups = {op.group for op in everything if isinstance(op, ops.Barrier)}
        self.waits_for_other_blocks = not self.barrier_groups.isdisjoint(("grid", "cluster"))
        self._by_element = {array for array, uses in self._accesses.items() if all(map(has_constant_index, uses))}
        for op in everything:
            for cell in self.cells(op) if isinstance(op, ops.Access) and is_write(op) else ():
                self.writers[cell].append(op)  # type: ignore[arg-type]
        lent = (array for op in everything if isinstance(op, ops.ExternCall) for array in op.mutable_arrays)
        self.lent = {allocation for array in lent for allocation in self.origins[array]}  # externs write these
        self.mutable = {cell.allocation for cell in self.writers}
        self.contested = {array for array in self.mutable if _can_race(array, self._accesses[array])}
        self._close([item for op in everything for item in self._seeds(op)])
        intrinsics = [op for op in everything if isinstance(op, ops.Intrinsic) and self.needed.intersection(op.results)]
        self.counts_ones = any(op.instruction.name in COUNTS_OF_ONES for op in intrinsics)
        self._close([op.operands[0] for op in intrinsics if op.instruction.name == BALLOT and self.counts_ones])

    def cells(self, op: ops.Access) -> list[Cell]:
        index = tuple(int(part.literal) for part in op.indices if isinstance(part, Const))
        return [Cell(array, op.field, index if array in self._by_element else None) for array in self.origins[op.array]]

    def _index(self, op: ops.Op) -> None:
        self.definitions.update(dict.fromkeys(op.results, op))
        for region in op.regions:
            self._parents.update(dict.fromkeys(region.ops, op))
            self.definitions.update(dict.fromkeys(region.parameters, op))
        for source, destination in analysis.flows(op):
            self._sources[destination].append(source)
        if isinstance(op, ops.Jump):
            self._jumps[op.target].append(op)
        elif isinstance(op, ops.Access):
            for array in self.origins[op.array]:
                self._accesses[array].append(op)

    def _seeds(self, op: ops.Op) -> list[ops.Op | Value]:
        if isinstance(op, ops.Access) and not self.contested.isdisjoint(self.origins[op.array]):
            return [op, op.guard]
        if isinstance(op, hardware.Together):
            return [op, *op.operands]
        if isinstance(op, hardware.Open):
            return [op]
        if op.effects & (ops.Effect.READS | ops.Effect.WRITES) and not isinstance(op, _MEMORY_OPS):
            raise NotImplementedError(f"the prover knows no {type(op).__name__}")
        is_assertion = isinstance(op, ops.Check) and isinstance(op.operands[0], Const)
        return [op] if is_assertion or isinstance(op, ops.Exit) or op.effects & ops.Effect.CONVERGENT else []

    def _close(self, pending: list[ops.Op | Value]) -> None:
        while pending:
            if (item := pending.pop()) not in self.needed:
                self.needed.add(item)
                pending += self._inputs(item) if isinstance(item, Value) else self._controls(item)

    def _controls(self, op: ops.Op) -> list[ops.Op | Value]:
        """What decides whether the op runs, and where in memory."""
        needs: list[ops.Op | Value] = [*self._jumps.get(op, ()), *filter(None, [self._parents.get(op)])]
        if isinstance(op, ops.Access):
            needs += [op.array, *op.indices]
        return needs + list(op.operands[: 3 if isinstance(op, ops.For) else isinstance(op, ops.If)])

    def _inputs(self, value: Value) -> list[ops.Op | Value]:
        if (op := self.definitions.get(value)) is None:
            return []
        if op.regions or isinstance(op, ops.Foreign):
            return [op, *self._sources[value]]
        if isinstance(op, ops.Exchange):
            return [op, op.operands[1]]
        if isinstance(op, ops.Gathered) and op.kind == "combined":
            return [op, *op.operands[: 1 + self.waits_for_other_blocks]]
        if isinstance(op, ops.Gathered):
            return [op, *op.operands[1:]]
        if not isinstance(op, ops.Access):
            return [op, *op.operands]
        needs: list[ops.Op | Value] = [op, *[op.guard] * any(map(is_known_within_bounds, self.origins[op.array]))]
        # What a load or an atomic gives is known from what is written there.
        for writer in (writer for cell in self.cells(op) for writer in self.writers.get(cell, ())):
            needs.append(writer)
            within_block = writer.indices[writer.array.array_type.space == "cluster" :]
            says_more = isinstance(writer, ops.Atomic) or all(isinstance(index, Const) for index in within_block)
            if says_more and not writer.type.is_float:
                needs += writer.values
        return needs


def _can_race(array: Allocation, accesses: list[ops.Access]) -> bool:
    space = array.array_type.space
    return space != "local" and not all(is_atomic_within(op, _WIDEST_NEED[space]) for op in accesses)
