import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, block, f32, thread, tma, u8, u16
from rutile import tensor_core as tc
from tests.language.tensor.support import case_name, distinct, on_gpu_only, padded, piece


def write_out(tile, out):
    for at in range(thread.idx.x, tile.shape[0] * tile.shape[1], block.dim.x):
        index = divmod(at, tile.shape[1])
        out[index] = tile[index]


@rt.kernel(block=64)
def pieces(x: Array, out: MutArray, layout: Const[tc.Layout], is_piped: Const[bool]):
    index, own = (block.idx.y - 1, block.idx.x - 1), out[block.idx.y, block.idx.x]
    if is_piped:
        pipe = tma.pipeline(1, layout)
        with pipe.produce() as (tile,):
            tc.copy(tile, x, index)
        with pipe.consume() as (tile,):
            write_out(tile, own)
    else:
        tile = tc.shared(layout)
        tc.copy(tile, x, index)
        block.sync()
        write_out(tile, own)


def assert_copies(x, layout, is_piped):
    out = np.ones((4, 4, *layout.shape), x.dtype)
    pieces[4, 4](x, out, layout, is_piped)
    expected = [[piece(x, (i - 1, j - 1), layout.shape) for j in range(4)] for i in range(4)]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("layout", "is_piped"),
    [
        (tc.Layout((16, 32), u16), True),
        (tc.Layout((12, 8), f32, "F"), False),
        *on_gpu_only(
            *((tc.Layout((128, 64), u16, order, swizzle), False) for order in "CF" for swizzle in (16, 32, 64, 128)),
            (tc.Layout((24, 48), u8), True),
            (tc.Layout((64, 32), f32, "F"), True),
        ),
    ],
    ids=case_name,
)
def test_whole_cut_and_absent_pieces_of_aligned_and_other_arrays(layout, is_piped):
    x = distinct((2 * layout.shape[0] - 3, 2 * layout.shape[1] - 5), layout.dtype)
    aligned = rt.to_device(padded(x, layout.order).base)
    aligned = aligned[:, : x.shape[1]] if layout.order == "C" else aligned[:, : x.shape[0]].T
    out = np.ones((4, 4, *layout.shape), x.dtype)
    pieces[4, 4](aligned, out, layout, is_piped)
    np.testing.assert_array_equal(out, [[piece(x, (i - 1, j - 1), layout.shape) for j in range(4)] for i in range(4)])
    assert_copies(x, layout, is_piped)


@pytest.mark.gpu
def test_a_pipeline_as_ampere_runs_it():
    x, out = distinct((48, 96)), np.ones((4, 4, 16, 32), u16)
    pieces.options(arch="sm_80")[4, 4](x, out, tc.Layout((16, 32), u16), True)
    np.testing.assert_array_equal(out[1:, 1:].swapaxes(1, 2).reshape(x.shape), x)


@pytest.mark.usefixtures("each_device")
def test_a_view_that_the_kernel_makes():
    @rt.kernel(block=32)
    def of_a_view(x: Array[u16], at: int, out: MutArray[u16]):
        tile = tc.shared((8, 16), u16)
        tc.copy(tile, x[at, ::-2, 8:], (0, 0))
        block.sync()
        write_out(tile, out)

    x, out = distinct((2, 20, 24)), np.zeros((8, 16), u16)
    of_a_view[1](x, 1, out)
    np.testing.assert_array_equal(out, x[1, ::-2, 8:][:8])
    with pytest.raises(IndexError, match="index 100000000 is out of bounds"):
        of_a_view[1](x, 100_000_000, out)
