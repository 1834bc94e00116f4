"""Puts a kernel in the form from which its threads are fused.

Its body is one `Scope`, in which only a fault ends the thread. The coordinates that grouping changes are free values,
and each check names its thread.
"""

import functools
from dataclasses import dataclass, field

from rutile.ir import analysis, ops
from rutile.ir.copying import copy_kernel
from rutile.ir.types import LARGEST_EXTENT, LARGEST_GRID, Scalar
from rutile.ir.values import Allocation, Fixed, Parameter, Value
from rutile.optimize.coarsening.questions import Questions
from rutile.optimize.coarsening.terms import Term, Terms

_LONGEST_KERNEL = 400  # ops
_PLAIN_OPS = (
    *(ops.Binary, ops.Compare, ops.Convert, ops.Bitcast, ops.Select, ops.Math, ops.Coordinate, ops.Intrinsic),
    *(ops.Check, ops.If, ops.Scope, ops.Loop, ops.For, ops.Jump, ops.Exit),
)


class Unsuitable(Exception):
    """The threads cannot be fused in this way."""


def may_fuse(kernel: ops.Kernel) -> bool:
    """Whether the threads are independent, so that any interleaving of them is right, and the kernel is short."""
    everything = list(kernel.body.walk())
    is_free = not (kernel.waivers or kernel.has_clusters)
    return len(everything) <= _LONGEST_KERNEL and is_free and all(map(_is_plain, everything))


def _is_plain(op: ops.Op) -> bool:
    if isinstance(op, ops.Load | ops.Store):
        return isinstance(op.array, Allocation) and op.array.array_type.space in ("global", "constant")
    if isinstance(op, ops.Intrinsic) and (op.effects or analysis.has_effect(op.regions[0], ~ops.Effect.JUMPS)):
        return False
    return isinstance(op, _PLAIN_OPS) and all(isinstance(value.type, Scalar) for value in [*op.operands, *op.results])


@dataclass
class Source:
    kernel: ops.Kernel
    place: list[Value]  # as in `groups.Place`
    shares: Value  # as in `groups.Grouping`
    blocks: Parameter  # grid.dim.x
    body: list[ops.Op] = field(default_factory=list)
    windows: set[ops.Op] = field(default_factory=set)  # the loops that slide over a thread's neighbours
    pinned: dict[Value, int] = field(default_factory=dict)  # parameters that are taken as constants
    shared_loop: ops.Op | None = None  # one whose turns several real threads may share

    def fixed(self, terms: Terms, value: Value) -> Term:
        if value in self.pinned:
            return terms.constant(self.pinned[value], value.scalar_type)
        is_extent = any(value in array.shape for array in self.kernel.arrays)
        extremes = (1, LARGEST_GRID[0]) if value is self.blocks else (0, LARGEST_EXTENT) if is_extent else None
        return terms.leaf(value, extremes, is_positional=True)

    def walk(self) -> list[ops.Op]:
        return list(ops.Region(ops=self.body).walk())

    def definitions(self) -> dict[Value, ops.Op]:
        return {result: op for op in self.walk() for result in op.results}

    def is_between(self, questions: Questions, low: int, value: Value, high: int) -> bool:
        terms, definitions = Terms(self.kernel.span), self.definitions()

        @functools.cache
        def read(value: Value) -> Term:
            match definitions.get(value):
                case ops.Binary(kind=kind, operands=[a, b]):
                    return terms.binary(kind, read(a), read(b))
                case ops.Convert(operands=[a]):
                    return terms.convert(read(a), value.scalar_type)
                case ops.Coordinate(register=register, axis=axis):
                    return terms.coordinate(register, axis, int(register == "grid"), LARGEST_GRID[axis])
            if isinstance(value, Fixed):
                return self.fixed(terms, value)
            return terms.leaf(value, (0, LARGEST_GRID[0]) if value in (*self.place, self.shares) else None)

        return questions.is_between(low, read(value), high)


def prepare(kernel: ops.Kernel, questions: Questions) -> Source:
    source = Source(
        kernel, [Value(Scalar.I64) for _ in range(5)], Value(Scalar.I64), Parameter(Scalar.I64, "grid.dim.x")
    )
    questions.premises.equate_with_blocks(source.blocks, 0)
    x, y, z, block_x, _ = source.place
    free = {("thread", 0): x, ("thread", 1): y, ("thread", 2): z, ("block", 0): block_x, ("grid", 0): source.blocks}
    coordinates = (op for op in kernel.body.walk() if isinstance(op, ops.Coordinate))
    renamed = {op.results[0]: free[op.register, op.axis] for op in coordinates if (op.register, op.axis) in free}
    thread = ops.Scope(regions=[copy_kernel(kernel, renamed).body], span=kernel.span)
    source.body = [thread]
    for region in thread.regions[0].with_nested():
        region.ops = [op for op in region.ops if not (op.results and op.results[0] in renamed)]
        if isinstance(last := region.ops[-1], ops.Exit) and not last.failed:
            region.ops[-1] = ops.Leave(target=thread, span=last.span)
        for op in region.ops:
            if isinstance(op, ops.Check):
                op.operands, op.names_thread = [*op.operands, x, y, z, block_x], True
    return source
