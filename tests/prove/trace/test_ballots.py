import numpy as np
import pytest

import rutile as rt
from rutile import Const, atomic, bits, grid, i32, thread, u32, warp
from tests.prove.verdicts import assert_safe, assert_unsafe, zeros

DATA = np.arange(128, dtype=i32) * 7 % 5


def below(votes):
    return bits.popcount(votes & (1 << warp.lane()) - 1)


def compact(x, out, count, rank: Const, size: Const):
    for _ in range(len(x) // (grid.dim.x * 64)):
        keeps = x[thread.index_1d()] > 0
        votes = warp.ballot(keeps)
        base = warp.shuffle(atomic.add(count, 0, size(votes, keeps)) if warp.lane() == 0 else 0, 0)
        place = rank(votes)
        if keeps:
            out[base + place] = 1


def counted(votes, keeps):
    return bits.popcount(votes)


@pytest.mark.parametrize(
    ("rank", "size", "threads"),
    [
        (below, counted, 64),
        (below, counted, 40),
        (below, lambda votes, keeps: 32, 64),
        (lambda votes: bits.popcount(~(u32(0xFFFFFFFF) << warp.lane()) & votes), counted, 64),
        (lambda votes: bits.popcount(votes & u32((2 << warp.lane()) - 1)) - 1, counted, 64),
    ],
)
def test_a_ballot_ranks_the_lanes(rank, size, threads):
    assert_safe(compact, DATA, zeros(), zeros(1), rank, size, block=threads)


@pytest.mark.parametrize(
    ("rank", "size"),
    [
        (lambda votes: below(~votes), counted),
        (lambda votes: below(warp.ballot(warp.lane() % 2)), counted),
        (lambda votes: bits.popcount(votes & (1 << warp.lane() // 2) - 1), counted),
        (lambda votes: bits.popcount(votes & 1 << warp.lane()), counted),
        (below, lambda votes, keeps: bits.popcount(votes & 0xFFFF)),
    ],
)
def test_other_counts_do_not(rank, size):
    assert_unsafe(compact, DATA, zeros(), zeros(1), rank, size, block=64)


def test_the_highest_lane_that_votes_may_lead():
    def led(x, out, count):
        keeps = x[thread.index_1d()] > 0
        if votes := warp.ballot(keeps):
            leader = 31 - bits.leading_zeros(votes)
            base = warp.shuffle(atomic.add(count, 0, bits.popcount(votes)) if warp.lane() == leader else 0, leader)
            if keeps:
                out[base + below(votes)] = 1

    assert_safe(led, DATA, zeros(), zeros(1), block=64)


def test_a_count_of_bits_has_a_range():
    def spread(x, out, room: Const[int]):
        i = thread.index_1d()
        out[i * room + bits.popcount(x[i])] = 1

    x = np.tile(i32([-1, 0]), 8)
    assert_safe(spread, x, zeros(), 33)
    assert_unsafe(spread, x, zeros(), 32, error=rt.SafetyError)
