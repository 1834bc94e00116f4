"""Turns comparisons of position into one test, ahead of the code that rests on it.

Along a row, `col < width` changes its answer once, so nearly every group agrees on it. And `col - 1 >= 0` is true for
all but the groups at a border. The groups that fail the test go one by one.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from rutile.ir import ops
from rutile.ir.values import next_serial
from rutile.optimize.coarsening.questions import Questions
from rutile.optimize.coarsening.terms import Lanes, Term, Terms, is_uniform

_WIDEST_BORDER = 32


class Less(NamedTuple):
    """`small < large`, or `small <= large` if it is not strict."""

    small: Term
    large: Term
    is_strict: bool

    def negated(self) -> "Less":
        return Less(self.large, self.small, not self.is_strict)

    @property
    def margin(self) -> int:
        """Among those with the same bases, the one of the least margin implies the rest."""
        return self.large.offset - self.small.offset - self.is_strict


Runs = dict[Term, Callable[[], bool]]
"""The parts of sums that count along rows or columns, each with a way to ask whether its borders are a small share."""


class Assumptions:
    """For a kernel, or one turn of a loop. They can mention only values that exist when this is made."""

    def __init__(self, terms: Terms, questions: Questions, runs: Runs) -> None:
        self._terms, self._questions, self._runs = terms, questions, runs
        self._start = next_serial()
        self._orders: list[Less] = []
        self._flags: list[Term] = []
        self.has_borders = False

    def require(self, orders: Iterable[Less]) -> None:
        self._orders += orders

    def insist(self, orders: Iterable[Less]) -> bool:
        """Requires those that are not evident. False if it is too early to test one."""
        doubtful = [order for order in orders if self._all([order]) is not self._terms.true]
        self.require(doubtful if (can := all(self._are_early(*order[:2]) for order in doubtful)) else ())
        return can

    def _are_early(self, *terms: Term) -> bool:
        return all(term.is_positional and term.newest < self._start for term in terms)

    def test(self) -> Term:
        return self._terms.all([self._all(self._orders), *self._flags])

    def compare(self, kind: ops.Comparison, a: Lanes, b: Lanes, *, in_window: bool) -> Lanes:
        """In a loop that slides a window, every border is left to the other groups: loads are then shared by turns."""
        terms = self._terms
        plain = tuple(terms.compare(kind, *pair) for pair in zip(a, b, strict=True))
        is_shared = is_uniform(plain)
        if (is_shared and (plain[0].literal is not None or not in_window)) or not self._are_places(a, b):
            return plain
        if kind == "within":
            ends = (
                self.compare("ge", a, (terms.constant(0, a[0].type),) * len(a), in_window=in_window),
                self.compare("lt", a, b, in_window=in_window),
            )
            return tuple(map(terms.all, zip(*ends, strict=True)))
        pairs = [*zip(b, a, strict=True)] if kind in ("gt", "ge") else [*zip(a, b, strict=True)]
        orders = [Less(*pair, kind not in ("le", "ge")) for pair in pairs]
        if kind in ("eq", "ne"):
            if is_shared or not self._is_long(a[0], b[0]):
                return plain
            self._flags.append(terms.any([self._all(orders), self._all(Less(y, x, True) for x, y in pairs)]))
            self.has_borders = True
            return (terms.false if kind == "eq" else terms.true,) * len(a)
        opposites = [order.negated() for order in orders]
        if (inside := self._inside_borders(orders[0], in_window)) is not None:
            if not self._is_long(a[0], b[0]):
                return plain
            self.require(orders if inside else opposites)
            self.has_borders = True
            return (terms.true if inside else terms.false,) * len(a)
        if not (is_shared or self.is_agreed(orders)):
            self._flags.append(terms.any([self._all(orders), self._all(opposites)]))
        return (self._all(orders),) * len(a)

    def is_agreed(self, orders: Sequence[Less]) -> bool:
        """Whether every group of this launch passes all of these or none, as the limit falls between two groups."""
        terms, widest = self._terms, max(orders, key=lambda order: order.margin)
        if not (reach := widest.margin - min(order.margin for order in orders)):
            return len(set(orders)) == 1
        room = terms.sum(widest.large.type, [(widest.large, 1), (widest.small, -1)], not widest.is_strict)
        is_exact = all(order.small.is_exact and order.large.is_exact for order in orders)
        return is_exact and self._questions.is_multiple(room, 1 << reach.bit_length())

    def _are_places(self, a: Lanes, b: Lanes) -> bool:
        """Whether the lanes differ by constants, in numbers that run across many groups and can be known early."""
        return (
            a[0].type.is_signed
            and all(term.base is lanes[0].base for lanes in (a, b) for term in lanes)
            and self._are_early(a[0], b[0])
            and any(part in self._runs for term in (a[0], b[0]) for part, _ in term.parts)
        )

    def _is_long(self, a: Term, b: Term) -> bool:
        return all(self._runs[part]() for part, _ in (*a.parts, *b.parts) if part in self._runs)

    def _inside_borders(self, order: Less, in_window: bool) -> bool | None:
        """If this tests for a border, its answer away from that. Such a test has a position on one side alone."""
        for position, limit, is_below in ((order.small, order.large, True), (order.large, order.small, False)):
            if any(part in self._runs for part, _ in limit.parts) or any(factor < 0 for _, factor in position.parts):
                continue
            if not limit.parts and abs(limit.offset - position.offset) <= _WIDEST_BORDER:
                return not is_below
            shift = abs(limit.offset - position.offset)
            is_extent = [factor for _, factor in limit.parts] == [1] and limit.base.value is not None
            if (is_extent and 0 < shift <= _WIDEST_BORDER) or (in_window and (is_extent or not limit.parts)):
                return is_below
        return None

    def _all(self, orders: Iterable[Less]) -> Term:
        strongest: dict[Hashable, Less] = {}
        for order in orders:
            key = (order.small.base, order.large.base) if order.small.is_exact and order.large.is_exact else order
            strongest[key] = min(strongest.get(key, order), order, key=lambda order: order.margin)
        compare = self._terms.compare
        return self._terms.all(compare("lt" if strict else "le", a, b) for a, b, strict in strongest.values())
