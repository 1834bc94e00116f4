"""Finds out how a launch can compute the shapes of shared arrays that are not constant.

Each such shape is marked in the IR. Once the whole kernel is built, the ops that it depends on become a formula, with
the conditions under which the kernel comes to it. The extents become further scalar arguments, which lay the array out.
Its bounds stay the kernel's own values, which the prover can relate to its indices.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Label
from rutile.frontend.transcription import transcribe
from rutile.ir import analysis, ops
from rutile.ir.copying import copy_kernel
from rutile.ir.formulas import Formula
from rutile.ir.values import Allocation, Fixed, Parameter, Value

Shapes = dict[Allocation, tuple[Formula, ...]]
"""For each array, a formula for each time that its call is compiled. They give the extents that are `Parameter`s."""

_PURE = ops.Binary | ops.Compare | ops.Convert | ops.Bitcast | ops.Select | ops.Math
_CONTROL = ops.If | ops.Scope | ops.Loop | ops.For | ops.Intrinsic


@dataclass(eq=False, repr=False, kw_only=True)
class Extents(ops.Op):
    """Gives its operands, which are the array's extents that are not constant. No later phase sees it."""

    array: Allocation


def size_at_launch(kernel: ops.Kernel) -> tuple[ops.Kernel, Shapes]:
    """The kernel with no `Extents`, and with the extents of the arrays in the order of `Shapes` as its last scalars."""
    if not (marks := [op for op in kernel.body.walk() if isinstance(op, Extents)]):
        return kernel, {}
    index, shapes, renamed = _Index(kernel), Shapes(), dict[Value, Value]()
    for mark in marks:
        formula, is_exact = _formula(index, mark)
        shapes[mark.array] = tuple(dict.fromkeys([*shapes.get(mark.array, ()), formula]))
        # A device may round a float otherwise than the host does, and then only the host's extents are safe bounds.
        bounds = [renamed.get(value, value) for value in mark.operands] if is_exact else _supplied(mark.array)
        renamed.update(zip(mark.results, bounds, strict=True))
    sized = copy_kernel(kernel, renamed)
    for region in sized.body.with_nested():
        region.ops = [op for op in region.ops if not isinstance(op, Extents)]
    sized.scalars = list(kernel.scalars)
    for array in shapes:
        for axis, extent in enumerate(array.shape):
            if isinstance(extent, Parameter):
                extent.name = f"{array.name}.shape[{axis}]"  # the array has its variable's name only now
                sized.scalars.append(extent)
    return sized, shapes


def _supplied(array: Allocation) -> Sequence[Value]:
    return [extent for extent in array.shape if isinstance(extent, Parameter)]


class _Place(NamedTuple):
    owner: ops.Op | None
    region: ops.Region


class _Index:
    """Where each op stands, and where each value comes from."""

    def __init__(self, kernel: ops.Kernel) -> None:
        self.kernel = kernel
        self.places = {op: _Place(None, kernel.body) for op in kernel.body.ops}
        self.definers: dict[Value, ops.Op] = {}
        self.sources: dict[Value, list[Value]] = defaultdict(list)
        self.jumps: dict[ops.Op, list[ops.Op]] = defaultdict(list)
        for op in kernel.body.walk():
            self.definers.update(dict.fromkeys(op.results, op))
            for region in op.regions:
                self.definers.update(dict.fromkeys(region.parameters, op))
                self.places.update(dict.fromkeys(region.ops, _Place(op, region)))
            for source, destination in analysis.flows(op):
                self.sources[destination].append(source)
            if isinstance(op, ops.Jump):
                self.jumps[op.target].append(op)

    def owners(self, op: ops.Op) -> Iterator[ops.Op]:
        """The ops that enclose it, from the inside out."""
        while owner := self.places[op].owner:
            yield (op := owner)


class _Unknown(Exception):
    """The host cannot tell what an op gives."""

    def __init__(self, op: ops.Op, what: str) -> None:
        self.op, self.what = op, what


