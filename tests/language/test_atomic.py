import math
import operator
import re

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, atomic, block, f32, i32, thread
from tests.support import FLOATS, INTEGERS, name_of, refusal, run_once


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=name_of)
@pytest.mark.parametrize("arch", [None, "sm_80"])
def test_each_thread_gets_its_own_ticket(dtype, space, arch):
    @rt.kernel(block=100 if space == "global" else 500, arch=arch)
    def take(counters, tickets):
        i = thread.index_1d()
        cells = counters if space == "global" else block.shared(5, counters.dtype, fill=0)
        tickets[i] = atomic.add(cells, i % 5, 1)
        if space == "shared":
            block.sync()
            if i < 5:
                counters[i] = cells[i]

    whole, tickets = rt.zeros(7, dtype), np.zeros(500, dtype)
    take.over(500)(whole[1:6], tickets)
    assert whole.numpy().tolist() == [0, *[100] * 5, 0]
    np.testing.assert_array_equal(np.sort(tickets.astype(int).reshape(100, 5).T), [np.arange(100)] * 5)


@pytest.mark.parametrize("dtype", [i32, rt.u8, rt.f16, f32, rt.f64], ids=name_of)
def test_histogram_under_contention(dtype):
    @rt.kernel
    def count(x, bins):
        i = thread.index_1d()
        if i < len(x):
            atomic.add(bins.T, (x[i] % 8, x[i] // 8), 1)

    x, bins = np.random.default_rng(0).integers(0, 64, 100_000), np.zeros((8, 8), dtype)
    count.over(len(x))(x, bins)
    np.testing.assert_array_equal(bins.ravel(), np.bincount(x).astype(dtype))


def test_negative_literals_and_local_arrays():
    def last(x):
        own = thread.local(2, f32)
        atomic.add(own, 1, 2.5)
        atomic.add(x, -1, -atomic.add(own, -1, 1))

    x = f32([0, 10])
    run_once(last, x)
    assert x.tolist() == [0, 7.5]


def swapped(old, value):
    return value if old.tobytes() == type(old)(1).tobytes() else old


MEANINGS = {
    atomic.add: operator.add,
    atomic.sub: operator.sub,
    atomic.min: min,
    atomic.max: max,
    atomic.exchange: lambda old, value: value,
    lambda x, i, value: atomic.compare_exchange(x, i, 1, value): swapped,
    lambda x, i, value: (atomic.load(x, i), atomic.store(x, i, value))[0]: lambda old, value: value,
}
BITWISE = {atomic.and_: operator.and_, atomic.or_: operator.or_, atomic.xor: operator.xor}


def assert_same_numbers(actual, expected):
    """Tells -0.0 from 0.0, but no NaN from another."""
    assert repr(actual.tolist()) == repr(expected.tolist())


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=name_of)
def test_every_update_in_every_space(dtype):
    meanings = MEANINGS | BITWISE if dtype in INTEGERS else MEANINGS
    updates = tuple(meanings)

    @rt.kernel(block=49)
    def apply(cells, values, olds):
        t = thread.idx.x
        tile, own = block.shared(49, cells.dtype), thread.local(1, cells.dtype)
        for k in rt.unroll(range(len(updates))):
            tile[t] = own[0] = cells[k, 0, t]
            olds[k, 0, t] = updates[k](cells[k, 0], t, values[t])
            olds[k, 1, t] = updates[k](tile, t, values[t])
            olds[k, 2, t] = updates[k](own, 0, values[t])
            cells[k, 1, t], cells[k, 2, t] = tile[t], own[0]

    if dtype in INTEGERS:
        samples = np.array([0, 1, 2, 77, np.iinfo(dtype).max - 5, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
    else:
        samples = np.array([0.0, -0.0, 1, -2.5, 3, np.inf, np.nan], dtype)
    first, values = samples.repeat(7), np.tile(samples, 7)
    cells = np.tile(first, (len(updates), 3, 1))
    olds = np.zeros_like(cells)
    apply[1](cells, values, olds)
    assert_same_numbers(olds, np.tile(first, (len(updates), 3, 1)))
    with np.errstate(all="ignore"):
        expected = np.array([[list(map(meaning, first, values))] * 3 for meaning in meanings.values()], dtype)
    assert_same_numbers(cells, expected)


@pytest.mark.parametrize("dtype", [rt.i8, rt.u16, i32, rt.u64, rt.bf16, f32, rt.f64], ids=name_of)
def test_updates_with_unused_results_under_contention(dtype):
    @rt.kernel
    def extremes(x, cells):
        i = thread.index_1d()
        atomic.min(cells[0], i % 3, x[i])
        atomic.max(cells[1], i % 3, x[i], order="acq_rel")
        if isinstance(x[i], np.integer):
            atomic.xor(cells[2], i % 3, x[i])

    x, cells = np.random.default_rng(0).integers(-100, 100, 768 * 20).astype(dtype), np.zeros((3, 3), dtype)
    extremes.over(len(x))(x, cells)
    columns = x.reshape(-1, 3)
    parity = np.bitwise_xor.reduce(columns) if dtype in INTEGERS else [0] * 3
    np.testing.assert_array_equal(cells, np.array([columns.min(0), columns.max(0), parity], dtype))


@pytest.mark.parametrize("dtype", [rt.u8, rt.f16, i32, rt.f64], ids=name_of)
def test_a_compare_exchange_loop_loses_no_update(dtype):
    @rt.kernel(block=50)
    def count(cells):
        k = thread.idx.x % 5
        seen = atomic.load(cells, k)
        while (found := atomic.compare_exchange(cells, k, seen, seen + 1)) != seen:
            seen = found

    cells = np.zeros(5, dtype)
    count[20](cells)
    assert cells.tolist() == [200] * 5


def test_compare_exchange_compares_bits():
    def swap(x):
        atomic.compare_exchange(x, 0, math.nan, 1)
        atomic.compare_exchange(x, 1, 0.0, 1)

    x = f32([np.nan, -0.0])
    run_once(swap, x)
    assert_same_numbers(x, f32([1, -0.0]))


@pytest.mark.parametrize("space", ["global", "shared"])
def test_a_thread_can_spin_on_another(space):
    @rt.kernel(block=64)
    def countdown(turns: MutArray[i32], total: MutArray[rt.i64]):
        turn = turns if space == "global" else block.shared(1, i32, fill=0)
        mine = 63 - thread.idx.x
        while atomic.load(turn, 0, order="acquire") != mine:
            pass
        with rt.unsafe("only the thread whose turn it is touches the total"):
            total[0] = (total[0] * 3 + mine) % 1009
        atomic.fence()
        atomic.store(turn, 0, mine + 1)

    total = np.zeros(1, rt.i64)
    countdown[1](np.zeros(1, i32), total)
    assert total[0] == sum(mine * 3 ** (63 - mine) for mine in range(64)) % 1009


def test_a_read_only_array_can_be_loaded_but_not_stored():
    def peek(x: rt.Array[i32], out: MutArray[i32]):
        out[0] = atomic.load(x, -1)

    def poke(x: rt.Array[i32]):
        atomic.store(x, 0, 1)

    out = i32([0])
    run_once(peek, i32([3, 4]), out)
    assert out[0] == 4
    assert "read-only" in str(refusal(poke, out, error=rt.OwnershipError))
    assert "out of bounds" in str(refusal(peek, i32([]), out, error=IndexError))


def instructions(function, dtype):
    """The atomics and fences in the PTX, without what reports a fault."""

    def kernel(x, out):
        if len(x) and len(out):
            function(x, out)

    ptx = rt.kernel(kernel, block=1, arch="sm_90")[1].compile(np.zeros(1, dtype), np.zeros(1, dtype)).ptx
    return re.findall(r"^\s*((?:atom|red|fence|ld|st)\.(?:relaxed|acq|release|sc)[\w.]*)", ptx, re.MULTILINE)


@pytest.mark.parametrize(
    ("order", "scope", "expected"),
    [
        ("relaxed", "device", ["atom.relaxed.gpu.global.add.u32", "red.relaxed.gpu.global.max.s32"]),
        ("acquire", "block", ["atom.acquire.cta.global.add.u32", "atom.acquire.cta.global.max.s32"]),
        ("release", "system", ["atom.release.sys.global.add.u32", "red.release.sys.global.max.s32"]),
        ("acq_rel", "cluster", ["atom.acq_rel.cluster.global.add.u32", "atom.acq_rel.cluster.global.max.s32"]),
        (
            "seq_cst",
            "device",
            ["fence.sc.gpu", "atom.acq_rel.gpu.global.add.u32", "fence.sc.gpu", "atom.acq_rel.gpu.global.max.s32"],
        ),
    ],
)
def test_order_and_scope_reach_the_ptx(order, scope, expected):
    def update(x, out):
        atomic.max(out, 0, atomic.add(x, 0, 2, order=order, scope=scope), order=order, scope=scope)
        atomic.compare_exchange(thread.local(1, i32), 0, 0, 1, order=order, scope=scope)

    assert instructions(update, i32) == expected
    x, out = i32([5]), i32([0])
    run_once(update, x, out)
    assert (x[0], out[0]) == (7, 5)


@pytest.mark.parametrize(
    ("function", "dtype", "expected"),
    [
        (lambda x, _: atomic.load(x, 0, order="acquire", scope="system"), rt.i8, "ld.acquire.sys.global.u8"),
        (lambda x, _: atomic.load(x, 0, order="seq_cst"), f32, "fence.sc.gpu ld.acquire.gpu.global.u32"),
        (lambda x, _: atomic.store(x, 0, 1, scope="block"), rt.f16, "st.relaxed.cta.global.u16"),
        (lambda x, _: atomic.store(x, 0, 1, order="seq_cst"), rt.f64, "fence.sc.gpu st.release.gpu.global.u64"),
        (lambda x, _: atomic.exchange(x, 0, 1), f32, "atom.relaxed.gpu.global.exch.b32"),
        (lambda x, _: atomic.compare_exchange(x, 0, 1, 2, order="release"), rt.i64, "atom.release.gpu.global.cas.b64"),
        (lambda x, _: atomic.sub(x, 0, 1), rt.bf16, "red.relaxed.gpu.global.add.noftz.bf16"),
        (lambda x, _: atomic.or_(block.shared(1, x.dtype), 0, 1), rt.u64, "red.relaxed.gpu.shared.or.b64"),
        (
            lambda x, _: atomic.min(x, 0, 1, order="acquire", scope="system"),
            f32,
            "ld.relaxed.sys.global.u32 atom.acquire.sys.global.cas.b32",
        ),
        (lambda x, _: atomic.fence(), i32, "fence.sc.gpu"),
        (lambda x, _: atomic.fence(order="release", scope="block"), i32, "fence.acq_rel.cta"),
    ],
)
def test_instructions(function, dtype, expected):
    assert instructions(function, dtype) == expected.split()


def test_before_hopper_a_cluster_is_a_block():
    launch = rt.kernel(arch="sm_80")(lambda x: (atomic.add(x, 0, 1, scope="cluster"), None)[1])[1]
    assert "red.relaxed.cta.global.add.u32" in launch.compile(i32([0])).ptx


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: atomic.add(x[0, 0], 0, 1), "needs an array"),
        (lambda x: atomic.add(x, 0, 1), "needs 2 indices"),
        (lambda x: atomic.add(x[0], 0, 1, order="aquire"), "did you mean `acquire`"),
        (lambda x: atomic.add(x[0], 1), "wrong arguments for `add`"),
        (lambda x: atomic.load(x[0], 0, order="release"), 'cannot have the order "release"'),
        (lambda x: atomic.store(x[0], 0, 1, order="acq_rel"), 'one of "relaxed", "release", "seq_cst"'),
        (lambda x: atomic.fence(order="relaxed"), 'cannot have the order "relaxed"'),
        (lambda x: atomic.xor(thread.local(1, f32), 0, 1), "`atomic.xor` needs integers, but"),
        (lambda x: atomic.exchange(thread.local(1, bool), 0, 1), "needs integers or floats"),
    ],
)
def test_refused(function, words):
    assert words in str(refusal(function, np.zeros((2, 2), i32)))
