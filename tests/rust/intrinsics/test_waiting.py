"""Atomics, barriers and clusters."""

import functools
import itertools
import operator
from pathlib import Path

import numpy as np
import pytest

import rutile as rt
from tests.rust.support import load

NO_THREAD = 999


@pytest.fixture(scope="module")
def kernels():
    return load(Path(__file__).with_name("waiting.rs"))


def test_atomics_of_each_scope_and_ordering_are_seen_after_a_grid_barrier(kernels):
    words, signed = np.uint32([0, 0, 2**32 - 1, 0, 0, 0, 0, 0]), np.zeros(2, np.int64)
    floats, out = np.zeros(2, np.float32), np.zeros((120, 5), np.uint32)
    kernels.atomics.options(block=40)[3](words, signed, floats, out.ravel())
    tickets, found, swapped, totals, in_block = out.T.tolist()
    squares = functools.reduce(operator.xor, (rank * rank for rank in range(120)))
    assert words[:6].tolist() == [120, 2**20 - 1, 2**32 - 2**20, squares, 119 << 25, found.index(0) + 1]
    assert sorted(found) == [0, *[words[5]] * 119]
    assert words[6:7].view(np.float16).tolist() == [120, 240]
    assert (words[7:].view(np.uint16).astype(np.uint32) << 16).view(np.float32).tolist() == [120, 240]
    assert signed.tolist() == [-79 << 33, -120 << 33]
    assert floats[0] == 30
    assert sorted([*swapped, floats[1]]) == list(range(121))
    assert (sorted(tickets), set(totals), set(in_block)) == (list(range(120)), {120}, {60})


def test_numbered_barriers_wait_for_some_warps_and_count_votes(kernels):
    out = np.zeros((96, 5), np.uint32)
    kernels.numbered.options(block=96)[1](out.ravel())
    for rank, row in enumerate(out.tolist()):
        assert row == [6 * (rank - 32) * (32 <= rank < 64), 21 * (rank >= 32), rank >= 32, 1, 20]


def test_mbarriers_pace_asynchronous_copies_over_several_phases(kernels):
    values, out = np.random.default_rng(1).integers(0, 2**32, (4, 40, 4), np.uint32), np.zeros((40, 4), np.uint32)
    kernels.staged.options(block=40)[1](rt.to_device(values.ravel()), NO_THREAD, out.ravel())
    values[1:, :, 3] &= 0xFFFF
    assert out.tolist() == np.roll(values.sum(axis=0, dtype=np.uint32), -1, axis=0).tolist()


def test_a_panic_ends_the_threads_that_wait_for_it_at_an_mbarrier(kernels):
    with pytest.raises(rt.KernelFault, match="this thread never arrives"):
        kernels.staged.options(block=40)[1](rt.to_device(np.zeros(160, np.uint32)), 33, np.zeros(160, np.uint32))


def test_blocks_of_a_cluster_reach_each_others_memory_and_barriers(kernels):
    out = np.zeros((2, 4, 32, 6), np.uint32)
    kernels.ring.options(block=32)[4, 2](out.ravel())
    for y, x, lane in itertools.product(range(2), range(4), range(32)):
        sender = (2 * y + x % 2 - 1) % 4
        assert out[y, x, lane].tolist() == [32 * sender + lane, 96 + lane, x % 2, y, x // 2, 2]