@dataclass
class _Slice:
    """Some values, and all that they depend on."""

    index: _Index
    enclosing: set[ops.Op]  # the ops around the place where the values are wanted
    values: set[Value] = field(default_factory=set)
    kept: set[ops.Op] = field(default_factory=set)

    @property
    def is_exact(self) -> bool:
        return not any(value.scalar_type.is_float for value in self.values)

    def add_if_exact(self, wanted: Sequence[Value], *branches: ops.Op) -> bool:
        try:
            if is_exact := _Slice(self.index, self.enclosing).add(wanted, *branches).is_exact:
                self.add(wanted, *branches)
        except _Unknown:
            return False
        return is_exact

    def add(self, wanted: Sequence[Value], *branches: ops.Op) -> "_Slice":
        pending = [*wanted, *(value for branch in branches for value in self._keep(branch))]
        while pending:
            if (value := pending.pop()) not in self.values:
                self.values.add(value)
                if not isinstance(value, Fixed):
                    pending += [*self._keep(self.index.definers[value]), *self.index.sources.get(value, ())]
        return self

    def _keep(self, op: ops.Op) -> list[Value]:
        """Gives what the op needs in order to run, apart from the values that it passes on."""
        if op in self.kept:
            return []
        if op in self.enclosing:
            raise _Unknown(op, "the turn of a loop")
        self.kept.add(op)
        if isinstance(op, _CONTROL):
            needed = op.operands[: 1 if isinstance(op, ops.If) else 3 if isinstance(op, ops.For) else 0]
            for jump in self.index.jumps.get(op, ()):
                for owner in self.index.owners(jump):
                    if owner is op:
                        break
                    needed += self._keep(owner)
            return needed
        if isinstance(op, ops.Load) and isinstance(op.array, Allocation) and op.array.contents:
            return op.operands[1:]
        if isinstance(op, _PURE | Extents) or (isinstance(op, ops.Coordinate) and op.register == "grid"):
            return list(op.operands)
        if isinstance(op, ops.Coordinate):
            raise _Unknown(op, "the block's rank" if op.register == "rank" else f"the {op.register}'s index")
        if isinstance(op, ops.Access) and op.array.array_type.space == "global":
            raise _Unknown(op, "what an array holds")
        raise _Unknown(op, "a value that is known only once the kernel runs")


def _formula(index: _Index, mark: Extents) -> tuple[Formula, bool]:
    """Also whether every device is sure to compute the same."""
    enclosing = set(index.owners(mark))
    try:
        needed = _Slice(index, enclosing).add(mark.operands)
    except _Unknown as unknown:
        raise CompileError(
            f"the shape of a shared array is settled at launch, but this one depends on {unknown.what}",
            span=mark.span,
            labels=[Label(unknown.op.span, "that comes from here")] * (unknown.op.span.line != mark.span.line),
            help="compute it from constants, arguments, their shapes and `grid.dim`, "
            "or allocate the most that is needed and take a slice",
        ) from None
    is_exact, path, conditions = needed.is_exact, _path(index, mark), {}
    for op, following in itertools.pairwise(path):
        if (side := _side_taken(index, op, following)) is not None and needed.add_if_exact(op.operands):
            conditions[op] = side
        if op not in enclosing:
            _add_ways_out(needed, op)
    return transcribe(index.kernel, path, needed.kept, needed.values, conditions), is_exact


def _add_ways_out(needed: _Slice, op: ops.Op) -> None:
    """Adds the branches in the op by which a thread can leave the path, as far as the host can follow them."""
    inside = {op, *(inner for region in op.regions for inner in region.walk())}
    ways_out = (x for x in inside if isinstance(x, ops.Exit) or (isinstance(x, ops.Jump) and x.target not in inside))
    deciding = {owner for way in ways_out for owner in needed.index.owners(way)}
    pending = [op]
    while pending:
        branch = pending.pop()
        if branch in deciding and isinstance(branch, ops.If | ops.Scope) and needed.add_if_exact([], branch):
            pending += [inner for region in branch.regions for inner in region.ops]


def _path(index: _Index, mark: ops.Op) -> list[ops.Op]:
    """The ops that a thread meets on its way to the mark, which is the last."""
    path = []
    for op in reversed([mark, *index.owners(mark)]):
        siblings = index.places[op].region.ops
        path += siblings[: siblings.index(op) + 1]
    return path


def _side_taken(index: _Index, op: ops.Op, following: ops.Op) -> bool | None:
    """What the condition of an `If` must be for a thread to come to the op that follows it on the path."""
    if not isinstance(op, ops.If):
        return None
    if index.places[following].owner is op:
        return index.places[following].region is op.regions[0]
    leaves = set(index.jumps.get(op, ()))
    first, second = (not leaves.isdisjoint(region.walk()) for region in op.regions)
    return None if first == second else first
