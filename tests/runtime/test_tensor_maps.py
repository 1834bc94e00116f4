"""The launch's side of TMA: the contract, staging, and maps that follow their arrays."""

from dataclasses import replace

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, block, f16, grid, i32, thread, tma
from rutile import tensor_core as tc
from rutile.devices import selection
from rutile.devices.cuda.tensor_maps import described
from rutile.runtime import tensor_maps, transfer
from rutile.runtime.arguments import ArrayArgument
from rutile.runtime.arrays import of_numpy
from tests.support import marked_line, skip_without_clusters

TILE = 16, 32


@pytest.fixture(autouse=True)
def _needs_tma(_gpu_marker):
    skip_without_clusters()


def move_tile(x, out, order="C"):
    pipe = tma.pipeline(1, tc.Layout(TILE, x.dtype, order))
    with pipe.produce() as (tile,):
        tma.load(tile, x, (block.idx.x, block.idx.y))  # here
    with pipe.consume() as (tile,):
        tma.store(out, tile, (block.idx.x, block.idx.y))


@rt.kernel(block=32)
def move(x: Array, out: MutArray, order: Const[str] = "C"):
    move_tile(x, out, order)


def numbers(*shape, dtype=f16):
    return (np.arange(np.prod(shape)) % 251 + 1).astype(dtype).reshape(shape)


def on_device(array):
    return rt.to_device(array)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (numbers(16, 16).T, ["axis 1 to be contiguous", "the other `order`"]),
        (numbers(16, 32)[:, ::2], ["axis 1 to be contiguous", "a contiguous copy"]),
        (numbers(16, 19), ["axis 0 must be a multiple of 16 bytes", "axis 1 is padded to 24"]),
        (numbers(16, 16)[::-1], ["must be positive"]),
        (np.broadcast_to(numbers(16), (16, 16)), ["must be positive"]),
        (numbers(16, 16)[:, 1:], ["is 2 past one"]),
    ],
    ids=range(6),
)
def test_an_array_that_tma_cannot_reach_is_refused(x, words):
    launch, out = move[1, 1], np.zeros(TILE, f16)
    for attempt in launch, launch.check, launch.compile:
        with pytest.raises(rt.LaunchError, match="TMA cannot reach `x`") as caught:
            attempt(x, out)
        assert all(part in str(caught.value) for part in [*words, f":{marked_line(move_tile)}:", "tensor_core.copy"])


def test_the_limits_on_extents_and_strides():
    def breach(shape, strides):
        info = replace(of_numpy(numbers(1)), address=0, shape=shape, strides=strides)
        return tensor_maps._breach((1, 0), ArrayArgument("x", info, None))

    assert breach((2, 2**30), (2**40 - 16, 2)) is None
    assert "below 2**40" in breach((2, 16), (2**40, 2))[0]
    assert "at most 2**30" in breach((1, 2**30 + 1), (2, 2))[0]


@pytest.mark.parametrize("place", [np.asarray, on_device])
@pytest.mark.parametrize(
    "cut",
    [
        np.s_[:, :],
        np.s_[:, :35],
        np.s_[::2, 8:27],
        np.s_[:1, :5],
        np.s_[3:2:-1],
        np.s_[:, :1],
        np.s_[:0],
        np.s_[:, 3:3],
    ],
    ids=range(8),
)
def test_any_other_array_is_loaded_and_stored_up_to_its_edges(place, cut):
    x, loaded, stored = numbers(20, 40), place(np.full((32, 64), -1, f16)), place(np.full((20, 40), -1, f16))
    move[2, 2](place(x)[cut], loaded)
    move[2, 2](loaded, stored[cut])
    height, width = x[cut].shape
    np.testing.assert_array_equal(on_host(loaded), np.pad(x[cut], [(0, 32 - height), (0, 64 - width)]))
    expected = np.full_like(x, -1)
    expected[cut] = x[cut]
    np.testing.assert_array_equal(on_host(stored), expected)


def on_host(array):
    return array if isinstance(array, np.ndarray) else array.numpy()


def test_a_transpose_with_gaps_suits_a_tile_of_the_other_order():
    x, out = numbers(20, 40), np.zeros((20, 40), f16)
    move[3, 1](x[:, :35].T, out[:, :35].T, "F")
    np.testing.assert_array_equal(out, x * (np.arange(40) < 35))


