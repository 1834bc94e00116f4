import enum
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import f16, f32, i8, thread, u8
from rutile.optimize.switches import NO_PASSES
from tests.support import assert_like_python, refusal, with_passes


class Turn(enum.Enum):
    LEFT = -1
    RIGHT = 1


class Tap(NamedTuple):
    offset: int
    weights: tuple


@dataclass(frozen=True)
class Rule:
    turn: Turn
    cost: float | None


BYTES = (3, 200, 0, 255)
SIGNED = [-1, 2**40, 5, -(2**63)]
FLOATS = (0.1, -0.0, np.inf, 3)
MIXED = (f16(0.1), 2.5, True, i8(-3))
COMPLEX = (1j, 0.5, 2 - 3j, 0.1)
GRID = ((1, 2, 3), (4, 2, 6), (7, 2, 9), (300, 2, -1))
RAGGED = ((1, 0.1), (2, 0.2), (2**40 + 1, 0.3), (4, 0.4))
CUBE = tuple(tuple(tuple(16 * i + 4 * j + k for k in range(4)) for j in range(3)) for i in range(4))
TAPS = tuple(Tap(-i, (f32(i / 3), f32(i / 7), f32(1))) for i in range(4))
RULES = Rule(Turn.LEFT, None), Rule(Turn.RIGHT, 0.5), Rule(Turn.RIGHT, None), Rule(Turn.LEFT, 2.0)


def looks_up(i, j):
    rule = RULES[i]
    return (
        BYTES[i] + u8(100),
        min(BYTES[i], u8(7)) * u8(40),
        SIGNED[i] >> 20,
        FLOATS[i] * f32(3),
        np.copysign(1, FLOATS[i]),
        MIXED[i],
        COMPLEX[i].imag + COMPLEX[i].real,
        GRID[i][j],
        GRID[i][1:][j % 2] + sum(GRID[i]),
        RAGGED[i][0] % 2 + RAGGED[i][j % 2],
        CUBE[i][j][3 - i],
        TAPS[i].weights[j] + TAPS[i].offset,
        rule.turn.value * (9 if rule.cost is None else rule.cost),
    )


def test_items_are_what_python_gives():
    assert_like_python(looks_up, range(4), range(3), dtype=np.float64)


def compiled(function):
    @rt.kernel(block=32)
    def each(x):
        x[thread.idx.x] = function(x[thread.idx.x], x[thread.idx.x + 32])

    return with_passes(each, NO_PASSES)[1].compile(np.zeros(64, np.int32))


def tables_in(code):
    return re.findall(r"constant<(.*), 1> = table \((\d+),\)", code.ir)


def test_a_table_is_stored_once_and_compactly():
    again = tuple(BYTES)[::-1][::-1]
    code = compiled(lambda i, j: BYTES[i] + again[j] + GRID[i][j] + (0.5, 1.5, 2.5, 4)[i] + (1, 2, 4)[j])
    assert tables_in(code) == [("u8", "4"), ("i16", "12"), ("f32", "4")]
    assert code.ptx.count("ld.const") == 4


def test_two_indices_into_a_large_table_are_one_load():
    products = tuple(tuple(i * j % 251 for j in range(256)) for i in range(128))
    code = compiled(lambda i, j: products[i][j])
    assert tables_in(code) == [("u8", "32768")]
    assert code.ptx.count("ld.const") == 1


@pytest.mark.parametrize(("i", "j"), [(4, 0), (0, 3), (-1, 0)])
def test_each_index_is_checked(i, j):
    refusal(lambda i, j: (GRID[i][j], None)[1], i, j, error=IndexError)
