"""Unrolls the loops whose turns access adjacent bytes, so that those accesses stand in one region."""

import itertools
import math
from collections.abc import Iterator, Sequence

from rutile.ir import ops
from rutile.ir.builder import Builder
from rutile.ir.copying import fresh_copy
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Value
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.optimize.polynomials import Polynomial
from rutile.optimize.vectors.crossing import Crossings
from rutile.optimize.vectors.places import Places

_MOST_TURNS = 16  # of a loop that is unrolled in full
_LONGEST_UNROLLED = 1024  # ops
_LONGEST_KERNEL = 8192  # ops; one that has grown to this is unrolled no further
_MOST_GUESSES = 64


def unroll_loops(kernel: ops.Kernel, places: Places, settled: set[ops.Op]) -> bool:
    """Unrolls innermost loops, which may make others innermost. The loops that need no second look are `settled`."""
    unroller, is_changed = _Unroller(places, settled, _LONGEST_KERNEL - kernel.body.count_ops()), False
    for region in kernel.body.with_nested():
        before = region.ops
        region.ops = [new for op in before for new in unroller.replacement(op)]
        is_changed |= region.ops != before
    if unroller.renamed:
        for op in kernel.body.walk():
            op.operands = [unroller.name(operand) for operand in op.operands]
    return is_changed