@pytest.mark.parametrize(
    ("view", "axes"),
    [
        (numbers(9, 528)[:, :523], (1, 0)),
        (numbers(9, 528)[:, :523].T, (0, 1)),
        (numbers(9, 528)[:, :1], (1, 0)),
        (numbers(4, 6, 16)[::2, :5, :3].transpose(1, 2, 0), (1, 0, 2)),
    ],
    ids=range(4),
)
def test_a_staged_array_still_suits_tma(view, axes):
    staged = transfer.stage(selection.open_device("cpu").default_queue, of_numpy(view), is_mapped=True)
    assert transfer.staged_place(of_numpy(view), is_mapped=True) == (0, staged.strides)
    assert tensor_maps._breach(axes, ArrayArgument("x", replace(staged, address=0), None)) is None
    np.testing.assert_array_equal(staged.as_numpy(), view)


def test_the_driver_is_told_nothing_that_it_refuses():
    assert described((2, 1, 0), (3, 5, 7), (160, 32, 2), 2) == ([7, 5, 3], [32, 160])
    assert described((2, 1, 0), (1, 1, 9), (-1, 3, 2), 2) == ([9, 1, 1], [32, 32])
    assert described((0, 1, 2), (8, 0, 4), (0, 0, 0), 4) == ([1, 1, 1], [16, 16])
    assert described((2, 1, 0), (1, 8, 8), (0, 2**39, 2), 2)[1] == [2**39, 2**40 - 16]


@pytest.mark.parametrize("place", [np.asarray, on_device])
def test_repeated_launches_follow_their_arrays_and_keep_the_contract(place):
    launch, x = move[1, 1], numbers(64, 48)
    given, out = place(x), place(np.zeros(TILE, f16))
    for cut in [*(np.s_[top : top + 16, :32] for top in range(6)), *(np.s_[:16, :width] for width in range(9, 19))]:
        launch(given[cut], out)
        np.testing.assert_array_equal(on_host(out), np.pad(x[cut], [(0, 0), (0, 32 - x[cut].shape[1])]))
        for unfit in given[cut[0], 1 : cut[1].stop + 1], given[15::-1, cut[1]]:
            with pytest.raises(rt.LaunchError, match="TMA cannot reach"):
                launch(unfit, out)


def test_the_maps_count_among_the_arguments():
    @rt.kernel(block=32)
    def crowded(x: Array, out: MutArray, others):
        move_tile(x, out)

    with pytest.raises(rt.CompileError, match=r"arguments take 4,\d+ bytes"):
        crowded[1, 1].check(numbers(*TILE), numbers(*TILE), (1,) * 480)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_every_size_of_element_and_an_outer_axis(dtype):
    @rt.kernel(block=32)
    def of_a_batch(x: Array, at: int, out: MutArray):
        move_tile(x[at], out)

    x, out = numbers(3, 20, 48, dtype=dtype), np.zeros((20, 48), dtype)
    of_a_batch[2, 2](x, 2, out)
    np.testing.assert_array_equal(out, x[2])


@pytest.mark.gpu
def test_maps_come_after_every_other_argument(capsys):
    @rt.kernel(block=32)
    def busy(x: Array, same: MutArray, twin: MutArray, at: rt.Distinct[i32], step: rt.i8, out: MutArray):
        move_tile(x, out)
        grid.sync()
        if thread.idx.x == 0 and block.idx.x == 0 and block.idx.y == 0:
            same[at[0]] = twin[at[0]] + step
            print("moved")

    x, counts, out = numbers(*TILE), rt.zeros(2, i32), rt.zeros(TILE, f16)
    for _ in range(3):
        busy[1, 1](on_device(x), counts, counts, rt.full(1, 1, i32), 2, out)
    np.testing.assert_array_equal(out.numpy(), x)
    assert (counts.numpy().tolist(), capsys.readouterr().out) == ([0, 6], "moved\n" * 3)


@pytest.mark.gpu
def test_a_graph_keeps_the_maps_of_each_launch():
    x, middle, out = (rt.zeros(TILE, f16) for _ in range(3))
    graph = move[1, 1].defer(x, middle).then(move[1, 1].defer(middle, out)).graph()
    x.copy_from(numbers(*TILE))
    graph.sync()
    np.testing.assert_array_equal(out.numpy(), numbers(*TILE))


@pytest.mark.gpu
def test_torchs_tensors_and_its_graphs():
    torch = pytest.importorskip("torch")
    arrays, launch = torch.zeros(8, *TILE, dtype=torch.half, device="cuda"), move.options()[1, 1]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for at in range(7):
            launch(arrays[at], arrays[at + 1])
    assert launch._entry.__name__ == "shortcut"
    arrays[0] = torch.from_numpy(numbers(*TILE))
    graph.replay()
    assert (arrays == arrays[0]).all()
    with pytest.raises(rt.LaunchError, match="2 past one"):
        launch(arrays.view(-1)[1:513].view(TILE), arrays[7])
    launch(torch.ones(TILE, dtype=torch.half), arrays[7])
    assert (arrays[7] == 1).all()
