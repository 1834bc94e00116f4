"""Atomics on a cluster's array, which its owner and the other blocks reach by different instructions."""

import re

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, atomic, cluster, thread, unroll
from tests.support import FLOATS, INTEGERS, name_of, skip_without_clusters

BLOCKS, THREADS, ROUNDS, CLUSTERS = 4, 48, 128, 4  # a bf16 can count all the threads of a cluster
EVERYONE = BLOCKS * THREADS


def claim(array, index, value):
    return atomic.compare_exchange(array, index, 0, value)


ON_FLOATS = atomic.add, atomic.sub, atomic.min, atomic.max, atomic.exchange, claim
ON_INTEGERS = *ON_FLOATS, atomic.and_, atomic.or_, atomic.xor


@rt.kernel(block=THREADS, cluster=BLOCKS)
def hammer(kinds: Const[tuple], starts: Array, values: Array, olds: MutArray, ends: MutArray):
    """Each round has two new elements for each kind: one for updates whose results are read, and one for the rest."""
    cells = cluster.shared((len(kinds), ROUNDS, 2), values.dtype)
    me, t, which = cluster.rank(), thread.idx.x, cluster.idx.x
    for turn in range(t, ROUNDS, THREADS):
        for k in range(len(kinds)):
            cells[me, k, turn, 0] = cells[me, k, turn, 1] = starts[k]
    for k in unroll(range(len(kinds))):
        for turn in range(ROUNDS):
            value = values[k, which, turn, me, t]
            cluster.sync()
            if me == turn % BLOCKS and t < 32:
                olds[k, which, turn, me, t] = kinds[k](cells, (me, k, turn, 0), value)
                kinds[k](cells, (me, k, turn, 1), value)
            else:
                olds[k, which, turn, me, t] = kinds[k](cells, (turn % BLOCKS, k, turn, 0), value)
                kinds[k](cells, (turn % BLOCKS, k, turn, 1), value)
    cluster.sync()
    for lap in range(t, ROUNDS // BLOCKS, THREADS):
        for k in range(len(kinds)):
            for side in range(2):
                ends[side, k, which, lap, me] = cells[me, k, lap * BLOCKS + me, side]


def contest(kind, dtype):
    """The first value, and each thread's in each round. One lost update mostly changes the outcome."""
    places = np.random.default_rng(0).random((CLUSTERS, ROUNDS, EVERYONE)).argsort()
    bits = np.where(places < 8 * np.dtype(dtype).itemsize, 1 << places % 64, 0)
    start, values = {
        atomic.add: (0, np.ones_like(places)),
        atomic.sub: (0, np.ones_like(places)),
        atomic.min: (127, (places + 1) // 2),
        atomic.max: (0, (places + 1) // 2),
        atomic.and_: (-1, ~bits),
        atomic.or_: (0, bits),
        atomic.xor: (0, bits),
    }.get(kind, (0, places // 2 + 1))
    return np.array(start).astype(dtype), values.astype(dtype)


def is_serial(kind, start, values, olds, ends):
    """Whether some order of the updates explains what they found and left: each value that is left is found once."""
    if kind is atomic.exchange:
        left = values
    elif kind is claim:
        left = np.where(olds == 0, values, olds)
    else:
        combine = {atomic.add: np.add, atomic.sub: np.subtract, atomic.min: np.minimum, atomic.max: np.maximum}
        combine |= {atomic.and_: np.bitwise_and, atomic.or_: np.bitwise_or, atomic.xor: np.bitwise_xor}
        left = combine[kind](olds, values)
    found, made = np.dstack([olds, ends[0]]), np.dstack([left, np.full_like(ends[0], start)])
    is_unread_right = (ends[1] != 0).all() if kind in (atomic.exchange, claim) else (ends[1] == ends[0]).all()
    exact = values.dtype if values.dtype.kind in "iu" else float
    return is_unread_right and (np.sort(found.astype(exact)) == np.sort(made.astype(exact))).all()


def arguments_for(dtype):
    kinds = ON_FLOATS if dtype in FLOATS else ON_INTEGERS
    starts, values = map(np.array, zip(*(contest(kind, dtype) for kind in kinds), strict=True))
    values = values.reshape(-1, CLUSTERS, ROUNDS, BLOCKS, THREADS)
    ends = np.zeros((2, len(kinds), CLUSTERS, ROUNDS // BLOCKS, BLOCKS), dtype)
    return kinds, starts, values, np.zeros_like(values), ends


@pytest.mark.gpu
def test_no_update_of_any_kind_or_type_is_lost():
    skip_without_clusters()
    failures = []
    for dtype in *INTEGERS, *FLOATS:
        kinds, starts, values, olds, ends = arguments = arguments_for(dtype)
        hammer[CLUSTERS * BLOCKS](*arguments)
        for k, kind in enumerate(kinds):
            given, found = (each[k].reshape(CLUSTERS, ROUNDS, EVERYONE) for each in (values, olds))
            if not is_serial(kind, starts[k], given, found, ends[:, k].reshape(2, CLUSTERS, ROUNDS)):
                failures.append(f"{name_of(kind)} of {name_of(dtype)}")
    assert not failures, ", ".join(failures)


@pytest.mark.parametrize("dtype", [rt.i32, rt.i64, rt.f32], ids=name_of)
def test_only_what_shared_memory_has_is_left_to_the_assembler(dtype):
    @rt.kernel(block=32, cluster=2, arch="sm_90")
    def update(out: MutArray):
        cells = cluster.shared((), out.dtype, fill=0)
        atomic.add(cells, cluster.rank(), 1)
        atomic.max(cells, 0, 5)
        cluster.sync()
        out[thread.index_1d()] = cells[0]

    ptx = update[2].compile(np.zeros(64, dtype)).ptx
    used = set(re.findall(r"(?:atom|red)\.relaxed\.\w+\.shared(?:::cluster)?\.(\w+)", ptx))
    assert used == ({"add", "max"} if dtype is rt.i32 else {"cas"})
