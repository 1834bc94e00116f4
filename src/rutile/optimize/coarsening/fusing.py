"""Writes the kernel of a real thread, which takes the threads of a group through the user's kernel in step."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rutile.ir import ops
from rutile.ir.copying import free_values
from rutile.ir.types import LARGEST_GRID
from rutile.ir.values import Allocation, Fixed, Value
from rutile.optimize.coarsening.arithmetic import Arithmetic, is_slow
from rutile.optimize.coarsening.assumptions import Assumptions, Less, Runs
from rutile.optimize.coarsening.control import Control, Join, written_arrays
from rutile.optimize.coarsening.emitter import Emitter
from rutile.optimize.coarsening.groups import Grouping, locate
from rutile.optimize.coarsening.loops import MOST_UNROLLED_TURNS
from rutile.optimize.coarsening.masks import Masks
from rutile.optimize.coarsening.memory import Memory
from rutile.optimize.coarsening.one_by_one import one_by_one
from rutile.optimize.coarsening.patterns import Uses
from rutile.optimize.coarsening.questions import FAR_FROM_WRAPPING, Questions
from rutile.optimize.coarsening.source import Source, Unsuitable
from rutile.optimize.coarsening.terms import Lanes, Term, Terms, is_uniform
from rutile.optimize.layouts import Layout

_MOST_OPS = 4000  # once loops are unrolled
_SLOW_OP = 12  # in plain ones


class Fusion(Control):
    def __init__(
        self, source: Source, grouping: Grouping, questions: Questions, layouts: Mapping[Allocation, Layout]
    ) -> None:
        terms = Terms(source.kernel.span)
        masks, emitter = Masks(terms, grouping.size), Emitter(terms)
        place = locate(terms, grouping, source.kernel.block)
        self.uses = Uses(questions, layouts, grouping.columns, place.thread_y[0])
        super().__init__(terms, masks, emitter, Memory(terms, masks, emitter, self.uses))
        self._source, self.grouping, self._questions = source, grouping, questions
        self._runs: Runs = {}
        self._arithmetic = Arithmetic(terms, questions, self._runs, grouping.columns)
        self._assumptions = Assumptions(terms, questions, self._runs)
        self._lanes: dict[Value, Lanes] = dict(zip(source.place, place, strict=True))
        self._lanes[source.shares] = self._uniform(terms.constant(grouping.shares))
        self._coordinate("block", 0)
        if grouping.merged_blocks == 1:
            self._lanes[source.blocks] = self._uniform(self._coordinate("grid", 0))
        self._in_window, self._visits = False, 0
        self.work = 0  # about how many instructions of arithmetic a thread had, counting each loop's turn once
        self.has_loop = False  # one whose counter is the same in every lane
        self.has_strided_loop = False
        self.may_split = self.has_borders = False  # whether any groups go one by one, and some in every row
        self.kernel = self._fuse()

    @property
    def loads(self) -> float:
        """How many numbers it loads for each lane."""
        return sum(use.numbers for use in self.uses.noted if not use.is_store) / self.grouping.size

    def _fuse(self) -> ops.Kernel:
        source, merged = self._source, self.grouping.merged_blocks
        blocks = self._get(source.blocks)[0] if merged > 1 else self.terms.constant(2 * LARGEST_GRID[0])
        self._exit_unless(self.terms.compare("lt", self._get(source.place[3])[0], blocks))
        self._unit(source.body[0], (self._get(source.place[3]), blocks), [])
        self.emitter.append(ops.Exit(span=source.kernel.span))
        return replace(
            source.kernel,
            block=(self.grouping.real_threads(source.kernel.block), 1, 1),
            scalars=[*source.kernel.scalars, *[source.blocks] * (merged > 1)],
            body=self.emitter.region,
            merged_blocks=merged,
        )

    def _exit_unless(self, flag: Term) -> None:
        if flag is not self.terms.true:
            branch = self.emitter.branch(flag)
            branch.regions[0].ops.append(ops.Leave(target=branch, span=branch.span))
            branch.regions[1].ops.append(ops.Exit(span=branch.span))

    def _unit(self, scope: ops.Op, takes_part: tuple[Lanes, Term], defaults: Sequence[Lanes]) -> list[Lanes]:
        """The whole thread, or a turn of a strided loop: fused if the group passes the test, else one by one.

        A lane takes part if its number is below the limit, which the lowest is.
        """
        emitter, outer, loaded = self.emitter, self._assumptions, self.memory.save()
        self._assumptions = assumptions = Assumptions(self.terms, self._questions, self._runs)
        if not assumptions.is_agreed(orders := [Less(number, takes_part[1], True) for number in takes_part[0]]):
            assumptions.require(orders)
        choice = ops.If(regions=[ops.Region(), ops.Region()], span=scope.span)
        choice.results = [Value(term.type) for lanes in defaults for term in lanes]
        try:
            with emitter.inside(choice.regions[0]):
                results = self.branch(scope, self.masks.flags(True))
                if self.mask is False:
                    raise Unsuitable
                emitter.leave(choice, emitter.values([term for lanes in results for term in lanes]))
        finally:
            self._assumptions = outer
        self.has_borders |= assumptions.has_borders
        self.memory.restore(loaded, written_arrays(scope))
        if (test := assumptions.test()) is self.terms.true:
            *fused, last = choice.regions[0].ops
            emitter.region.ops += fused
            return self.in_lanes([*map(self.terms.leaf, last.operands)])
        choice.operands, self.may_split = [emitter.value(test)], True
        with emitter.inside(choice.regions[1]):
            emitter.leave(
                choice, one_by_one(self.terms, emitter, self.grouping, scope, self._get, takes_part, defaults)
            )
        return self.in_lanes([*map(self.terms.leaf, emitter.append(choice).results)])

    def _uniform(self, term: Term) -> Lanes:
        return (term,) * self.grouping.size

    def _get(self, value: Value) -> Lanes:
        if value not in self._lanes:
            assert isinstance(value, Fixed)
            self._lanes[value] = self._uniform(self._source.fixed(self.terms, value))
        return self._lanes[value]

    def _coordinate(self, register: ops.Register, axis: int) -> Term:
        is_count = register == "grid"
        term = self.terms.coordinate(register, axis, int(is_count), LARGEST_GRID[axis] - (not is_count))
        if not is_count:
            self._runs[term] = functools.partial(self._questions.is_long_axis, axis)
        return term

    def run(self, body: Sequence[ops.Op]) -> None:
        for op in body:
            if self.mask is False:
                return
            self._visits += 1
            if self._visits > _MOST_OPS:
                raise Unsuitable
            self.terms.span = op.span
            self._lanes.update(zip(op.results, self._op(op), strict=False))

    def _op(self, op: ops.Op) -> Sequence[Lanes]:
        if isinstance(op, ops.Access):
            return self._access(op)
        operands = [*map(self._get, free_values(op) if isinstance(op, ops.Intrinsic) else op.operands)]
        match op:
            case ops.If() | ops.Scope():
                return self.branch(op, operands[0] if operands else self.masks.flags(True))
            case ops.For():
                return self._for(op, operands[:3], operands[3:])
            case ops.Leave():
                self.leave(op, operands)
            case ops.Exit():
                self.fail()
            case ops.Check():
                self.check(op, operands[0], operands[1:])
            case ops.Coordinate():
                return [self._uniform(self._coordinate(op.register, op.axis))]
            case ops.Compare() if operands[0][0].is_positional and operands[1][0].is_positional:
                return [self._assumptions.compare(op.kind, *operands, in_window=self._in_window)]
            case _ if isinstance(op, ops.Loop) or not operands:
                raise Unsuitable
            case _:
                return [self._compute(op, operands)]
        return []

    def _access(self, op: ops.Access) -> list[Lanes]:
        elements = [*zip(*map(self._get, op.indices), strict=True)] or [()] * self.grouping.size
        if isinstance(op, ops.Load):
            return [self.memory.load(op, elements, self.mask)]
        self.memory.store(op, elements, self._get(op.operands[-1]), self.mask)
        return []

    def _compute(self, op: ops.Op, operands: Sequence[Lanes]) -> Lanes:
        """Arithmetic on positions waits until it is needed, since the unit's test may need it first."""
        results, emitter = self._arithmetic.apply(op, operands), self.emitter
        if results[0].is_positional and results[0].type.is_signed:
            self.work += _SLOW_OP * (is_slow(op) and not is_uniform(results))
            return results
        self.work += _SLOW_OP if is_slow(op) else 1
        if self.mask is True or not is_slow(op):
            emitter.values(results)
            return results
        keys = list(zip(self.masks.flags(self.mask), results, strict=True))
        guarded = {}
        for flag, term in dict.fromkeys(keys):
            emitter.values(term.operands)
            write: Callable[[], list[Value]] = functools.partial(emitter.values, [term])
            (guarded[flag, term],) = emitter.when(flag, [term.type], write)
        return tuple(map(guarded.__getitem__, keys))

    def _for(self, op: ops.For, ends: Sequence[Lanes], carried: list[Lanes]) -> list[Lanes]:
        start, stop, step = ends
        if not is_uniform(step) or any(term.base is not start[0].base for term in start):
            raise Unsuitable
        spans = {b.offset - a.offset if a.base is b.base else None for a, b in zip(start, stop, strict=True)}
        is_exact = all(term.is_exact for term in (*start, *stop))
        if is_exact and len(spans) == 1 and (span := spans.pop()) is not None and (stride := step[0].literal):
            turns = range(0, span, stride)[: MOST_UNROLLED_TURNS + 1]
            if len(turns) <= MOST_UNROLLED_TURNS and len(turns) * len([*op.regions[0].walk()]) <= _MOST_OPS // 2:
                return self._unrolled(op, start, turns, carried)
        if self.mask is not True or not is_uniform(stop) or not isinstance(op.regions[0].ops[-1], ops.Continue):
            raise Unsuitable
        return self._rolled(op, start, stop[0], step[0], carried)

    def _turn(self, op: ops.For, counter: Lanes, carried: Sequence[Lanes]) -> list[Lanes]:
        body = op.regions[0]
        self._lanes.update(zip(body.parameters, [counter, *carried], strict=True))
        goes_on = isinstance(body.ops[-1], ops.Continue)
        self.run(body.ops[:-1] if goes_on else body.ops)
        return [] if self.mask is False else [*map(self._get, body.ops[-1].operands)]

    def _unrolled(self, op: ops.For, start: Lanes, turns: range, carried: list[Lanes]) -> list[Lanes]:
        outer, self._in_window = self._in_window, self._in_window or op in self._source.windows
        try:
            for turn in turns:
                if self.mask is not False:
                    carried = self._turn(op, tuple(self.terms.plus(term, turn) for term in start), carried)
        finally:
            self._in_window = outer
        return carried

    def _rolled(self, op: ops.For, start: Lanes, stop: Term, step: Term, carried: list[Lanes]) -> list[Lanes]:
        terms, is_strided = self.terms, not is_uniform(start)
        first = min(start, key=lambda term: term.offset)
        if is_strided:
            self._require_rising(op, start, stop, step)
        loop = self.emitter.loop([first, stop, step], [term for lanes in carried for term in lanes])
        value, *parameters = loop.regions[0].parameters
        is_positional = all(term.is_positional for term in (first, stop, step))
        highest = min(stop.high, FAR_FROM_WRAPPING) if is_strided else stop.high
        extremes = (first.low, max(highest, first.low + 1)) if is_strided or step.low > 0 else None
        counter = terms.leaf(value, extremes, is_positional=is_positional)
        current, loaded = self.in_lanes([*map(terms.leaf, parameters)]), self.memory.save()
        self.memory.restore(loaded, written_arrays(op))
        self.joins.append(Join(op, loop))
        outer, self.uses.counters = self.uses.counters, self.uses.counters + [counter] * (not is_strided)
        try:
            with self.emitter.inside(loop.regions[0]):
                if is_strided:
                    counters = self._spread(counter, first, start, step)
                    self._lanes.update(zip(op.regions[0].parameters, [counters, *current], strict=True))
                    current = self._unit(op.regions[0].ops[0], (counters, stop), current)
                else:
                    current = self._turn(op, self._uniform(counter), current)
                if self.mask is not False:
                    self.emitter.go_on(loop, [term for lanes in current for term in lanes])
        finally:
            self.uses.counters = outer
        self.joins.pop()
        self.memory.restore(loaded, written_arrays(op))
        self.mask = True
        self.has_loop |= not is_strided
        self.has_strided_loop |= is_strided
        return self.in_lanes([*map(terms.leaf, loop.results)])

    def _require_rising(self, op: ops.For, start: Lanes, stop: Term, step: Term) -> None:
        """The lowest lane then takes every turn that another does, and no lane's counter wraps."""
        inside = set(op.regions[0].walk())
        if any(isinstance(jump, ops.Leave) and jump.target not in inside for jump in inside):
            raise Unsuitable
        far, first = self.terms.constant(FAR_FROM_WRAPPING), min(start, key=lambda term: term.offset)
        orders = [Less(self.terms.constant(0), step, True), Less(stop, far, False), Less(first, far, False)]
        if max(term.offset for term in start) - first.offset > LARGEST_GRID[0] or not self._assumptions.insist(orders):
            raise Unsuitable

    def _spread(self, counter: Term, first: Term, start: Lanes, step: Term) -> Lanes:
        """Each lane's counter, from that of the lowest."""
        terms, columns = self.terms, self.grouping.columns
        base = terms.plus(counter, -(rest := first.offset % columns))
        if self._questions.is_multiple(first.base, columns) and self._questions.is_multiple(step, columns):
            base = terms.as_multiple(base, columns)
        self._runs.update((part, lambda: True) for part, _ in base.parts)
        return tuple(terms.plus(base, rest + term.offset - first.offset) for term in start)
