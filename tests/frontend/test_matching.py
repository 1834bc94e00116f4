import typing
import warnings

import numpy as np
import pytest

import rutile as rt
from rutile import f32, i32
from tests.frontend.shapes import Box, Circle, Color, Level, Pair, Vec, shape_of
from tests.support import assert_like_python, marked_line, name_of, on_device, refusal, run_once

VALUES = i32([-1, 0, 1, 2])
OPTIONS = {"scale": 3, "mode": "fast"}

pytestmark = pytest.mark.filterwarnings("error::rutile.MatchWarning")


def literals(a, b):
    match a:
        case 0 | -1 as small:
            return small + 10
        case Level.HIGH if b:
            return 20
        case other:
            return other * b


def sequences(a, b):
    match a, (b, a + b), Pair(b, a):
        case []:
            return -5
        case [0, *rest]:
            return len(rest) + rest[0][1]
        case (x, (0, _), _) | (_, (x, 0), _):
            return 100 + x
        case (*_, [low, high]) if low < high:
            return high - low
    return -9


def classes(a, b):
    match shape_of(a, b), Vec(a, b):
        case Circle(0), _:
            return 1
        case Circle(radius=r) | Box(r, 1), Vec(y=y, total=total):
            return r * y + total
        case Box() as box, _:
            return box.area()
        case None, Vec(x):
            return x
        case Circle(), _:
            return 0


def the_subject_is_narrowed(a, b):
    shape = shape_of(a, b)
    match shape:
        case None:
            return 0
        case Circle():
            return shape.radius
        case rest:
            return rest.height


def bindings_outlive_a_failed_guard(a, b):
    x = y = 50
    match a, b:
        case (y, 7):
            pass
        case (x, 1) if x > 0:
            y = 1
    return x + y


def every_member(a, b):
    match Color(1 << int(a) % 3), bool(b):
        case Color.RED, _:
            result = 1
        case _, True:
            result = 2
        case Color.GREEN | Color.BLUE, False:
            result = 3
    return result


def never(a, b):
    match Level(int(a > b)):
        case Level.LOW:
            return 4
        case Level.HIGH:
            return 5
        case other:
            typing.assert_never(other)


def built_in_classes_and_mappings(a, b):
    match a, int(b), OPTIONS:
        case float(), _, _:
            return -1
        case _, _, {"missing": _} | {"mode": "slow"}:
            return -2
        case np.int32() as x, int(y), {"scale": scale, "mode": "fast"}:
            return x + y * scale


def in_a_loop(a, b):
    total = 0
    for k in range(5):
        match k - a:
            case 1:
                continue
            case 3 if b:
                break
        total += k
    return total


@pytest.mark.parametrize(
    "function",
    [
        *(literals, sequences, classes, the_subject_is_narrowed, bindings_outlive_a_failed_guard, every_member),
        *(never, built_in_classes_and_mappings, in_a_loop),
    ],
    ids=name_of,
)
def test_like_python(function):
    assert_like_python(function, VALUES, VALUES)


def misses_a_class(a):
    match shape_of(a, a):  # here
        case Circle() | None:
            return 1
    return 0


def misses_a_combination(a):
    match Level(int(a > 0)), bool(a):  # here
        case (Level.LOW, _) | (_, True):
            return 1
    return 0


@pytest.mark.parametrize(
    ("function", "missed"), [(misses_a_class, "`Box()`"), (misses_a_combination, "`(Level.HIGH, False)`")], ids=name_of
)
def test_a_missed_case_is_warned_of_and_does_nothing(function, missed):
    with pytest.warns(rt.MatchWarning) as caught:
        found = on_device(function, VALUES, like=VALUES)
    assert found.tolist() == [function(a) for a in VALUES]
    assert [(f"no case for {missed}:" in str(one.message), one.lineno) for one in caught] == [
        (True, marked_line(function))
    ]


def test_a_member_that_another_launch_could_bring_is_warned_of():
    def paint(color, out):
        match color:
            case Color.RED:
                out[0] = 1
            case Color.GREEN if out[0]:
                out[0] = 2

    with pytest.warns(rt.MatchWarning, match="no case for `Color.BLUE`:"):
        run_once(paint, Color.RED, np.zeros(1, i32))


def numpy_bool(x):
    match x[0] > 0:
        case True:  # here
            pass


def numpy_float(x):
    match x[0]:
        case float():  # here
            pass


def array(x):
    match x:
        case [_]:  # here
            pass


def too_many(x):
    match Circle(x[0]):
        case Circle(_, _):  # here
            pass


@pytest.mark.parametrize(
    ("function", "words"),
    [(numpy_bool, "`bool(...)`"), (numpy_float, "`case f32()`"), (array, "no sequence"), (too_many, "1 positional")],
    ids=name_of,
)
def test_refused(function, words):
    with warnings.catch_warnings(action="ignore"):
        error = refusal(function, f32([1]))
    assert words in str(error)
    assert error.lines == [marked_line(function)]


def test_a_mapping_pattern_refuses_keywords():
    def first(**keywords):
        match keywords:
            case {"a": a}:
                return a
        return 0

    def calls(x):
        x[0] = first(a=1)

    assert "needs a global dict" in str(refusal(calls, f32([1])))
