"""Clusters. Each safe kernel and each racy twin is confirmed by the sanitizer."""

import pytest

import rutile as rt
from rutile import Const, atomic, block, cluster, grid, i32, thread
from tests.prove.verdicts import assert_diverges, assert_safe, assert_twins, assert_unsafe, launch_of, zeros
from tests.support import name_of

SHAPE = {"grid": 8, "cluster": 4}


def sync_unless(skipped):
    if skipped:
        block.sync()
    else:
        cluster.sync()


def pull(a, bug: Const[bool]):
    t, me, cells = thread.idx.x, cluster.rank(), cluster.shared(8, i32)
    cells[me, t] = t
    sync_unless(bug)
    a[thread.index_1d()] = cells[(me + 1) % 4, t]


def push(a, bug: Const[bool]):
    me = cluster.rank()
    cluster.shared(8, i32)[me // 2 if bug else me ^ 1, thread.idx.x] = 1


def two_buffers(a, bug: Const[bool]):
    t, me, cells = thread.idx.x, cluster.rank(), cluster.shared((2, 8), i32)
    for turn in range(len(a) // 100):
        slot = 0 if bug else turn % 2
        cells[(me + 1) % 4, slot, t] = turn
        cluster.sync()
        a[thread.index_1d()] += cells[me, slot, t]


def through_global_memory(a, bug: Const[bool]):
    i = thread.index_1d()
    a[i] = i
    cluster.sync()
    a[512 + i] = a[i ^ (32 if bug else 16)]


def one_writer_in_each_cluster(a, bug: Const[bool]):
    if cluster.rank() == thread.idx.x == 0:
        a[0 if bug else cluster.idx.x] = 1


def scope_in_the_cluster(a, bug: Const[bool]):
    atomic.add(cluster.shared(1, i32, fill=0), (0, 0), 1, scope="block" if bug else "cluster")


def scope_between_clusters(a, bug: Const[bool]):
    atomic.add(a, 0 if bug else cluster.idx.x, 1, scope="cluster")


def tickets_of_a_cluster(a, bug: Const[bool]):
    ticket = atomic.add(cluster.shared((), i32, fill=0), cluster.rank() if bug else 0, 1)
    a.reshape(2, -1)[cluster.idx.x, ticket] = 1


def tickets_are_not_the_grids(a, bug: Const[bool]):
    ticket = atomic.add(cluster.shared((), i32, fill=0), 0, 1)
    a.reshape(2, -1)[0 if bug else cluster.idx.x, ticket] = 1


def a_neighbours_offset(a, bug: Const[bool]):
    me, offsets = cluster.rank(), cluster.shared((), int)
    if thread.idx.x == 0:
        offsets[me] = 8 * (me if bug else block.idx.x)
    cluster.sync()
    a[offsets[(me + 1) % 4] + thread.idx.x] = 1


def every_neighbours_offset(a, bug: Const[bool]):
    t, offsets = thread.idx.x, cluster.shared((), int)
    if t == 0:
        offsets[cluster.rank()] = block.idx.x // (1 + bug)
    cluster.sync()
    if t < 4 and cluster.rank() == 0:
        a[offsets[t]] = 1


def an_offset_of_the_cluster(a, bug: Const[bool]):
    offsets = cluster.shared((), int)
    if cluster.rank() == thread.idx.x == 0:
        offsets[0] = 0 if bug else 32 * cluster.idx.x
    cluster.sync()
    a[offsets[0] + 8 * cluster.rank() + thread.idx.x] = 1


def persistent(a, bug: Const[bool]):
    rows, width = a.reshape(-1, len(a) // 32), len(a) // 32
    for row in range(cluster.idx.x, len(rows), 1 if bug else grid.dim.x // cluster.dim.x):
        for column in range(8 * cluster.rank() + thread.idx.x, width, 32):
            rows[row, column] = 1
        if not bug:
            cluster.sync()


@pytest.mark.parametrize(
    "function",
    [
        *(pull, push, two_buffers, through_global_memory, one_writer_in_each_cluster, scope_in_the_cluster),
        *(scope_between_clusters, tickets_of_a_cluster, tickets_are_not_the_grids, a_neighbours_offset),
        *(every_neighbours_offset, an_offset_of_the_cluster, persistent),
    ],
    ids=name_of,
)
def test_twins(function):
    assert_twins(function, zeros(), **SHAPE)


@pytest.mark.parametrize(
    ("function", "help"),
    [
        (pull, "put a `cluster.sync()` between them"),
        (two_buffers, "put a `cluster.sync()` at the end of its body"),
        (through_global_memory, "no barrier orders anything between clusters"),
        (scope_in_the_cluster, "atomic only within its block"),
        (scope_between_clusters, "atomic only within its cluster"),
    ],
    ids=name_of,
)
def test_the_help_names_the_barrier_or_scope_that_would_do(function, help):
    with pytest.raises(rt.RaceError, match=r"thread \d of block \d") as caught:
        launch_of(function, **SHAPE).check(zeros(), True)
    assert help in str(caught.value)


def test_a_proof_for_one_cluster_does_not_cover_two():
    kernel = rt.kernel(one_writer_in_each_cluster, block=8, cluster=4)
    kernel[4].check(zeros(), True)
    with pytest.raises(rt.RaceError):
        kernel[8].check(zeros(), True)


def test_a_cluster_must_agree_on_its_barriers():
    def under(condition):
        def kernel(a):
            flags = cluster.shared((), i32, fill=cluster.rank())
            if condition(a, flags):
                cluster.sync()

        return kernel

    for agreed in lambda a, flags: cluster.idx.x, lambda a, flags: block.idx.x < 4, lambda a, flags: flags[1]:
        assert_safe(under(agreed), zeros(), **SHAPE)
    for parted in (
        lambda a, flags: block.idx.x < 3,
        lambda a, flags: flags[cluster.rank()],
        lambda a, flags: thread.idx.x,
    ):
        assert "threads of a cluster" in str(assert_diverges(under(parted), zeros(), **SHAPE))


def test_a_cluster_agrees_on_a_sum_of_the_same_elements():
    def converge(a, own: Const[bool]):
        t, parts = thread.idx.x, cluster.shared((), i32, fill=cluster.rank())
        if block.sum(parts[cluster.rank() if own else t] if t < 4 else i32(0)):
            cluster.sync()

    assert_safe(converge, zeros(), False, **SHAPE)
    assert_diverges(converge, zeros(), True, **SHAPE)


def test_clusters_do_not_agree_on_a_sum_of_their_own_elements():
    def offset(a):
        total = block.sum(cluster.shared((), int, fill=4 * (cluster.idx.x == 0))[0])
        a[total + thread.index_1d()] = 1

    assert_unsafe(offset, zeros(), **SHAPE)


def test_the_blocks_of_a_cluster_must_take_the_same_turns():
    def strided(a):
        for _ in range(block.idx.x, 10, grid.dim.x):
            cluster.sync()

    assert "`cluster.idx`" in str(assert_diverges(strided, zeros(), **SHAPE))


@pytest.mark.parametrize(("scope", "reader"), [("cluster", 3), ("cluster", 4), ("block", 3), ("device", 4)])
def test_the_sanitizer_takes_order_from_atomics_whose_scope_has_both_threads(scope, reader):
    def hand_over(a):
        with rt.unsafe("the flag orders the data"):
            if block.idx.x == 0:
                a[1] = 5
                atomic.store(a, 0, 1, order="release", scope=scope)
            elif block.idx.x == reader and atomic.load(a, 0, order="acquire", scope=scope):
                a[2] = a[1]

    launch, a = launch_of(hand_over, block=1, **SHAPE), zeros()
    with rt.device("sanitizer"):
        if (scope, reader) in [("cluster", 3), ("device", 4)]:
            launch(a)
            assert a[2] == 5
        else:
            with pytest.raises(rt.RaceError, match="need `scope="):
                launch(a)


def test_a_barrier_that_may_diverge_orders_nothing_between_clusters():
    def uneven(a):
        with rt.unsafe("a whole cluster agrees"):
            if a[1000 + cluster.rank()] == cluster.idx.x:
                cluster.sync()
        if cluster.rank() == thread.idx.x == 0:
            a[0] = 1

    assert_unsafe(uneven, zeros(), **SHAPE)
