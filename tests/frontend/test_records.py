import copy
import dataclasses
import functools
import math
import sys
from dataclasses import InitVar, dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import pytest

import rutile as rt
from rutile import f32, i32
from tests.frontend.shapes import Pair, Vec
from tests.support import assert_like_python, marked_line, name_of, on_device, refusal, run_once

T = TypeVar("T")
FLOATS, INTEGERS = f32([-2.5, 0, 3]), i32([-3, 0, 7])
ORIGIN = Vec(f32(0), f32(0))


@dataclass(order=True, slots=True)
class Entry:
    key: int
    note: int = field(default=5, compare=False)
    inner: Pair = field(default_factory=lambda: Pair(1), kw_only=True)
    limit: InitVar[int] = 100
    SCALE: ClassVar[int] = 3

    def __post_init__(self, limit):
        assert self.key < limit, "too large"

    def __private(self):
        return self.key * self.SCALE

    def public(self):
        return self.__private()


@dataclass(frozen=True)
class Scaled(Vec):
    factor: float = 2.0

    def __abs__(self):
        return super().__abs__() * self.factor

    def __radd__(self, other):
        return Vec(other.y, other.x)


@functools.total_ordering
@dataclass(frozen=True, eq=False)
class Money(Generic[T]):
    cents: T

    def __eq__(self, other):
        return self.cents // 2 == other.cents // 2

    def __lt__(self, other):
        return self.cents // 2 < other.cents // 2

    def __bool__(self):
        return bool(self.cents > 0)

    def __float__(self):
        return float(self.cents) / 4

    def __call__(self, times):
        return self.cents * times

    def __getitem__(self, index):
        return self.cents + index

    def __len__(self):
        return 4

    def __contains__(self, cents):
        return cents <= self.cents

    def __iadd__(self, other):
        return Money(self.cents + 2 * other)


def operators(a, b):
    v = -(Vec(a, b) * 2 + 3 * Vec.both(b)) + a * Vec(y=a, x=b)
    return v.x, v.y, v @ v, v.total, Vec.rank() + v.rank()


def carried_through_a_loop(a, b):
    total = ORIGIN
    for k in range(int(a) + 3):
        total += Vec(b, k) if k % 2 else Vec.both(a)
    return total.x, total.y


def inheritance(a, b):
    swapped = Vec(a, b) + Scaled(a, a)  # a subclass's reflected method goes first
    return abs(Scaled(f32(3), f32(4))), swapped.x, isinstance(Scaled(a, b), Vec), Scaled(a, b) == Vec(a, b)


def numpy_on_the_left_arrives_as_a_python_number(a, b):
    return isinstance((a * Vec(0.5, 0.5)).x, float), isinstance((Vec(0.5, 0.5) * a).x, f32)


def named_tuples(a, b):
    pair = Pair(a)._replace(high=b)
    low, high = pair
    joined = Pair._make((high, low))[::-1] + pair
    return pair.width(), pair[int(a > 0)], joined[1], len(joined), pair == (a, a), pair < Pair(b), len(pair._fields)


def methods_of_tuples(a, b):
    return Pair(a, b).count(a), (a, b, 7).index(7)


def generated_methods(a, b):
    first, second = Entry(a, 1), Entry(b, inner=Pair(1, 7))
    changed = dataclasses.replace(copy.copy(first), note=b, limit=50)
    flat = dataclasses.astuple(changed)
    return first == second, first != second, first < second, first >= second, flat[1], flat[2][1], second.public()


def special_methods(a, b):
    money = other = Money[int](a)
    money += b
    return money == other, money != other, money >= other, not money, float(money), money(b), money[-1], b in money


@pytest.mark.parametrize(
    "function",
    [operators, carried_through_a_loop, inheritance, numpy_on_the_left_arrives_as_a_python_number],
    ids=name_of,
)
def test_with_floats(function):
    assert_like_python(function, FLOATS, FLOATS, dtype=np.float64)


@pytest.mark.parametrize("function", [named_tuples, methods_of_tuples, generated_methods, special_methods], ids=name_of)
def test_with_integers(function):
    assert_like_python(function, INTEGERS, INTEGERS, dtype=np.float64)


def test_post_init_checks():
    with pytest.raises(AssertionError, match="too large"):
        on_device(lambda a: Entry(a, limit=3).key, INTEGERS, like=INTEGERS)


