"""Each kernel runs on the current device and in the sanitizer."""

import math

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, atomic, block, cluster, f16, f32, f64, grid, i8, i32, i64, thread, u16
from rutile.devices import selection
from rutile.runtime import contract
from tests.support import marked_line, name_of, skip_without_clusters


@pytest.fixture(params=["compiled", "sanitizer"])
def _on_each_device(request):
    skip_without_clusters()
    with rt.device("sanitizer" if request.param == "sanitizer" else None):
        yield


on_each_device = pytest.mark.usefixtures("_on_each_device")


@on_each_device
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 1), (2, 2, 2), (1, 3, 2)], ids=str)
def test_coordinates_and_whose_memory_a_rank_names(shape):
    @rt.kernel(block=2, cluster=shape)
    def report(out: MutArray[i64]):
        x, y, z = block.idx.x, block.idx.y, block.idx.z
        names = cluster.shared((), i64)
        if thread.idx.x == 0:
            names[cluster.rank()] = 100 * z + 10 * y + x
        cluster.sync()
        if thread.idx.x == 1:
            place = cluster.idx.x, cluster.idx.y, cluster.idx.z, cluster.rank()
            last = names[cluster.size() - 1]
            out[z, y, x] = *place, cluster.dim.x, cluster.dim.y, cluster.dim.z, names[0], last

    out = np.zeros((4, 6, 6, 9), i64)
    report[6, 6, 4](out)
    for z, y, x in np.ndindex(out.shape[:3]):
        index, within = np.divmod((x, y, z), shape)
        corners = [np.dot(corner, (1, 10, 100)) for corner in (index * shape, (index + 1) * shape - 1)]
        rank = np.ravel_multi_index(within[::-1], shape[::-1])
        assert out[z, y, x].tolist() == [*index, rank, *shape, *corners]


@rt.kernel(block=40, cluster=4)
def rotate(x: MutArray, turns: int):
    t, me, held = thread.idx.x, cluster.rank(), cluster.shared(40, x.dtype)
    for _ in range(turns):
        held[(me + 1) % cluster.size(), 39 - t] = x[block.idx.x, t]
        cluster.sync()
        x[block.idx.x, t] = held[me, t]
        cluster.sync()


def rotated(x, size, turns):
    return np.roll(x.reshape(-1, size, 40), turns, 1).reshape(x.shape)[:, :: (-1) ** turns]


@on_each_device
@pytest.mark.parametrize(("size", "turns", "dtype"), [(1, 1, i32), (4, 0, i8), (4, 3, i8), (8, 6, f64)], ids=name_of)
def test_stores_reach_the_next_block(size, turns, dtype):
    x = np.random.default_rng(0).integers(-99, 99, (16, 40)).astype(dtype)
    expected = rotated(x, size, turns).copy()
    rotate.options(cluster=size)[16](x, turns)
    np.testing.assert_array_equal(x, expected)


def test_more_clusters_than_run_at_once():
    skip_without_clusters()
    x = np.arange(40, dtype=i32)[None]
    resident = rotate[4].resident_blocks(x, 1)
    assert resident >= 4
    assert resident % 4 == 0
    x = np.arange(3 * resident * 40, dtype=i32).reshape(-1, 40)
    expected = rotated(x, 4, 5).copy()
    rotate[len(x)](x, 5)
    np.testing.assert_array_equal(x, expected)


@on_each_device
def test_sync_orders_global_memory():
    @rt.kernel(block=32, cluster=2)
    def swap(x: MutArray[i64]):
        i = thread.index_1d()
        theirs = x[i ^ 32]
        cluster.sync()
        x[i] = theirs

    swap.over(128)(x := np.arange(128))
    assert x.tolist() == [i ^ 32 for i in range(128)]


@on_each_device
def test_a_rank_that_happens_to_be_the_own_names_the_same_memory():
    @rt.kernel(block=32, cluster=2)
    def alias(step: int, out: MutArray[i64]):
        t, me, cells = thread.idx.x, cluster.rank(), cluster.shared(32, i64)
        cells[me, t] = 1
        cells[(me + step) % 2, t] = 2
        first = cells[me, t]
        cells[me, t] = 3
        out[thread.index_1d()] = 10 * first + cells[(me + step) % 2, t]

    alias[2](2, out := np.zeros(64, i64))
    assert (out == 23).all()


