import enum
from dataclasses import dataclass

import numpy as np
import pytest

import rutile as rt
from rutile import bf16, f32, i32
from tests.support import assert_like_python, marked_line, refusal


class Mode(enum.IntEnum):
    OFF = 0


@dataclass
class Span:
    low: int
    high: int

    @property
    def width(self):
        return self.high - self.low


def classify(a, b):
    first = -1
    subject = (a, b, 7) if a < 2 else Span(a, b) if a < 4 else None if a < 5 else int(b)
    match subject:
        case (first, Mode.OFF, _, _):
            return 0
        case (0 | 1 as flag, *rest) if rest[0] > 2:
            return 10 + flag + len(rest) + first
        case [*_, 1, last]:
            return 20 + last
        case Span(2, width=width) | Span(high=3, low=width):
            return 30 + width
        case None:
            return 40
        case int(n) if n:
            return 50 + n
    return 60


def test_it_matches_as_python_does():
    assert_like_python(classify, range(6), range(5))


def test_values_compare_and_bound_names_wrap_as_in_compiled_code():
    def check(x: bf16, n: int, out):
        match x, n:
            case 0.1, 0:
                out[0] = -1
            case 0.1, count if count * 2**62 < 0:
                out[0] = count * 2**62 * 4 == 0

    out = np.zeros(1, i32)
    rt.kernel(block=1)(check)[1](0.1, 3, out)
    assert out[0] == 1


def on_a_bool(x):
    match x[0] > 0:
        case True:  # here
            pass


def on_an_array(x):
    match x:
        case [_, _]:  # here
            pass


def on_a_number(x):
    match x[0]:
        case float():  # here
            pass


@pytest.mark.parametrize("function", [on_a_bool, on_an_array, on_a_number])
def test_surprises_are_refused(function):
    error = refusal(function, f32([1, 2]))
    assert "never matches" in str(error)
    assert marked_line(function) in error.lines
