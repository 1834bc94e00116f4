"""What a proof leaves behind: which launches it holds for, and what the kernel must check for it as it runs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from rutile.prove.algebra import intervals
from rutile.prove.algebra.rewriting import show
from rutile.prove.algebra.terms import node
from rutile.prove.premises import LEAST_ENTRY_LIMIT, Bounds, Numbers, Premises, value_in
from rutile.prove.tickets import TicketCheck

_REMEMBERED_LAUNCHES = 256


class Coverage(NamedTuple):
    """The proof holds for a launch, if the entries of its validated arrays are within this of 0."""

    entry_limit: int | None


class Proof:
    def __init__(self, premises: Premises, tickets: Sequence[TicketCheck]) -> None:
        self.tickets = tuple(tickets)
        self._premises = premises
        self._conditions = [show(node("nonnegative", (slack,))) for slack in premises.slacks]
        self._positions = list(premises.names)
        self._cover = functools.lru_cache(_REMEMBERED_LAUNCHES)(self._coverage)

    def cover(self, numbers: Numbers) -> Coverage | None:
        return self._cover(tuple([numbers[position] for position in self._positions]))

    def _coverage(self, values: tuple[Any, ...]) -> Coverage | None:
        premises, known = self._premises, dict(zip(self._positions, values, strict=True))
        numbers = [known.get(position, 0) for position in range(max(known) + 1)]
        if not all(low <= known[position] <= high for position, (low, high) in premises.ranges.items()):
            return None
        if any(value_in(numbers, slack) < 0 for slack in premises.slacks):
            return None

        def fails(entry_limit: int | None) -> bool:
            bounds = Bounds(numbers, entry_limit)
            return not all(intervals.fits(bounds[term], type.limits) for term, type in premises.exact)

        if not fails(None):
            return Coverage(None)
        if not premises.limits_entries or fails(LEAST_ENTRY_LIMIT):
            return None
        low, high = LEAST_ENTRY_LIMIT, 2**64
        while high - low > max(low >> 12, 1):  # the largest limit that does, or near enough
            middle = (low + high) // 2 if high < 4 * low else 1 << (low.bit_length() + high.bit_length()) // 2 - 1
            low, high = (low, middle) if fails(middle) else (middle, high)
        return Coverage(low)

    @property
    def preconditions(self) -> list[str]:
        """In words."""
        premises = self._premises
        flat_axes = [premises.names[axis] for axis in range(3) if premises.ranges.get(axis) == (1, 1)]
        words = [" == ".join([*flat_axes, "1"])] * bool(flat_axes)
        for position, (low, high) in sorted(premises.ranges.items()):
            name = premises.names[position]
            if position >= 3 or high > 1:
                words.append(f"{name} == {low}" if low == high else f"{name} >= {low}" if low >= 0 else f"{name} < 0")
        words += [*self._conditions, *["index arithmetic does not overflow"] * bool(premises.exact)]
        return list(dict.fromkeys(words))