class _Unroller:
    def __init__(self, places: Places, settled: set[ops.Op], room: int) -> None:
        self._places, self._forms, self._crossings = places, places.forms, Crossings(places.origins)
        self._settled, self._room = settled, room
        self.renamed: dict[Value, Value] = {}

    def name(self, value: Value) -> Value:
        while value in self.renamed:
            value = self.renamed[value]
        return value

    def replacement(self, loop: ops.Op) -> Sequence[ops.Op]:
        if not isinstance(loop, ops.For) or loop in self._settled or not self._is_straight(loop):
            return [loop]
        self._settled.add(loop)
        start, stop, step = loop.operands[:3]
        assert isinstance(step, Const)
        stride, size = int(step.literal), loop.regions[0].count_ops()
        most = min(_LONGEST_UNROLLED, self._room) // size
        if most < 2 or not (width := self._turns_in_a_vector(loop)):
            return [loop]
        distance = self._forms[stop].exact - self._forms[start].exact
        for guess in self._guesses(distance):
            if 1 < (turns := len(range(0, guess, stride)[: _MOST_TURNS + 1])) <= min(most, _MOST_TURNS):
                self._room -= turns * size
                is_certain = isinstance(start, Const) and isinstance(stop, Const)
                return self._in_full(loop, turns) if is_certain else self._in_full_if_it_spans(loop, guess, turns)
        if 1 < width <= most and abs(stride).bit_count() == 1 and self._forms.divides(abs(stride) * width, [distance]):
            self._room -= width * size
            return [self._in_blocks(loop, width)]
        return [loop]

    def _is_straight(self, loop: ops.For) -> bool:
        """Whether it has a small constant step and no inner loop, and accesses can move from one turn to another."""
        step, (*body, last) = loop.operands[2], loop.regions[0].ops
        if not (isinstance(step, Const) and 0 < abs(step.literal) <= WIDEST_ACCESS) or loop.most_unrolled == 1:
            return False
        if any(isinstance(op, ops.For) for op in loop.regions[0].walk()):
            return False
        goes_round = isinstance(last, ops.Continue) and last.target is loop
        return goes_round and not any(self._crossings[op].is_wall for op in body)

    def _turns_in_a_vector(self, loop: ops.For) -> int:
        """How many it takes for each access that creeps along an aligned line to fill whole vectors; 0 if none does.

        It is 1 for a loop along short rows that are not aligned, which an outer loop may yet join.
        """
        turn, widths = self._forms.turn(loop), [0]
        for op in loop.regions[0].ops:
            if not (isinstance(op, ops.Access) and self._places.is_tracked(op)):
                continue
            place = self._places.of(op)
            if not (count := place.base.terms.get((turn,))) or any(turn in index.atoms() for index in place.line):
                continue
            first = place._replace(base=place.base - Polynomial.of(turn) * count)
            advance = abs(count) * op.array.array_type.element.size
            if advance >= WIDEST_ACCESS:
                continue
            sizes = (size for size in ops.VectorAccess.SIZES if advance % size)
            size = next((size for size in sizes if self._places.is_aligned(first, size)), 0)
            widths += [size // math.gcd(size, advance), 1 if self._places.short_row(op.array) else 0]
        return max(widths)

    def _guesses(self, distance: Polynomial) -> Iterator[int]:
        """Constants that it may be, by the branches that it comes through. So a slice that is not cut short is one."""
        pending = [distance]
        for number in itertools.islice(pending, _MOST_GUESSES):
            if number.is_constant:
                yield number.offset
            elif choices := [atom for atom in number.atoms() if (atom,) in number.terms and self._forms.choices(atom)]:
                atom, factor = choices[0], number.terms[choices[0],]
                pending += [number + (other - Polynomial.of(atom)) * factor for other in self._forms.choices(atom)]

    def _in_full(self, loop: ops.For, turns: int) -> list[ops.Op]:
        builder = Builder(loop.span)
        results = _repeat(builder, loop, loop.operands[0], ops.initial(loop), turns)
        self.renamed.update(zip(loop.results, results, strict=True))
        return builder.region.ops

    def _in_full_if_it_spans(self, loop: ops.For, distance: int, turns: int) -> list[ops.Op]:
        """With the loop as it was for any other distance from its start to its stop."""
        builder, (start, stop), span = Builder(loop.span), loop.operands[:2], loop.span
        is_congruent = builder.compare("eq", builder.binary("sub", stop, start), _number(distance))
        spans = builder.binary("and", is_congruent, builder.compare("lt" if distance > 0 else "gt", start, stop))
        unrolled, rolled = ops.Region(), ops.Region(ops=[loop])
        choice = builder.append(ops.If(operands=[spans], results=loop.results, regions=[unrolled, rolled], span=span))
        loop.results, loop.most_unrolled = [Value(result.type) for result in loop.results], 1
        rolled.ops.append(ops.Leave(target=choice, operands=list(loop.results), span=span))
        with builder.inside(unrolled):
            results = _repeat(builder, loop, start, ops.initial(loop), turns)
            builder.append(ops.Leave(target=choice, operands=results, span=span))
        return builder.region.ops

    def _in_blocks(self, loop: ops.For, width: int) -> ops.For:
        """For a loop whose turns are a multiple of the width."""
        builder, (start, stop, step, *initial) = Builder(loop.span), loop.operands
        counter, *carried = builder.region.parameters = [Value(value.type) for value in loop.regions[0].parameters]
        operands = [start, stop, builder.binary("mul", step, _number(width)), *initial]
        wide = ops.For(operands=operands, results=loop.results, regions=[builder.region], span=loop.span)
        onward = _repeat(builder, loop, counter, carried, width)
        builder.append(ops.Continue(target=wide, operands=onward, span=loop.span))
        self._settled.add(wide)
        return wide


def _number(literal: int) -> Const:
    return Const(Scalar.I64, literal)


def _repeat(builder: Builder, loop: ops.For, first: Value, carried: Sequence[Value], turns: int) -> list[Value]:
    """Appends so many turns, from a value of the counter. Gives what the last one carries on."""
    *body, onward = loop.regions[0].ops
    for turn in range(turns):
        counter = builder.binary("add", first, builder.binary("mul", loop.operands[2], _number(turn)))
        names = dict(zip(loop.regions[0].parameters, [counter, *carried], strict=True))
        builder.region.ops += [fresh_copy(op, names) for op in body]
        carried = [names.get(value, value) for value in onward.operands]
    return list(carried)
