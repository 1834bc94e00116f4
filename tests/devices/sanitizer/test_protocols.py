"""However a method is reached, it runs instrumented. `wraps` shows that: it is 0 only where an `int` is 64 bits."""

import dataclasses
import enum
import functools
import itertools
import math
import operator
from dataclasses import InitVar, dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, f32, i64, thread
from tests.support import marked_line, refusal, run_once


def wraps(n):
    return n * 2**62 * 4


@dataclass(frozen=True, slots=True)
class Base:
    n: int

    def total(self):
        return self.n * 2**62 * 4 + 1

    @property
    def level(self):
        return self.n * 2**62 * 4 + 2


@dataclass(frozen=True)
class Everything(Base):
    __offset = 3

    def total(self):
        return super().total() + super().level + self.__private()

    def __private(self):
        __own = self.__offset
        return self.n * 2**62 * 4 + __own

    @classmethod
    def of(cls, n):
        return cls(n * 2**62 * 4 + 4)

    @staticmethod
    def plain(n):
        return n * 2**62 * 4 + 5

    @functools.cached_property
    def cached(self):
        return self.n * 2**62 * 4 + 6

    def __add__(self, other):
        return NotImplemented if isinstance(other, Child) else self.n * 2**62 * 4 + 7

    def __rmul__(self, other):
        return self.n * 2**62 * 4 + (8 if type(other) is float else 9)

    def __isub__(self, other):
        return self.n * 2**62 * 4 + other

    def __neg__(self):
        return self.n * 2**62 * 4 + 11

    def __abs__(self):
        return self.n * 2**62 * 4 + 12

    def __float__(self):
        return self.n * 2**62 * 4 + 13.0

    def __call__(self, k):
        return self.n * 2**62 * 4 + k

    def __getitem__(self, at):
        return self.n * 2**62 * 4 + at

    def __len__(self):
        return self.n * 2**62 * 4 + 2

    def __iter__(self):
        yield from (self.n * 2**62 * 4 + 1, 20)

    def __bool__(self):
        return self.n * 2**62 * 4 != 0

    def __lt__(self, other):
        return self.n * 2**62 * 4 + self.n % 2 < other.n % 2


class Child(Everything):
    def __radd__(self, other):
        return self.n * 2**62 * 4 + 14


@dataclass(order=True)
class Outer:
    inner: Everything


@dataclass
class Derived:
    n: int
    extra: InitVar[int] = 1
    twice: int = field(init=False)

    def __post_init__(self, extra):
        self.twice = self.n * 2**62 * 4 + 2 * self.n + extra


class Pair(NamedTuple):
    a: int
    b: int

    def __mul__(self, k):
        return Pair(self.a * 2**62 * 4 + k, self.b)

    __rmul__ = __mul__

    def __eq__(self, other):
        return self.a * 2**62 * 4 + self.b == other.b


class Level(enum.IntEnum):
    LOW = 1

    def above(self, n):
        return n * 2**62 * 4 + self

    @property
    def high(self):
        return self.value * 2**62 * 4 + 2


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Scaler:
    def __call__(self, n):
        return n * 2**62 * 4 + 1


def in_place(v):
    v -= 10
    return v


def unpacked(v):
    a, (b, c), *_ = 1, v, 2
    for _, (d, e) in enumerate((v,)):
        a += d + e
    return a + b + c


def is_tested(v):
    while v:
        return -1
    assert not v
    return (v or 5) + (7 if v else 1) + sum(1 for _ in range(3) if v) + bool(v) + any((v,)) + (v and 1).n


SCALER, PARTIAL, BOUND, CACHED = Scaler(), functools.partial(wraps, n=3), Base(3).total, functools.cache(wraps)
LEVEL_OF = operator.attrgetter("level")

