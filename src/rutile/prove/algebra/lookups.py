"""The entry of a constant table at a term."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rutile.prove.algebra import integers, intervals
from rutile.prove.algebra.terms import Term, constant, node, polynomial


class Table:
    def __init__(self, entries: Sequence[int]) -> None:
        self.entries = entries
        self.is_distinct = len(set(entries)) == len(entries)
        self.range_of = functools.cache(functools.partial(intervals.of_entries, entries))
        self.column = functools.cache(lambda first, step: Table(entries[first::step]))

    @functools.cached_property
    def _array(self) -> np.ndarray[Any, Any]:
        return np.array(self.entries, object)

    def at(self, position: Any) -> Any:
        """For an integer, or an array of them."""
        position = position % len(self.entries)
        return self._array[position].astype(np.int64) if np.ndim(position) else self.entries[position]


def lookup(table: Table, position: Term) -> Term:
    """A position that is out of bounds wraps around, so the operand of a `lookup` term is always within its table."""
    offset, factors = position.linear()
    step = math.gcd(*factors.values())
    # One column of a table of rows has a narrower range than the whole, and its entries may differ where those do not.
    if step > 1 and len(table.entries) % step == 0 and not table.is_distinct:
        row = polynomial(offset // step, {part: factor // step for part, factor in factors.items()})
        return lookup(table.column(offset % step, step), row)
    position = integers.mod(position, constant(len(table.entries)))
    return node("lookup", (position,), table)