@dataclass
class Config:
    scale: float
    steps: int = 0
    names: dict = field(default_factory=dict)

    @property
    def direction(self):
        return Vec(float(np.sign([self.scale])[0]), 0.0)


@dataclass
class Count:
    value: int

    @property
    def inverse(self):
        return 1 // self.value


CONFIG, NOTHING = Config(2.0), Count(0)


def test_a_global_record_recompiles_only_for_what_is_read(compilations, monkeypatch):
    @rt.kernel(block=1)
    def store(out):
        out[0] = CONFIG.scale + CONFIG.direction.x

    def result():
        out = np.zeros(1)
        store[1](out)
        return out[0], len(compilations)

    assert result() == (3, 1)
    monkeypatch.setattr(CONFIG, "steps", 1)
    assert result() == (3, 1)
    monkeypatch.setattr(CONFIG, "scale", -4.0)
    assert result() == (-5, 2)
    monkeypatch.setitem(globals(), "CONFIG", Config(5.0))
    assert result() == (6, 3)


def test_a_property_of_a_global_that_raises_does_so_only_if_it_is_reached():
    def inverse(a):
        return NOTHING.inverse if a > 5 else 0

    assert_like_python(inverse, INTEGERS[:2])
    with pytest.raises(ZeroDivisionError):
        on_device(inverse, INTEGERS, like=INTEGERS)


def test_a_replaced_method_recompiles(monkeypatch):
    @rt.kernel(block=1)
    def store(out):
        out[0] = Pair(1, 5).width()

    out = np.zeros(1, i32)
    store[1](out)
    monkeypatch.setattr(Pair, "width", lambda self: self.high)
    store[1](out)
    assert out[0] == 5


def test_a_record_can_wrap_an_array():
    @dataclass
    class Ring:
        items: rt.MutArray[i32]

        def __getitem__(self, index):
            return self.items[index % len(self.items)]

        def __setitem__(self, index, value):
            self.items[index % len(self.items)] = value

    def bump(ring):
        ring[-1] += ring[4]

    items = i32([1, 2, 3])
    run_once(bump, Ring(items))
    assert items.tolist() == [1, 2, 5]


class Scalable(NamedTuple):
    x: f32

    def __rmul__(self, other):
        return Scalable(self.x * other)


@dataclass
class Computed:
    x: float
    square: float = field(init=False)


@dataclass(init=False)
class Handmade:
    x: float

    def __init__(self):
        self.x = 1


def assigns(a):
    entry = Entry(1)
    entry.key = a  # here


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda a: Vec(a, a).z, "no attribute `z`"),
        (lambda a: Vec(a, why=a), "wrong arguments for `Vec`"),
        (lambda a: Vec(a, a) - Vec(a, a), "a `__sub__`"),
        (lambda a: Vec(a, a) * Vec(a, a), "`*` is not defined"),
        (lambda a: Vec(a, a) < Vec(a, a), "order=True"),
        (lambda a: Vec(a, a) is ORIGIN, "`is` cannot compare"),
        (lambda a: Pair(a)._replace(hihg=a), "did you mean `high`"),
        (lambda a: a * Scalable(a), "NumPy would make an array"),
        (lambda a: Computed(a), "make it a `property`"),
        (lambda a: Handmade(), "its own `__init__`"),
        (lambda a: T(a), "x.dtype.type"),
        (assigns, "records are values"),
    ],
)
def test_refused(function, words):
    error = refusal(lambda f, a: f(a) and None, function, f32(1))
    assert words in str(error)
    assert error.lines[0] == (marked_line(assigns) if function is assigns else function.__code__.co_firstlineno)


def test_math_converts_a_record():
    assert_like_python(lambda a: math.sqrt(Money(a * a * 4)) + sys.float_info.mant_dig, INTEGERS)


def test_a_changed_default_recompiles():
    class Span(NamedTuple):
        width: int = 1

    def width(a):
        return Span().width + a

    assert_like_python(width, INTEGERS)
    Span.__new__.__defaults__ = (4,)
    assert_like_python(width, INTEGERS)


def test_a_global_that_its_fields_do_not_stand_for_is_not_merged():
    @dataclass
    class Settings:
        size: int
        scale = 1

    first, second = Settings(1), Settings(2)

    def kernel(x):
        x[0] = (first if x[0] else second).scale

    run_once(kernel, i32([1]))
    first.scale = 5
    assert "`first.scale` hides `Settings.scale`" in str(refusal(kernel, i32([1])))
