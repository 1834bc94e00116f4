"""Tries every thread and turn at once with NumPy, where there are few. No bit trick is too hard for that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from rutile.prove.algebra.rewriting import evaluate_all
from rutile.prove.algebra.terms import FLAGS, WRAPS, Term, mentioned, subterms
from rutile.prove.decide.digits import Digits
from rutile.prove.decide.query import Query

_MOST_POINTS = 1 << 16

_Table = npt.NDArray[np.int64]


def refutes(query: Query, digits: Digits) -> bool:
    """Equations and conditions that have anything else in them are left out, which can only add solutions."""
    identity = [term for term in query.identity if not digits.is_common(term)]
    if not all(map(_is_enumerable, identity)):
        return False
    equations = [pair for pair in digits.equations if all(map(_is_enumerable, pair)) and mentioned(pair)]
    tables = []
    for at, side in enumerate([query.first, query.second]):
        table = _rows([*(pair[at] for pair in equations), *identity], side.conditions)
        if table is None or not len(table):
            return table is not None
        tables.append(table)
    both, split = np.concatenate(tables), len(tables[0])
    keys, who = _numbered(both[:, : len(equations)]), _numbered(both[:, len(equations) :])
    is_met = np.intersect1d(keys[:split], keys[split:])
    least, most = np.full(len(both), len(both)), np.full(len(both), -1)
    np.minimum.at(least, keys, who)
    np.maximum.at(most, keys, who)
    return bool((least[is_met] == most[is_met]).all())


def _is_enumerable(term: Term) -> bool:
    if term.mentions & ~WRAPS != term.varies:
        return False
    return math.prod(symbol.high - symbol.low + 1 for symbol in _symbols([term])) <= _MOST_POINTS


def _symbols(terms: Sequence[Term]) -> list[Term]:
    return [term for term in subterms(terms, lambda term: term.varies) if term.op == "apply"]


def _rows(columns: Sequence[Term], conditions: Sequence[Term]) -> _Table | None:
    """The values of the terms at each point that meets the conditions."""
    symbols = _symbols(columns)
    shape = [symbol.high - symbol.low + 1 for symbol in symbols]
    if (size := math.prod(shape)) > _MOST_POINTS:
        return None
    points = np.indices(shape).reshape(len(shape), size)
    values: dict[Term, Any] = {symbol: row + symbol.low for symbol, row in zip(symbols, points, strict=True)}
    is_met, known = np.ones(size, bool), mentioned(symbols) | FLAGS
    for condition in conditions:
        if not condition.mentions & ~known and (flags := evaluate_all(condition, values, size)) is not None:
            is_met &= flags != 0
    evaluated = [evaluate_all(column, values, size) for column in columns]
    complete = [column for column in evaluated if column is not None]
    return np.stack(complete, axis=1)[is_met] if len(complete) == len(columns) else None


def _numbered(rows: _Table) -> _Table:
    """A number below `len(rows)` for each row, the same for equal ones."""
    numbers = np.zeros(len(rows), np.int64)
    for column in rows.T:
        numbers = np.unique(numbers * len(rows) + np.unique(column, return_inverse=True)[1], return_inverse=True)[1]
    return numbers
