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


def test_a_thread_can_spin_on_another():
    @rt.kernel(block=64)
    def countdown(turn: MutArray[i32], order: MutArray[i32]):
        mine = 63 - thread.idx.x
        while atomic.add(turn, 0, 0, order="acquire") != mine:
            pass
        order[mine] = thread.idx.x
        atomic.add(turn, 0, 1, order="release")

    order = np.zeros(64, i32)
    countdown[1](np.zeros(1, i32), order)
    assert order.tolist() == list(range(63, -1, -1))


@pytest.mark.parametrize(
    ("order", "scope", "ptx"),
    [
        ("relaxed", "device", "atom.relaxed.gpu.global.add.u32"),
        ("acquire", "block", "atom.acquire.cta.global.add.u32"),
        ("release", "system", "atom.release.sys.global.add.u32"),
        ("acq_rel", "cluster", "atom.acq_rel.cluster.global.add.u32"),
        ("seq_cst", "device", "fence.sc.gpu; atom.acq_rel.gpu.global.add.u32"),
    ],
)
def test_order_and_scope_reach_the_ptx(order, scope, ptx):
    def add(x, old):
        old[0] = atomic.add(x, 0, 2, order=order, scope=scope)

    x, old = i32([5]), i32([0])
    launch = rt.kernel(block=1, arch="sm_90" if scope == "cluster" else None)(add)[1]
    assert ptx in launch.compile(x, old).ptx
    if scope != "cluster" or rt.device().name == "cpu":
        launch(x, old)
        assert (x[0], old[0]) == (7, 5)


def test_cluster_scope_needs_hopper():
    launch = rt.kernel(arch="sm_80")(lambda x: (atomic.add(x, 0, 1, scope="cluster"), None)[1])[1]
    with pytest.raises(rt.CompileError, match="needs sm_90"):
        launch.compile(i32([0]))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: atomic.add(x[0, 0], 0, 1), "needs an array"),
        (lambda x: atomic.add(x, 0, 1), "needs 2 indices"),
        (lambda x: atomic.add(x[0], 0, 1, order="aquire"), "did you mean `acquire`"),
        (lambda x: atomic.add(x[0], 1), "wrong arguments for `add`"),
    ],
)
def test_refused(function, words):
    assert words in str(refusal(function, np.zeros((2, 2), i32)))
