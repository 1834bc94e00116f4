"""Warps, and the groups within them, against what each operation means for a list of values."""

import functools
import operator
from pathlib import Path

import numpy as np
import pytest

import rutile as rt
from tests.rust.support import load

WORD = 2**32 - 1


@pytest.fixture(scope="module")
def kernels():
    return load(Path(__file__).with_name("lanes.rs"))


def words(count):
    return np.random.default_rng(1).integers(0, 2**32, count, dtype=np.uint32)


def mask(flags):
    return sum(1 << at for at, flag in enumerate(flags) if flag)


def run_of(values, rank, width):
    return values[rank - rank % width :][:width]


def test_a_whole_warp_in_blocks_of_two_axes(kernels):
    values, out = words(128), np.zeros((128, 23), np.uint32)
    values[32:64] |= 1
    values[64:96] &= ~np.uint32(7)
    kernels.whole.options(block=(16, 4))[2](values, out.ravel())
    for rank, row in enumerate(out.tolist()):
        lane, warp = rank % 32, run_of(values.tolist(), rank, 32)
        own, eighths = warp[lane], [v & 7 == 0 for v in warp]
        orders = operator.lt, operator.le, operator.eq, operator.ge, operator.gt
        assert row == [
            lane,
            *(mask(order(other, lane) for other in range(32)) for order in orders),
            WORD,
            warp[own % 32],
            warp[lane - 3] if lane >= 3 else own,
            warp[lane + 5] if lane < 27 else own,
            warp[lane ^ 9],
            warp[lane ^ 9] ^ WORD,
            mask(v & 1 for v in warp),
            not any(eighths),
            any(eighths),
            len(set(eighths)) == 1,
            mask(v & 3 == own & 3 for v in warp),
            WORD * (len(set(eighths)) == 1),
            sum(warp) & WORD,
            min(warp, key=lambda v: v ^ 2**31),
            max(warp),
            1,
            1,
        ]


@pytest.mark.parametrize("count", [76, 44])
def test_parts_of_a_warp_go_their_own_ways_and_do_not_wait_for_lanes_that_are_gone(kernels, count):
    values, out = words(count), np.zeros((count, 6), np.uint32)
    kernels.parts.options(block=76)[1](values, count, out.ravel())
    for rank, row in enumerate(out.tolist()):
        at, tile, turns = rank % 8, run_of(values.tolist(), rank, 8), rank // 8 % 3
        odd = [v for v in run_of(values.tolist(), rank, 32) if v & 1]
        assert row == [
            tile[at ^ turns % 2] + turns & WORD,
            functools.reduce(operator.xor, odd) if tile[at] & 1 else 0,
            tile[1],
            tile[at - 2 if at >= 2 else at],
            mask(v & 1 for v in tile),
            mask(v & 3 == tile[at] & 3 for v in tile),
        ]


def test_the_lanes_of_a_branch_make_a_group(kernels):
    lanes, out = [0, 3, 7, 20, 31], np.zeros((32, 5), np.uint32)
    kernels.coalesced.options(block=32)[1](sum(1 << lane for lane in lanes), out.ravel())
    assert out[lanes].tolist() == [[5, rank, 0b11100, 7, 7 if lane == 3 else lane] for rank, lane in enumerate(lanes)]


@pytest.mark.parametrize("threads", [96, 77])
def test_reductions_and_scans_with_and_without_a_short_warp(kernels, threads):
    values = np.random.default_rng(2).integers(-999, 999, threads).tolist()
    out = np.zeros((threads, 7), np.float32)
    kernels.reductions.options(block=threads)[1](np.float32(values), out.ravel())
    for rank, row in enumerate(out.tolist()):
        warp = run_of(values, rank, 32)
        assert row == [
            sum(warp),
            max(warp[:11]) if rank % 32 < 11 else 0,
            min(warp),
            sum(run_of(values, rank, 4)),
            max(run_of(values, rank, 16)[: rank % 16 + 1]),
            sum(values[: rank + 1]),
            functools.reduce(operator.xor, map(abs, values)),
        ]


def test_a_sum_of_floats_rounds_alike_on_every_device(kernels):
    values, out = np.random.default_rng(3).normal(size=96).astype(np.float32), np.zeros((96, 7), np.float32)
    kernels.reductions.options(block=96)[1](values, out.ravel())
    sums = values.reshape(3, 32)
    for half in 16, 8, 4, 2, 1:
        sums = sums[:, :half] + sums[:, half:]
    assert out[:, 0].tolist() == sums.repeat(32).tolist()


def test_the_cpu_refuses_a_mask_that_leaves_out_its_lane(kernels):
    with rt.device("cpu"), pytest.raises(rt.KernelFault, match="must name the lane that calls it"):
        kernels.left_out.options(block=32)[1](np.zeros(32, np.float32))


def test_the_cpu_refuses_a_reduction_that_a_lane_has_left(kernels):
    with rt.device("cpu"), pytest.raises(rt.KernelFault, match="none of a reduction's threads may have returned"):
        kernels.left_out.options(block=32)[1](np.zeros(31, np.float32))