@on_each_device
@pytest.mark.parametrize(
    "dtype", [u16, i32, f64, *(pytest.param(each, marks=pytest.mark.gpu) for each in (i64, f16, f32))], ids=name_of
)
def test_a_histogram_that_is_spread_over_the_cluster(dtype):
    @rt.kernel(block=64, cluster=4)
    def histogram(x: Array[i32], width: int, counts: MutArray, largest: MutArray):
        bins, most = cluster.shared(width, counts.dtype, fill=0), cluster.shared((), counts.dtype, fill=0)
        for i in grid.stride(len(x)):
            atomic.add(bins, divmod(int(x[i]), width), 1, scope="cluster")
            atomic.max(most, 3, x[i])
        cluster.sync()
        for k in range(thread.idx.x, width, block.dim.x):
            counts[cluster.idx.x, cluster.rank(), k] = bins[cluster.rank(), k]
        if cluster.rank() == thread.idx.x == 0:
            largest[cluster.idx.x] = most[3]

    x, counts, largest = np.random.default_rng(0).integers(0, 300, 700, i32), np.zeros((2, 4, 75), dtype), np.zeros(2)
    histogram[8](x, 75, counts, largest)
    assert counts.sum(0).ravel().tolist() == np.bincount(x, minlength=300).tolist()
    assert largest.max() == x.max()


@on_each_device
def test_views_and_wide_accesses_keep_to_each_blocks_part():
    @rt.kernel(block=8, cluster=2)
    def gather(width: Const[int], out: MutArray[f32]):
        t, me, rows = thread.idx.x, cluster.rank(), cluster.shared((8, width), f32)
        for k in rt.unroll(range(width)):
            rows[1 - me, t, k] = ((1 - me) * 8 + t) * width + k
        cluster.sync()
        flat = rows.reshape(-1)
        for k in rt.unroll(range(2 * width)):
            out[block.idx.x, t * 2 * width + k] = flat[t * 2 * width + k]

    for width in 3, 4:
        gather[2](width, out := np.zeros((2, 16 * width), f32))
        assert (out == np.arange(16 * width)).all()


@on_each_device
def test_a_block_can_spin_on_another_of_its_cluster():
    @rt.kernel(block=1, cluster=4)
    def relay(out: MutArray[i32]):
        me, batons = cluster.rank(), cluster.shared((), i32, fill=0)
        count = 0
        while me < 3 and not (count := atomic.load(batons, me)):
            pass
        atomic.store(batons, (me - 1) % 4, count + 1)
        out[block.idx.x] = count

    relay[8](out := np.zeros(8, i32))
    assert out.tolist() == [3, 2, 1, 0] * 2


@on_each_device
def test_all_the_shared_memory_of_each_block():
    @rt.kernel(block=1, cluster=2)
    def ends(n: int, out: MutArray[i32]):
        me = cluster.rank()
        cells = cluster.shared(n, i32)
        cells[me, 0] = cells[me, n - 1] = me + 1
        cluster.sync()
        out[block.idx.x] = 10 * cells[1 - me, 0] + cells[1 - me, n - 1]

    most, out = contract.shared_limit(selection.current_device(), None)[0] // 4 - 4, np.zeros(2, i32)
    ends[2](most, out)
    assert out.tolist() == [22, 11]
    with pytest.raises(rt.LaunchError, match=rf"`cells` has the shape \({most + 1},\)"):
        ends[2](most + 1, out)


@rt.kernel(block=64, cluster=4)
def desert(first: int, last: int, turns: int, out: MutArray[i64]):
    t, me, cells = thread.idx.x, cluster.rank(), cluster.shared((4, 64), i64)
    if first <= me * 64 + t <= last:
        raise ValueError("deserted")  # here
    for turn in range(turns):
        for other in range(4):
            cells[other, me, t] = turn
        cluster.sync()
        out[thread.index_1d()] += cells[me, (me + 1) % 4, t]
        block.sync()
        cluster.sync()


@on_each_device
@pytest.mark.parametrize("failing", [range(1), range(64), range(192, 256), range(70, 200), range(256)], ids=str)
def test_threads_that_raise_leave_their_memory_to_the_others(failing):
    """Were a block to end with its threads, its neighbours' stores would destroy the CUDA context."""
    with pytest.raises(ValueError, match="deserted") as caught:
        desert[8](failing[0], failing[-1], 300, np.zeros(512, i64))
    assert f":{marked_line(desert)}:" in str(caught.value)
    desert[8](-1, -1, 3, out := np.zeros(512, i64))
    assert (out == 3).all()


