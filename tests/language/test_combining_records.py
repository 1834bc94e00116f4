"""Collectives of records, enums and unions, against the same computed over a list."""

import enum
import functools
import itertools
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, i32, thread, warp
from tests.prove.verdicts import launch_of, zeros
from tests.support import refusal

SIZE = 40


@dataclass(frozen=True, order=True)
class Tally:
    count: i32
    weight: f32


class Affine(NamedTuple):
    """Its `+` composes two maps, which is not commutative."""

    scale: int
    shift: int

    def __add__(self, other):
        return Affine(self.scale * other.scale % 101, (self.shift * other.scale + other.shift) % 101)


class Side(enum.Enum):
    LEFT = "l"
    RIGHT = "r"


def tally(t):
    return Tally(i32(t * 7 % 11), f32(t / 2))


def affine(t):
    return Affine(t % 5 + 1, t)


def tagged(t):
    return Side.LEFT if t % 2 else Side.RIGHT, tally(t) if t % 3 else None


def numbers_of_tagged(value):
    return value[0] is Side.LEFT, -1 if value[1] is None else value[1].weight


def added(a, b):
    return Tally(a.count + b.count, a.weight + b.weight)


@pytest.mark.parametrize("device", [None, "sanitizer"])
@pytest.mark.parametrize("group", [block, warp])
def test_records_are_combined_in_order(group, device):
    @rt.kernel(block=SIZE)
    def combine(out):
        t = thread.idx.x
        tallies = group.sum(tally(t)), group.scan(tally(t), inclusive=False), group.max(tally(t))
        for row, result in enumerate(tallies):
            out[t, row] = result.count, result.weight
        out[t, 3] = group.sum((affine(t), t))[0]
        out[t, 4] = group.scan(affine(t), inclusive=False, initial=Affine(2, 1))

    out, expected = np.zeros((SIZE, 5, 2)), []
    with rt.device(device):
        combine[1](out)
    for ranks in [range(SIZE)] if group is block else [range(32), range(32, SIZE)]:
        sums = list(itertools.accumulate(map(tally, ranks), added, initial=Tally(0, 0)))
        maps = list(itertools.accumulate(map(affine, ranks), initial=Affine(2, 1)))
        most, whole = max(map(tally, ranks)), functools.reduce(operator.add, map(affine, ranks))
        for before, prefix in zip(sums[:-1], maps, strict=False):
            expected.append([*((x.count, x.weight) for x in (sums[-1], before, most)), whole, prefix])
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_enums_and_unions_move_between_threads(device):
    @rt.kernel(block=32)
    def move(out):
        t = thread.idx.x
        out[t, 0] = numbers_of_tagged(warp.shuffle_xor(tagged(t), 1))
        out[t, 1] = numbers_of_tagged(warp.shuffle(tagged(t), 31 - t))
        out[t, 2] = numbers_of_tagged(block.broadcast(tagged(t), 5))
        first = block.reduce(tagged(t)[1], lambda a, b: b if a is None else a)
        out[t, 3] = numbers_of_tagged((Side.LEFT, first))
        out[t, 4] = warp.match(tagged(t)[0]), warp.match(Tally(i32(t % 2), f32(0)))

    out = np.zeros((32, 5, 2))
    with rt.device(device):
        move[1](out)
    expected = [[numbers_of_tagged(tagged(source)) for source in (t ^ 1, 31 - t, 5, 1)] for t in range(32)]
    np.testing.assert_array_equal(out[:, :4], expected)
    np.testing.assert_array_equal(out[:, 4], [[0x55555555 << t % 2] * 2 for t in range(32)])


def test_only_a_plain_sum_ranks_the_threads():
    class Plain(NamedTuple):
        count: int

    class Saturating(Plain):
        def __add__(self, other):
            return Saturating(min(self.count + other.count, 2))

    def ranked(out, cls):
        out[block.idx.x * 16 + block.scan(cls(1)).count] = 1

    launch_of(lambda out: ranked(out, Plain)).check(zeros())
    with pytest.raises(rt.UnprovedError):
        launch_of(lambda out: ranked(out, Saturating)).check(zeros())


def test_an_array_cannot_be_shuffled():
    assert "cannot pass between threads" in str(refusal(lambda x: warp.shuffle((x, 1), 0), zeros()))
