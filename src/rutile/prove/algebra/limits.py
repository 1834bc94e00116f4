"""The bounds that one thread's conditions put on its terms, found by adding conditions to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from rutile.prove.algebra.intervals import Interval
from rutile.prove.algebra.terms import ONE, ZERO, Term, combination, constant, monomial

IsKept = Callable[[Term], bool]

_MOST_CONDITIONS_ADDED = 3
_MOST_CANDIDATES = 4
_MOST_NEW_PARTS = 2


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
        if not own:
            return [term]
        candidates, latest = {term: None}, [term]
        for _ in range(_MOST_CONDITIONS_ADDED):
            relieved = (result for earlier in latest for result in self._relieved(earlier, is_kept))
            latest = [result for result in dict.fromkeys(relieved) if result not in candidates][:_MOST_CANDIDATES]
            candidates.update(dict.fromkeys(latest))
        # A condition that brings in something new, as `j <= i` does, helps only if another has taken that out.
        useful = (x for x in candidates if all(part in own or is_kept(part) for part in x.linear()[1]))
        return list(dict.fromkeys(self.ceiling(candidate, is_kept) for candidate in useful))

    def range_of(self, term: Term) -> Interval:
        highest, lowest = (min(x.high for x in self.ceilings(signed, lambda _: False)) for signed in (term, -term))
        return max(-lowest, term.low), min(highest, term.high)

    def _relieved(self, term: Term, is_kept: IsKept) -> Iterator[Term]:
        """The term plus each multiple of a slack that cancels some part of it, and adds few."""
        own = {part: factor for part, factor in term.linear()[1].items() if not is_kept(part)}
        sizes: dict[Term, tuple[Term, int]] = {part: (ONE, factor) for part, factor in own.items()}
        for part, factor in own.items():
            size = monomial(atom for atom in part.atoms() if is_kept(atom))
            if size is not ONE and size.low >= 0:
                sizes.setdefault(monomial(atom for atom in part.atoms() if not is_kept(atom)), (size, factor))
        for slack, (_, factors) in zip(self.slacks, self._factors, strict=True):
            for part, factor in factors.items():
                size, mine = sizes.get(part, (ONE, 0))
                if factor * mine < 0 and mine % factor == 0:
                    if sum(x not in sizes and not is_kept(x) for x in factors) <= _MOST_NEW_PARTS:
                        yield term - slack * size * (mine // factor)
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