@on_each_device
def test_a_block_that_ends_first_leaves_its_memory_to_the_others():
    @rt.kernel(block=32, cluster=2)
    def outlive(delay: int, out: MutArray[i64]):
        cells = cluster.shared(32, i64, fill=7)
        if cluster.rank() == 0:
            return
        for turn in range(delay):
            out[cluster.idx.x, thread.idx.x] += cells[0, (thread.idx.x + turn) % 32]

    delay = 5 if rt.device().name == "sanitizer" else 50_000
    outlive[4](delay, out := np.zeros((2, 32), i64))
    assert (out == 7 * delay).all()


@on_each_device
def test_a_rank_out_of_bounds_is_a_fault():
    @rt.kernel(block=32, cluster=2)
    def peek(ranks: Array[i64], out: MutArray[i64]):
        out[thread.index_1d()] = cluster.shared(1, i64, fill=5)[ranks[0], 0]

    out = np.zeros(64, i64)
    for rank in 2, -1, 2**32:
        with pytest.raises(IndexError, match=f"index {rank} is out of bounds for axis 0 with size 2"):
            peek[2](np.array([rank]), out)
    peek[2](np.array([1]), out)
    assert (out == 5).all()


@on_each_device
def test_a_grid_is_whole_clusters():
    @rt.kernel(block=(4, 2), cluster=(2, 3))
    def mark(out: MutArray[i32]):
        row, column = thread.index_2d()
        if row < out.shape[0] and column < out.shape[1]:
            out[row, column] = 1

    for rows in range(1, 30, 4):  # enough for a shortcut that takes any grid
        out = rt.zeros((rows, 9), i32)
        assert mark.over(out.shape).grid == (4, 3 * math.ceil(rows / 6), 1)
        mark.over(out.shape)(out)
        assert out.numpy().all()
    for blocks, words in ((3, 15), "multiple of 2 along x"), ((4, 16), "multiple of 3 along y"):
        with pytest.raises(rt.LaunchError, match=words):
            mark[blocks](out)
    with pytest.raises(rt.LaunchError, match="fewer axes than the cluster"):
        mark.over(16)


def test_tuning_the_cluster_needs_a_grid_that_follows_it():
    skip_without_clusters()

    @rt.kernel(block=1)
    def mark(out: MutArray[i32]):
        if cluster.rank() == 0:
            out[cluster.idx.x] = 1

    tuned, out = rt.autotune(mark, cluster=[1, 4]), np.zeros(8, i32)
    with pytest.raises(rt.LaunchError, match="leaving work undone"):
        tuned[8](out)
    tuned[lambda cluster: 8 * cluster](out)
    assert out.all()


@pytest.mark.parametrize(
    ("value", "words"), [(9, "at most 8"), ((3, 3), "at most 8"), (0, "at least 1"), (2.0, "integer")]
)
def test_bad_shapes(value, words):
    with pytest.raises(rt.LaunchError, match=f"`cluster`.*{words}"):
        rotate.options(cluster=value)


@on_each_device
def test_no_grid_barrier():
    @rt.kernel(block=1, cluster=2)
    def wait():
        grid.sync()  # here

    with pytest.raises(rt.CompileError, match="with clusters cannot call") as caught:
        wait[2]()
    assert caught.value.lines == [marked_line(wait)]


def test_a_saved_kernel_keeps_its_clusters(tmp_path):
    skip_without_clusters()
    x = np.arange(320, dtype=i32).reshape(8, 40)
    rotate.options(arch="sm_90")[8].compile(x, 1).save(tmp_path / "rotate.rutile")
    loaded, expected = rt.load_kernel(tmp_path / "rotate.rutile"), rotated(x, 4, 3).copy()
    loaded.options(cluster=4)[8](x, 3)
    np.testing.assert_array_equal(x, expected)
    with pytest.raises(rt.LaunchError, match="no whole number of clusters"):
        loaded[6](x, 1)
    with pytest.raises(rt.LaunchError, match=r"saved with `cluster=\(4, 1, 1\)`"):
        loaded.options(cluster=2)
