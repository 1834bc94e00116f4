"""The bounds that one thread's conditions put on its terms, found by adding conditions to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from rutile.prove.algebra.intervals import Interval
from rutile.prove.algebra.terms import ONE, ZERO, Term, combination, constant

IsKept = Callable[[Term], bool]


class Limits:
    def __init__(self, conditions: Iterable[Term]) -> None:
        self.slacks: list[Term] = []  # none is negative
        self._ranges: dict[Term, Interval] = {}
        for condition in conditions:
            if condition.op in ("nonnegative", "zero"):
                self.slacks += [condition.args[0], -condition.args[0]] if condition.op == "zero" else condition.args
        self._factors = [slack.linear() for slack in self.slacks]
        for offset, factors in self._factors:
            if len(factors) == 1:  # then its factor is 1 or -1
                ((part, factor),) = factors.items()
                low, high = self._ranges.get(part, (part.low, part.high))
                self._ranges[part] = (max(low, -offset), high) if factor > 0 else (low, min(high, offset))

    def ceilings(self, term: Term, is_kept: IsKept) -> list[Term]:
        """Terms made only of what is kept, that this one is at most."""
        own = {part for part in term.linear()[1] if not is_kept(part)}
        candidates = [term]
        for once in self._relieved(term, is_kept):
            # A condition that brings in something new, as `j <= i` does, helps only if another takes that out.
            for candidate in [once] if _has_only(once, own, is_kept) else self._relieved(once, is_kept):
                candidates += [candidate] * _has_only(candidate, own, is_kept)
        return [self.ceiling(candidate, is_kept) for candidate in dict.fromkeys(candidates)]

    def _relieved(self, term: Term, is_kept: IsKept) -> Iterator[Term]:
        """The term plus each multiple of a slack that cancels some part of it."""
        own = term.linear()[1]
        for slack, (_, factors) in zip(self.slacks, self._factors, strict=True):
            for part, factor in factors.items():
                if factor * own.get(part, 0) < 0 and own[part] % factor == 0 and not is_kept(part):
                    yield term - slack * (own[part] // factor)
                    break

    def ceiling(self, term: Term, is_kept: IsKept) -> Term:
        """The term with all that is not kept at its extreme."""
        offset, factors = term.linear()
        pairs = []
        for part, factor in factors.items():
            is_whole = part.op != "product" or is_kept(part) or any(atom.low < 0 for atom in part.args)
            bound = ONE
            for atom in [part] if is_whole else part.args:
                extreme = atom if is_kept(atom) else self._extreme(atom, factor > 0, is_kept)
                bound = extreme if bound is ONE else bound * extreme
            pairs.append((bound, factor))
        return combination(pairs, offset)

    def _extreme(self, atom: Term, is_greatest: bool, is_kept: IsKept) -> Term:
        low, high = self._ranges.get(atom, (atom.low, atom.high))
        if is_greatest and high == atom.high:
            if atom.op == "mod" and atom.args[1].low > 0 and is_kept(atom.args[1]):
                return atom.args[1] - 1
            hull: tuple[Term, ...] = atom.data.hull if atom.op == "apply" else ()
            if len(hull) == 2 and hull[0] is ZERO and hull[1].low >= 0 and hull[1].high <= high and not hull[1].varies:
                return hull[1]
        return constant(high if is_greatest else low)


def _has_only(term: Term, parts: set[Term], is_kept: IsKept) -> bool:
    return all(part in parts or is_kept(part) for part in term.linear()[1])
