import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, cluster, f32, grid, i32, thread, tma
from rutile import tensor_core as tc
from rutile.compiler import tailoring
from rutile.ir.copying import copy_kernel
from rutile.language.tensor import launch_control
from rutile.optimize import claims, devices
from tests.support import marked_line, name_of


@rt.kernel(block=32, cluster=(1, 2))
def note_indices(out: MutArray[i32]):
    for x, y, z in cluster.claimed():
        if thread.idx.x == 0:
            out[x, y, z] = 1000 + 100 * block.idx.x + 10 * cluster.idx.y + cluster.rank()


@pytest.mark.parametrize("device", ["cpu", "sanitizer"])
def test_each_block_has_its_turn(device):
    out = np.zeros((3, 4, 2), i32)
    with rt.device(device):
        note_indices[out.shape](out)
    x, y, _ = np.indices(out.shape)
    np.testing.assert_array_equal(out, 1000 + 100 * x + 10 * (y // 2) + y % 2)


@pytest.mark.parametrize(("arch", "cancels"), [("sm_90", False), ("sm_120", True)])
def test_only_gpus_from_sm_100_on_cancel(arch, cancels, assembler):
    compiled = note_indices.options(arch=arch)[3, 4, 2].compile(np.zeros((3, 4, 2), i32))
    assert (compiled.arch, "clusterlaunchcontrol.try_cancel" in compiled.ptx) == (arch, cancels)
    assert compiled.cubin


def _next_of_eight(on_gpu, elsewhere, is_hidden):
    cluster.sync()
    return block.idx.x + grid.dim.x < 8, block.idx.x + grid.dim.x, 0, 0


def _with_the_loop(kernel, is_gpu):
    return devices.for_device(kernel if is_gpu else claims.repeat_turns(copy_kernel(kernel)), is_gpu=is_gpu)


def test_the_loop_of_a_gpu_does_the_work_of_cancelled_blocks(monkeypatch):
    """The CPU runs it for a grid of 2 blocks, which claim 6 more."""
    monkeypatch.setattr(launch_control, "fork", _next_of_eight)
    monkeypatch.setattr(tailoring, "for_device", _with_the_loop)

    @rt.kernel(block=32)
    def sums(x: Array[f32], out: MutArray[f32]):
        pipe, total = tma.pipeline(2, tc.Layout((8, 4), f32)), f32(0)
        for i, _, _ in cluster.claimed():
            if i == 3:
                continue
            for j in range(3):
                with pipe.produce() as (tile,):
                    tc.copy(tile, x, (i, j))
                with pipe.consume() as (tile,):
                    total += tile[divmod(thread.idx.x, 4)]
            out[thread.index_1d()] = total
            if i == 4:
                break

    x, out = np.arange(64 * 12, dtype=f32).reshape(64, 12), np.zeros(8 * 32, f32)
    with rt.device("cpu"):
        sums[2](x, out)
    expected = x.reshape(8, 8, 3, 4).sum(2).reshape(8, 32)
    expected[[3, 6]] = 0  # nothing cancels block 6, so a GPU would start it
    np.testing.assert_array_equal(out, expected.ravel())


def index_before(out):
    own = block.idx.x  # here
    for _ in cluster.claimed():
        out[own * 32 + thread.idx.x] = 1


def write_before(out):
    atomic.add(out, 0, 1)  # here
    for _ in cluster.claimed():
        pass


def write_after(out):
    for x, _, _ in cluster.claimed():
        last = x
    atomic.add(out, 0, last)  # here


def check_after(out):
    for x, _, _ in cluster.claimed():
        last = x
    assert last < 9  # here


def kept_across_turns(out):
    counts = block.shared(32, i32, fill=0)
    for x, _, _ in cluster.claimed():
        counts[thread.idx.x] += 1  # here
        out[32 * x + thread.idx.x] = counts[thread.idx.x]


def in_a_loop(out):
    for _ in range(len(out)):
        for _ in cluster.claimed():  # here
            pass


def pipeline_inside(out):
    for _ in cluster.claimed():
        tma.pipeline(2, tc.Layout((8, 4), f32))  # here


def index_in_ptx(out):
    for _ in cluster.claimed():
        with rt.unsafe("it reads a register"):
            out[thread.index_1d()] = rt.ptx("mov.u32 %0, %%ctaid.x;", returns=i32, fallback=lambda: i32(0))  # here


def grid_barrier(out):
    for _ in cluster.claimed():
        grid.sync()  # here


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (index_before, "has no index"),
        (write_before, "or write an argument"),
        (write_after, "or write an argument"),
        (check_after, "may fail"),
        (kept_across_turns, "would start from other values"),
        (in_a_loop, "only once"),
        (pipeline_inside, "before the loop"),
        (index_in_ptx, "cannot read `%ctaid`"),
        (grid_barrier, "wait for the grid"),
    ],
    ids=name_of,
)
def test_what_cancelling_would_change_is_refused(function, message):
    with rt.device("cpu"), pytest.raises(rt.CompileError, match=message) as caught:
        rt.kernel(block=32)(function)[2](np.zeros(64, i32))
    assert f":{marked_line(function)}:" in str(caught.value)


def test_an_extern_that_writes_is_refused_outside_the_loop(assembler):
    pytest.importorskip("cuda.bindings", reason="needs the cu13 or cu12 extra")
    source = "__device__ int calls; __device__ int count() { return atomicAdd(&calls, 1); }"
    count = rt.extern("count", source, ((), i32))

    def kernel(out):
        ticket = count()
        for _ in cluster.claimed():
            out[thread.index_1d()] = ticket

    with pytest.raises(rt.CompileError, match="may write memory or print"):
        rt.kernel(kernel, block=32, arch="sm_100")[2].compile(np.zeros(64, i32))


def one_block_leaves(out):
    for _ in cluster.claimed():
        if cluster.rank():
            break


def same_piece(out):
    tile = tc.shared((8, 4), i32)
    for x, _, _ in cluster.claimed():
        tile[divmod(thread.idx.x, 4)] = x
        tma.store(out, tile, (x // 2, 0))


def leaves_a_slot_full(out):
    pipe = tma.pipeline(2, tc.Layout((8, 4), i32))
    for x, _, _ in cluster.claimed():
        with pipe.produce() as (tile,):
            tc.copy(tile, out, (x, 0))


@pytest.mark.parametrize(
    ("function", "error"),
    [(one_block_leaves, rt.DivergenceError), (same_piece, rt.RaceError), (leaves_a_slot_full, rt.DivergenceError)],
    ids=name_of,
)
def test_turns_are_proved(function, error):
    with rt.device("cpu"), pytest.raises(error):
        rt.kernel(block=32, cluster=2)(function)[2](np.zeros((16, 4), i32))
