"""The loads and stores of a group."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rutile.ir import ops
from rutile.ir.values import TRUE, Value
from rutile.optimize.coarsening.emitter import Emitter
from rutile.optimize.coarsening.masks import Mask, Masks
from rutile.optimize.coarsening.patterns import Element, Uses
from rutile.optimize.coarsening.terms import Lanes, Term, Terms

Loaded = dict[Value, dict[tuple[int, Element, Term], Term]]
"""By array; then by field, element, and the flag under which it was loaded."""


class _Waiting(NamedTuple):
    op: ops.Access
    elements: tuple[Element, ...]
    values: Lanes
    mask: Mask


class Memory:
    def __init__(self, terms: Terms, masks: Masks, emitter: Emitter, uses: Uses) -> None:
        self._terms, self._masks, self._emitter, self.uses = terms, masks, emitter, uses
        self._loaded: Loaded = {}
        self._waiting: list[_Waiting] = []  # masked stores, which those of the other lanes may yet complete

    def save(self) -> Loaded:
        return {array: dict(known) for array, known in self._loaded.items()}

    def restore(self, loaded: Loaded, changed: Collection[Value] = ()) -> None:
        self._loaded = {array: dict(known) for array, known in loaded.items() if array not in changed}
        self._waiting = []

    def load(self, op: ops.Access, elements: Sequence[Element], mask: Mask) -> Lanes:
        self._flush_conflicts(op, mask)
        known, flags, true = self._loaded.setdefault(op.array, {}), self._masks.flags(mask), self._terms.true
        keys = [
            (op.field, element, true if (op.field, element, true) in known else flag)
            for element, flag in zip(elements, flags, strict=True)
        ]
        wanted: dict[Term, dict[Element, None]] = defaultdict(dict)
        for key in keys:
            if key not in known:
                wanted[key[2]][key[1]] = None
        if wanted:
            self.uses.note(op, elements, flags, sum(map(len, wanted.values())))
        for flag, group in wanted.items():
            ordered = sorted(group, key=_address)
            results = self._access(op, flag, ordered)
            known.update(zip(((op.field, element, flag) for element in ordered), results, strict=True))
        return tuple(known[key] for key in keys)

    def store(self, op: ops.Access, elements: Sequence[Element], values: Lanes, mask: Mask) -> None:
        """Stores to the same elements in both arms of a branch become one, which needs no mask."""
        self._flush_conflicts(op, mask)
        self._loaded.pop(op.array, None)
        new = _Waiting(op, tuple(elements), values, mask)
        for old in self._waiting:
            if (old.op.array, old.op.field, old.elements) == (op.array, op.field, new.elements):
                self._waiting.remove(old)
                merged = tuple(map(self._terms.select, self._masks.flags(mask), values, old.values))
                new = new._replace(values=merged, mask=self._masks.either(mask, old.mask))
                break
        self._waiting.append(new)
        if mask is True:
            self.flush()

    def flush(self) -> None:
        for store in self._waiting:
            self._write(store)
        self._waiting = []

    def _flush_conflicts(self, op: ops.Access, mask: Mask) -> None:
        """After this, a lane has at most one store waiting for each field of an array, so their order is free."""
        for store in list(self._waiting):
            is_same = (store.op.array, store.op.field) == (op.array, op.field)
            if is_same and self._masks.both(store.mask, mask) is not False:
                self._waiting.remove(store)
                self._write(store)

    def _write(self, store: _Waiting) -> None:
        op, flags = store.op, self._masks.flags(store.mask)
        self.uses.note(op, store.elements, flags, len(flags))
        wanted: dict[Term, dict[Element, Term]] = defaultdict(dict)
        for flag, element, value in zip(flags, store.elements, store.values, strict=True):
            wanted[flag][element] = value
        known = self._loaded[op.array] = {}
        for flag, group in wanted.items():
            ordered = sorted(group, key=_address)
            self._access(op, flag, ordered, [group[element] for element in ordered])
            known.update(((op.field, element, flag), value) for element, value in group.items())

    def _access(self, op: ops.Access, flag: Term, elements: list[Element], values: Sequence[Term] = ()) -> list[Term]:
        stored = self._emitter.values(values)
        write = functools.partial(self._side_by_side, op, elements, stored)
        return self._emitter.when(flag, [] if stored else [op.type] * len(elements), write)

    def _side_by_side(self, op: ops.Access, elements: list[Element], stored: list[Value]) -> list[Value]:
        """They need no guard: a group whose check fails goes no further."""
        results: list[Value] = []
        for at, indices in enumerate([self._emitter.values(element) for element in elements]):
            twin = type(op)(operands=[op.array, TRUE, *indices, *stored[at : at + 1]], field=op.field, span=op.span)
            twin.results = [] if stored else [Value(op.type)]
            results += self._emitter.append(twin).results
        return results


def _address(element: Element) -> list[tuple[int, int]]:
    return [(index.base.rank, index.offset) for index in element]
