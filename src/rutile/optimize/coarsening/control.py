"""Takes a group through branches: together where its lanes agree, and else through both arms under masks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from rutile.ir import ops
from rutile.ir.values import FALSE, Value
from rutile.optimize.coarsening.arithmetic import is_slow
from rutile.optimize.coarsening.emitter import Emitter
from rutile.optimize.coarsening.masks import Mask, Masks
from rutile.optimize.coarsening.memory import Memory
from rutile.optimize.coarsening.source import Unsuitable
from rutile.optimize.coarsening.terms import Lanes, Term, Terms, is_uniform

_LONGEST_SPECULATED = 40  # ops


@dataclass(eq=False)
class Join:
    """Where the paths through an op meet."""

    op: ops.Op
    twin: ops.Op | None  # what the group jumps to; None where lanes wait under a mask
    arrivals: list[tuple[Mask, list[Lanes]]] = field(default_factory=list)
    jumps: list[ops.Op] = field(default_factory=list)  # for each arrival at the twin
    failed: Mask = False  # lanes that cannot be here, and so may be counted as arrived


class _Splits(Exception):
    """The group cannot jump as one within this op."""

    def __init__(self, join: Join) -> None:
        self.join = join


def written_arrays(op: ops.Op) -> set[Value]:
    return {inner.array for region in op.regions for inner in region.walk() if isinstance(inner, ops.Store)}


class Control(ABC):
    def __init__(self, terms: Terms, masks: Masks, emitter: Emitter, memory: Memory) -> None:
        self.terms, self.masks, self.emitter, self.memory = terms, masks, emitter, memory
        self.mask: Mask = True  # False after a jump
        self.joins: list[Join] = []
        self._masked: set[ops.Op] = set()
        self._is_speculating = False

    @abstractmethod
    def run(self, body: Sequence[ops.Op]) -> None:
        """Takes the group through the ops, until no lane goes on."""

    def branch(self, op: ops.Op, condition: Lanes) -> list[Lanes]:
        """The results of an `If`, or of a `Scope`, whose condition is true."""
        if not self._is_speculating and _is_plain_arithmetic(op):
            outer, self.mask, self._is_speculating = self.mask, True, True
            results = self._under_masks(op, condition)
            self.mask, self._is_speculating = outer, False
            return results
        if self.mask is True and is_uniform(condition) and not self._is_speculating and op not in self._masked:
            region, mark, loaded = self.emitter.region, self.emitter.mark(), self.memory.save()
            length, depth, noted = len(region.ops), len(self.joins), len(self.memory.uses.noted)
            counts = [len(join.arrivals) for join in self.joins]
            try:
                return self._together(op, condition)
            except _Splits as split:
                if split.join.op is not op:
                    raise
            del region.ops[length:], self.joins[depth:], self.memory.uses.noted[noted:]
            for join, count in zip(self.joins, counts, strict=True):
                del join.arrivals[count:], join.jumps[count:]
            self.emitter.forget(mark)
            self.memory.restore(loaded)
            self.mask = True
            self._masked.add(op)
        return self._under_masks(op, condition)

    def _together(self, op: ops.Op, condition: Lanes) -> list[Lanes]:
        emitter, loaded, known = self.emitter, self.memory.save(), condition[0].literal
        twin = ops.Scope(span=op.span) if known is not None else emitter.branch(condition[0])
        self.joins.append(join := Join(op, twin))
        if known is None:
            for source, region in zip(op.regions, twin.regions, strict=True):
                self.mask = True
                self.memory.restore(loaded)
                with emitter.inside(region):
                    self.run(source.ops)
        else:
            written, start, mark = emitter.region.ops, len(emitter.region.ops), emitter.mark()
            self.run(op.regions[not known].ops)
            if join.jumps in ([], written[-1:]):  # no paths meet, so the ops can stay in this region
                del written[len(written) - len(join.jumps) :], self.joins[-1]
                self.mask = bool(join.jumps)
                return join.arrivals[0][1] if join.jumps else []
            twin.regions, written[start:] = [ops.Region(ops=written[start:])], [twin]
            emitter.forget(mark)
        self.joins.pop()
        self.mask = bool(join.arrivals)
        self.memory.restore(loaded, written_arrays(op))
        return self._pass_on(join, twin)

    def _pass_on(self, join: Join, twin: ops.Op) -> list[Lanes]:
        """Gives the twin a result for each number that differs from the others on some path."""
        ways = [[term for lanes in values for term in lanes] for _, values in join.arrivals]
        columns = list(zip(*ways, strict=True))
        firsts = {column: at for at, column in reversed([*enumerate(columns)])}
        twin.results = [Value(column[0].type) for column in firsts]
        for jump in join.jumps:
            jump.operands = [jump.operands[at] for at in firsts.values()]
        results = dict(zip(firsts, map(self.terms.leaf, twin.results), strict=True))
        return self.in_lanes([results[column] for column in columns])

    def in_lanes(self, flat: Sequence[Term]) -> list[Lanes]:
        size = len(self.masks.flags(True))
        return [tuple(flat[at : at + size]) for at in range(0, len(flat), size)]

    def _under_masks(self, op: ops.Op, condition: Lanes) -> list[Lanes]:
        masks, entry, taken = self.masks, self.mask, self.masks.where(condition)
        self.joins.append(join := Join(op, None))
        for region, mask in zip(op.regions, (masks.both(entry, taken), masks.without(entry, taken)), strict=False):
            self.mask = mask
            self.run(region.ops)
        self.joins.pop()
        if not join.arrivals:
            self.mask = join.failed
            if self.mask is not False:
                self.fail()
            return []
        *earlier, (self.mask, results) = join.arrivals
        for mask, values in reversed(earlier):
            self.mask, flags = masks.either(self.mask, mask), masks.flags(mask)
            results = [tuple(map(self.terms.select, flags, *pair)) for pair in zip(values, results, strict=True)]
        self.mask = masks.either(self.mask, join.failed)
        if self.mask is True and not self._is_speculating:
            self.memory.flush()
        return results

    def leave(self, op: ops.Leave, values: list[Lanes]) -> None:
        depth = next(depth for depth, join in enumerate(self.joins) if join.op is op.target)
        join, crossed = self.joins[depth], [join for join in self.joins[depth:] if join.twin]
        if join.twin and self.mask is True:
            join.jumps.append(self.emitter.leave(join.twin, self.emitter.values([t for v in values for t in v])))
        elif any(isinstance(join.op, ops.For) for join in crossed):
            raise Unsuitable
        elif crossed:
            raise _Splits(crossed[0])
        join.arrivals.append((self.mask, values))
        self.mask = False

    def fail(self) -> None:
        """Ends the running lanes, each of which has failed a check."""
        if self.mask is True:
            self.emitter.append(ops.Exit(failed=True, span=self.terms.span))
        else:
            self.joins[-1].failed = self.masks.either(self.joins[-1].failed, self.mask)
        self.mask = False

    def check(self, op: ops.Check, condition: Lanes, values: Sequence[Lanes]) -> None:
        """Reports the first lane that fails, and ends the group: a fault leaves the results unspecified."""
        terms, emitter = self.terms, self.emitter
        pairs = zip(self.masks.flags(self.mask), condition, strict=True)
        fails = [terms.all([runs, terms.negation(holds)]) for runs, holds in pairs]
        if (any_fails := terms.any(fails)) is terms.false:
            return
        firsts = {flag: lane for lane, flag in reversed([*enumerate(fails)]) if flag is not terms.false}
        last, *earlier = sorted(firsts.values(), reverse=True)
        reported = [lanes[last] for lanes in values]
        for lane in earlier:
            reported = [terms.select(fails[lane], a[lane], b) for a, b in zip(values, reported, strict=True)]
        branch = emitter.branch(any_fails)
        with emitter.inside(branch.regions[0]):
            operands = [FALSE, *emitter.values(reported)]
            emitter.append(ops.Check(failure=op.failure, names_thread=True, operands=operands, span=op.span))
            emitter.append(ops.Exit(failed=True, span=op.span))
        with emitter.inside(branch.regions[1]):
            emitter.leave(branch)


def _is_plain_arithmetic(op: ops.Op) -> bool:
    """Whether it only chooses between values that are cheap to compute."""
    inside = [inner for region in op.regions for inner in region.walk()]
    return len(inside) <= _LONGEST_SPECULATED and all(
        inner.target is op or inner.target in inside
        if isinstance(inner, ops.Leave)
        else not (inner.effects or is_slow(inner) or isinstance(inner, ops.Loop | ops.For))
        for inner in inside
    )