CASES = {
    "methods": (lambda v: v.total() + v.of(v.n).n + v.plain(v.n) + v.cached + v.level, 23),
    "operators": (lambda v: (v + 1) + (v + Child(v.n)) + -v + abs(v) + in_place(v), 54),
    "a NumPy number on the left": (lambda v: f32(2) * Halves(v.n) + 2 * v, 17),
    "conversions": (lambda v: float(v) + f32(v), 26),
    "as a container": (lambda v: v(1) + v[-2] + len(v) + (1 in v), 2),
    "iteration": (
        lambda v: unpacked(v) + sum(v) + min(v) + max(*v) + sum(a * b for a, b in zip(v, v, strict=True)),
        486,
    ),
    "truth": (is_tested, 9),
    "order": (
        lambda v: (Outer(Everything(2)) < Outer(v)) + sorted((v, Everything(2)))[0].n + min(v, Everything(4)).n,
        7,
    ),
    "post init": (lambda v: Derived(v.n, 4).twice + dataclasses.replace(Derived(v.n), n=5).twice, 21),
    "named tuples": (lambda v: (Pair(v.n, 1) * 2).a + (3 * Pair(v.n, 1)).a + ((Pair(v.n, 1),) == (Pair(0, 1),)), 6),
    "enums": (lambda v: Level.LOW.above(v.n) + Level(v.n - 2).high + (Access.READ in Access(v.n) & ~Access.WRITE), 4),
    "wrappers": (
        lambda v: SCALER(v.n) + PARTIAL() + BOUND() + CACHED(v.n) + LEVEL_OF(v) + functools.partial(v, 3)(),
        7,
    ),
    "map": (lambda v: sum(map(wraps, (v.n, 5))) + len(list(filter(wraps, (v.n,)))) + sum(map(v, v)), 21),
    "sorted": (lambda v: sorted((v.n, 1), key=lambda n: n * 2**62)[0], 3),
    "reduce": (lambda v: functools.reduce(lambda a, b: a * b * 4, (v.n, 2**62), 1), 0),
    "itertools": (
        lambda v: list(itertools.accumulate((v.n << 61,) * 8))[-1] + sum(itertools.starmap(wraps, [(v.n,)])),
        0,
    ),
}


@dataclass
class Halves:
    n: int

    def __rmul__(self, other):
        return self.n * 2**62 * 4 + (8 if type(other) is float else 9)


@pytest.mark.parametrize("name", CASES)
def test_it_runs_instrumented(name):
    def evaluate(function, v, out):
        out[0] = function(v)

    function, expected = CASES[name]
    out = np.zeros(1, i64)
    run_once(evaluate, function, Everything(3), out)
    assert out[0] == expected


def test_a_property_of_a_global_dataclass_runs_on_the_host():
    def levels(out):
        out[:] = outer.inner.level, outer.inner.total(), Outer(Base(3)).inner.level

    outer, out = Outer(Base(3)), np.zeros(3)
    run_once(levels, out)
    assert out.tolist() == [3 * 2.0**64, 1, 2]


def test_a_fault_in_a_method_has_its_line():
    @dataclass
    class Root:
        x: f32

        def __truediv__(self, n):
            return math.isqrt(n)  # here

    error = refusal(lambda n: Root(1.0) / n, -1, error=ValueError)
    assert error.line == marked_line(Root.__truediv__)


def assigns(v):
    v.n = 1  # here


def updates(v):
    v.n += 1  # here


def unpacks(v):
    v.n, _ = 1, 2  # here


def forces(v):
    object.__setattr__(v, "n", 1)  # here


def assigns_an_item(v):
    Pair(1, 2)[0] = 3  # here


@pytest.mark.parametrize("function", [assigns, updates, unpacks, forces, assigns_an_item])
def test_records_are_values(function):
    v = Halves(5)
    error = refusal(function, v)
    assert "records are values" in str(error)
    assert marked_line(function) in error.lines
    assert v.n == 5


def test_a_numpy_number_on_the_left_of_a_named_tuple_is_refused():
    assert "NumPy would make an array" in str(refusal(lambda k: k * Pair(1, 2), f32(2)))


@dataclass(frozen=True)
class Tally:
    counts: MutArray[i64]

    def __setitem__(self, at, value):
        self.counts[at] = value


class Job(NamedTuple):
    keys: Array[i64]
    tally: Tally


def test_records_hold_arrays():
    captured = Job(i64([1, 1, 0, 1]), Tally(np.zeros(2, i64)))

    @rt.kernel(block=4)
    def count(job: Job):
        for one in job, captured:
            match one:
                case Job(keys, Tally(counts)):
                    atomic.add(counts, keys[thread.idx.x], 1)

    @rt.kernel(block=4)
    def collide(job: Job):
        job.tally[0] = 1

    given = Job(i64([0, 0, 0, 1]), Tally(np.zeros(2, i64)))
    count[1](given)
    assert (given.tally.counts.tolist(), captured.tally.counts.tolist()) == ([3, 1], [1, 3])
    with pytest.raises(rt.RaceError, match=r"`job.tally.counts\[0\]`"):
        collide[1](given)
