from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, atomic, block, grid, i32, i64, thread


@rt.kernel(block=32)
def visit(counts):
    for i in grid.stride(len(counts)):
        counts[i] += 1


@pytest.mark.parametrize(("blocks", "n"), [(1, 0), (1, 1000), (3, 96), (3, 97), (50, 10)])
def test_stride_covers_each_index_once(blocks, n):
    counts = np.zeros(n, i32)
    visit[blocks](counts)
    assert counts.tolist() == [1] * n


@rt.kernel(block=40)
def rotate(x: MutArray[i64], turns: int):
    """Each turn takes a value from another block, and keeps it in shared memory across a barrier."""
    i, t, held = thread.index_1d(), thread.idx.x, block.shared(40, i64)
    for _ in range(turns):
        held[39 - t] = x[(i - t + 39 - t + 41) % len(x)]
        grid.sync()
        x[i] = held[t]
        grid.sync()


def rotated(blocks, turns):
    x = np.arange(blocks * 40)
    rotate[blocks](x, turns)
    return (x == np.roll(np.arange(blocks * 40), -41 * turns)).all()


@pytest.mark.parametrize(("blocks", "turns"), [(1, 3), (2, 0), (13, 500)])
def test_sync_orders_global_and_shared_memory(blocks, turns):
    assert rotated(blocks, turns)


def test_the_grid_must_fit():
    most = rotate[1].resident_blocks(np.arange(40), 1)
    x = np.arange((most + 1) * 40)
    for launch in (rotate[most + 1], rotate[most + 1].check):
        with pytest.raises(rt.LaunchError, match=f"has {most + 1:,} blocks, but only {most:,} fit"):
            launch(x, 1)
    assert x[0] == 0
    assert rotated(most, 2)


def test_three_axes_and_shared_memory_that_leaves_room_for_fewer_blocks():
    @rt.kernel(block=(4, 3, 2))
    def count(n: int, total, out):
        ones = block.shared(n, i32, fill=1)
        atomic.add(total, 0, ones[n - 1])
        grid.sync()
        out[thread.index_3d()] = total[0]

    total, out = np.zeros(1, i32), np.zeros((8, 9, 8), i32)
    count[2, 3, 4](20_000, total, out)
    assert (out == out.size).all()
    assert count[1].resident_blocks(20_000, total, out) < count[1].resident_blocks(2, total, out)


def test_a_block_can_spin_on_a_later_one():
    @rt.kernel(block=2)
    def relay(turn, order):
        grid.sync()
        if thread.idx.x == 1:
            while atomic.load(turn, 0) != grid.dim.x - 1 - block.idx.x:
                pass
            order[block.idx.x] = atomic.add(turn, 0, 1)

    order = np.zeros(50, i32)
    relay[50](np.zeros(1, i32), order)
    assert order.tolist() == list(range(49, -1, -1))


@rt.kernel(block=64)
def fail(how: int, when: int, first: int, last: int, x: MutArray[i32]):
    i = thread.index_1d()
    for turn in range(4 if how else 2**62):
        if turn == when and first <= i <= last:
            if how == 1:
                raise ValueError("on purpose")
            x[i] = x[i] // (turn - when)
        grid.sync()
        x[i] += block.sum(1)


@pytest.mark.parametrize("threads", [(64, 64), (77, 77), (128, 191), (0, 319)], ids=str)
def test_a_fault_never_hangs_the_grid(threads):
    for how, error in enumerate([ZeroDivisionError, ValueError, ZeroDivisionError]):
        for when in (0, 2):
            with pytest.raises(error):
                fail[5](how, when, *threads, np.zeros(320, i32))
    x = np.zeros(320, i32)
    fail[5](1, 9, *threads, x)
    assert (x == 4 * 64).all()


def test_launches_at_the_same_time_have_barriers_of_their_own():
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(rotated, [3, 4, 5] * 2, [200] * 6))


@pytest.mark.gpu
def test_sync_on_several_streams_and_in_a_graph():
    torch = pytest.importorskip("torch")
    streams = [torch.cuda.Stream() for _ in range(4)]
    arrays = [torch.arange(40 * (20 + at), device="cuda") for at in range(4)]
    torch.cuda.synchronize()
    for _ in range(5):
        for stream, x in zip(streams, arrays, strict=True):
            with torch.cuda.stream(stream):
                rotate[len(x) // 40](x, 2000)
    torch.cuda.synchronize()
    assert all(x.equal(torch.arange(len(x), device="cuda").roll(-41 * 10_000)) for x in arrays)
    x, graph = torch.arange(800, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rotate[20](x, 7)
    for _ in range(3):
        graph.replay()
    assert x.equal(torch.arange(800, device="cuda").roll(-41 * 21))


def test_a_cooperative_launch_takes_scalars_of_every_size():
    @rt.kernel(block=1)
    def echo(a: bool, b: rt.f16, c: rt.u8, d: rt.f64, e: rt.i8, f: rt.bf16, g: i32, out):
        grid.sync()
        out[:] = a, b, c, d, e, f, g

    out = np.zeros(7)
    echo[1](True, 2.5, 3, 4.5, -5, 6.5, 7, out)
    assert out.tolist() == [1, 2.5, 3, 4.5, -5, 6.5, 7]
