"""Which lanes are running, as a decision diagram over the conditions that they have branched on.

The form is canonical, so a mask is plainly `True` again once all the paths have met.
"""

from __future__ import annotations

from dataclasses import dataclass

from rutile.optimize.coarsening.source import Unsuitable
from rutile.optimize.coarsening.terms import Lanes, Terms

_MOST_CHOICES = 4096  # a diagram can double with each condition, and its nodes become instructions


@dataclass(frozen=True, eq=False)
class Decision:
    order: int  # that of its condition; later conditions lie deeper
    if_true: Mask
    if_false: Mask


Mask = bool | Decision


class Masks:
    def __init__(self, terms: Terms, count: int) -> None:
        self._terms = terms
        self._conditions: list[Lanes] = []
        self._orders: dict[Lanes, int] = {}
        self._decisions: dict[tuple[int, Mask, Mask], Decision] = {}
        self._choices: dict[tuple[Mask, Mask, Mask], Mask] = {}
        self._flags: dict[Mask, Lanes] = {True: (terms.true,) * count, False: (terms.false,) * count}

    def where(self, condition: Lanes) -> Mask:
        for mask in (True, False):
            if condition == self._flags[mask]:
                return mask
        if condition not in self._orders:
            self._orders[condition] = len(self._conditions)
            self._conditions.append(condition)
        return self._decision(self._orders[condition], True, False)

    def both(self, a: Mask, b: Mask) -> Mask:
        return self._choose(a, b, False)

    def either(self, a: Mask, b: Mask) -> Mask:
        return self._choose(a, True, b)

    def without(self, a: Mask, b: Mask) -> Mask:
        return self._choose(b, False, a)

    def flags(self, mask: Mask) -> Lanes:
        """A bool for each lane."""
        if isinstance(mask, Decision) and mask not in self._flags:
            choices = self.flags(mask.if_true), self.flags(mask.if_false)
            self._flags[mask] = tuple(map(self._terms.select, self._conditions[mask.order], *choices))
        return self._flags[mask]

    def _decision(self, order: int, if_true: Mask, if_false: Mask) -> Mask:
        if if_true is if_false:
            return if_true
        return self._decisions.setdefault((order, if_true, if_false), Decision(order, if_true, if_false))

    def _choose(self, test: Mask, a: Mask, b: Mask) -> Mask:
        if isinstance(test, bool) or a is b:
            return a if test else b
        if (key := (test, a, b)) not in self._choices:
            if len(self._choices) > _MOST_CHOICES:
                raise Unsuitable
            order = min(mask.order for mask in key if isinstance(mask, Decision))
            sides = [
                (mask.if_true, mask.if_false) if isinstance(mask, Decision) and mask.order == order else (mask, mask)
                for mask in key
            ]
            self._choices[key] = self._decision(order, *(self._choose(*side) for side in zip(*sides, strict=True)))
        return self._choices[key]
