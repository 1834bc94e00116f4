"""Tries every thread and turn at once with NumPy, where there are few. No bit trick is too hard for that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from rutile.prove.algebra.rewriting import evaluate_all
from rutile.prove.algebra.terms import FLAGS, WRAPS, Term, mentioned, subterms
from rutile.prove.decide.digits import Digits
from rutile.prove.decide.query import Query

_MOST_POINTS = 1 << 16

Point = dict[Term, int]
_Numbers = npt.NDArray[np.int64]


class Search(NamedTuple):
    is_refuted: bool
    suspects: tuple[Point, Point] | None = None  # values for the symbols of two threads, which may satisfy the query


class _Table(NamedTuple):
    symbols: list[Term]
    points: _Numbers  # a row for each symbol
    columns: list[_Numbers]

    def point(self, position: int) -> Point:
        return dict(zip(self.symbols, self.points[:, position].tolist(), strict=True))


def search(query: Query, digits: Digits) -> Search:
    """Equations and conditions that have anything else in them are left out, which can only add solutions."""
    identity = [term for term in query.identity if not digits.is_common(term)]
    if not all(map(_is_enumerable, identity)):
        return Search(False)
    equations = [pair for pair in digits.equations if all(map(_is_enumerable, pair))]
    first, second = (
        _tabulate([*(pair[at] for pair in equations), *identity], side.conditions)
        for at, side in enumerate([query.first, query.second])
    )
    if first is None or second is None:
        return Search(False)
    split = first.points.shape[1]
    if not split or not second.points.shape[1]:
        return Search(True)
    both = [np.concatenate(pair) for pair in zip(first.columns, second.columns, strict=True)]
    keys, who = (_numbered(columns, len(both[0])) for columns in (both[: len(equations)], both[len(equations) :]))
    # The least and the greatest of the second thread's identities that go with each key.
    least, most = np.full(keys.max() + 1, who.max() + 1), np.full(keys.max() + 1, -1)
    np.minimum.at(least, keys[split:], who[split:])
    np.maximum.at(most, keys[split:], who[split:])
    mine = keys[:split]
    clashes = np.flatnonzero((least[mine] < who[:split]) | (most[mine] > who[:split]))
    if not len(clashes):
        return Search(True)
    partners = np.flatnonzero((keys[split:] == mine[clashes[0]]) & (who[split:] != who[clashes[0]]))
    return Search(False, (first.point(clashes[0]), second.point(partners[0])))


def _is_enumerable(term: Term) -> bool:
    return term.mentions & ~WRAPS == term.varies and math.prod(_shape(_symbols([term]))) <= _MOST_POINTS


def _symbols(terms: Sequence[Term]) -> list[Term]:
    return [term for term in subterms(terms, lambda term: term.varies) if term.op == "apply"]


def _shape(symbols: Sequence[Term]) -> list[int]:
    return [symbol.high - symbol.low + 1 for symbol in symbols]


def _tabulate(columns: Sequence[Term], conditions: Sequence[Term]) -> _Table | None:
    """The values of the terms at each point that meets the conditions."""
    symbols = _symbols(columns)[::-1]
    if (size := math.prod(_shape(symbols))) > _MOST_POINTS:
        return None
    points = np.indices(_shape(symbols)).reshape(len(symbols), size) + np.array([[x.low] for x in symbols], np.int64)
    values: dict[Term, Any] = dict(zip(symbols, points, strict=True))
    is_met, known = np.ones(size, bool), mentioned(symbols) | FLAGS
    for condition in conditions:
        if not condition.mentions & ~known and (flags := evaluate_all(condition, values, size)) is not None:
            is_met &= flags != 0
    evaluated = [column[is_met] for term in columns if (column := evaluate_all(term, values, size)) is not None]
    return _Table(symbols, points[:, is_met], evaluated) if len(evaluated) == len(columns) else None


def _numbered(columns: Sequence[_Numbers], size: int) -> _Numbers:
    """A small number for each row, the same only for equal ones."""
    numbers = np.zeros(size, np.int64)
    for column in columns:
        numbers = _compact(numbers * (int((small := _compact(column)).max()) + 1) + small)
    return numbers


def _compact(column: _Numbers) -> _Numbers:
    column = column - column.min()
    return column if column.max() < _MOST_POINTS else np.unique(column, return_inverse=True)[1]
