import enum
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import i32
from tests.frontend.test_generators import SMALL, TABLE, hashed
from tests.support import assert_like_python, name_of, refusal, run_once


@dataclass(frozen=True)
class Vec:
    x: i32
    y: i32

    def __iter__(self):
        return iter((self.x, self.y))

    def __add__(self, other):
        return Vec(*map(operator.add, self, other))

    @property
    def size(self):
        return sum(map(abs, self))


@dataclass(frozen=True)
class Span:
    start: int
    stop: int

    def __iter__(self):
        yield from range(self.start, self.stop)

    def __reversed__(self):
        return reversed(range(self.start, self.stop))


@dataclass(frozen=True)
class Window:
    """Its length is not where Python stops iterating."""

    data: object
    start: int

    def __len__(self):
        return 2

    def __getitem__(self, i):
        return self.data[self.start + i]


@dataclass(frozen=True)
class Triple:
    a: int

    def __getitem__(self, i):
        if i > 2:
            raise IndexError("a triple has three items")
        return self.a + i


class Hit(NamedTuple):
    distance: int
    tag: int


class Side(enum.Enum):
    LEFT = 3
    RIGHT = 5


BY_TAG = operator.attrgetter("tag")


def walk(n, m):
    for i in range(n):
        yield Vec(i32(i), m - i) if i != 2 else None


def with_iter(n, m):
    x, y = Vec(n, m)
    total = sum((step for step in walk(n, m) if step is not None), start=Vec(m, m))
    pairs = hashed(a * b + i for i, (a, b) in enumerate(zip(Span(m, 4), total, strict=False)))
    return x - y, *total, pairs, hashed(reversed(Span(m, n))), max(Vec(n, m)), 1 in Span(m, n), *sorted(Vec(n, m))


def with_getitem(n, m):
    window = Window(TABLE[1], abs(n))
    return hashed(window), hashed(reversed(Window(TABLE[0], n % 3))), *Triple(m), max(Triple(n)), next(iter(window), 0)


def records_as_items(n, m):
    nearest = min(filter(None, walk(n, m)), key=operator.attrgetter("size"), default=Vec(m, n))
    hits = Hit(n, 2), Hit(m, 1), Hit(1, m)
    return *nearest, *min(hits), *max(hits, key=BY_TAG), *sorted(hits)[1], sum(hits[0]), *reversed(hits[1])


def enums(n, m):
    nearest = min(Side, key=lambda side: abs(side.value - n - m))
    return sum(i * side.value for i, side in enumerate(reversed(Side), n)), nearest.value, len(list(Side))


@pytest.mark.parametrize("function", [with_iter, with_getitem, records_as_items, enums], ids=name_of)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_an_array_of_records():
    def summarise(vectors: rt.Array[Vec], out):
        out[0] = tuple(sum(vectors, Vec(0, 0)))
        out[1] = tuple(max(vectors, key=lambda v: v.size))
        for v, w in zip(vectors, reversed(vectors), strict=True):
            out[2] = v.x, w.y

    out = np.zeros((3, 2), i32)
    run_once(summarise, np.array([(1, 2), (-9, 1), (3, 4)], rt.dtype(Vec)), out)
    assert out.tolist() == [[-5, 7], [-9, 1], [3, 2]]


@dataclass(frozen=True)
class Counter:
    def __iter__(self):
        return self


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda n: sum(Counter()), "must give a generator"),
        (lambda n: sum(Side.LEFT), "cannot iterate"),
        (lambda n: sum(Span(0, 1) if n else range(3)), "test which it is first"),
        (lambda n: operator.attrgetter(n), "constant strings"),
    ],
)
def test_refused(function, words):
    error = refusal(function, 1)
    assert words in str(error)
    assert error.lines == [function.__code__.co_firstlineno]
