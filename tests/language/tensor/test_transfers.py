import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, block, cluster, f32, thread, tma, u8, u16
from rutile import tensor_core as tc
from tests.language.tensor.support import case_name, distinct, on_gpu_only, padded, piece, skip_unless_hopper
from tests.language.tensor.test_copies import write_out


@rt.kernel(block=64)
def there_and_back(x: Array, seen: MutArray, out: MutArray, layout: Const[tc.Layout]):
    pipe, index = tma.pipeline(1, layout), (block.idx.y - 1, block.idx.x - 1)
    with pipe.produce() as (tile,):
        tma.load(tile, x[1], index)
    with pipe.consume() as (tile,):
        write_out(tile, seen[block.idx.y, block.idx.x])
        tma.store(out, tile, index)


@pytest.mark.parametrize(
    "layout",
    [
        tc.Layout((8, 16), u16),
        tc.Layout((12, 8), f32, "F"),
        *on_gpu_only(
            *((tc.Layout((64, 128), u16, order, swizzle),) for order in "CF" for swizzle in (16, 32, 64, 128)),
            (tc.Layout((320, 48), u8),),
        ),
    ],
    ids=case_name,
)
def test_loads_pad_and_stores_clip(layout):
    skip_unless_hopper()
    rows, columns = 2 * layout.shape[0] - 3, 2 * layout.shape[1] - 5
    x, turn = distinct((2, rows, columns), layout.dtype), (lambda a: a if layout.order == "C" else a.swapaxes(-1, -2))
    seen, whole = np.ones((4, 4, *layout.shape), x.dtype), rt.to_device(padded(turn(np.zeros_like(x[0]))).base)
    out = whole[:, :columns] if layout.order == "C" else whole[:, :rows].T
    there_and_back[4, 4](turn(padded(turn(x))), seen, out, layout)
    expected = [[piece(x[1], (i - 1, j - 1), layout.shape) for j in range(4)] for i in range(4)]
    np.testing.assert_array_equal(seen, expected)
    np.testing.assert_array_equal(whole.numpy(), padded(turn(x[1])).base)


@pytest.mark.gpu
def test_a_fault_in_one_block_of_a_multicast_hangs_none():
    skip_unless_hopper()

    @rt.kernel(block=32, cluster=2)
    def lookup(x: Array[u16], table: Array[u16], out: MutArray[u16]):
        pipe = tma.pipeline(2, tc.Layout((32, 8), u16), across_cluster=True)
        for turn in range(5):
            with pipe.produce() as (tile,):
                tma.load(tile, x, (0, turn), multicast="x")
            with pipe.consume() as (tile,):
                out[block.idx.x, thread.idx.x] = table[tile[thread.idx.x, cluster.rank()]]

    x, table, out = np.zeros((32, 40), u16), u16([5]), np.zeros((4, 32), u16)
    x[3, 9] = 1
    with pytest.raises(IndexError, match="index 1 is out of bounds"):
        lookup[4](x, table, out)
    lookup[4](0 * x, table, out)
    assert (out == 5).all()


@pytest.mark.usefixtures("each_device")
def test_multicast_along_each_axis():
    @rt.kernel(block=32, cluster=(2, 2))
    def outer_sums(a: Array[u16], b: Array[u16], out: MutArray[u16]):
        pipe = tma.pipeline(2, tc.Layout((16, 8), u16), tc.Layout((32, 8), u16), across_cluster=True)
        for turn in range(len(out)):
            with pipe.produce() as (left, right):
                tma.load(left, a, (block.idx.y, turn), multicast="x")
                tma.load(right, b, (cluster.idx.x, turn), multicast="xy")
            with pipe.consume() as (left, right):
                t = thread.idx.x
                out[turn, block.idx.y, block.idx.x, t] = left[t % 16, t % 8] + right[t, t % 8]

    a, b, out = distinct((32, 40)), distinct((64, 40)) * 3, np.zeros((5, 2, 4, 32), u16)
    outer_sums[4, 2](a, b, out)
    turn, y, x, t = np.indices(out.shape)
    np.testing.assert_array_equal(out, a[16 * y + t % 16, 8 * turn + t % 8] + b[x // 2 * 32 + t, 8 * turn + t % 8])


@pytest.mark.usefixtures("each_device")
@pytest.mark.parametrize(("group", "threads"), [("warpgroup", 128), *on_gpu_only(("warp", 32))])
def test_each_group_stores_from_its_own_part_again_and_again(group, threads):
    @rt.kernel(block=2 * threads)
    def stripes(out: MutArray[f32]):
        own, rank = divmod(thread.idx.x, threads)
        tile = tc.shared((16, threads // 8), f32).part((own, 0), (8, threads // 8))
        for turn in range(3):
            tc.warpgroup.sync() if group == "warpgroup" else rt.warp.sync()
            tile[rank % 8, rank // 8] = 1000 * turn + thread.idx.x
            tma.store(out, tile, (own, turn), group=group)

    stripes[1](out := np.zeros((16, 3 * threads // 8), f32))
    i, j = np.indices(out.shape)
    np.testing.assert_array_equal(out, j // (threads // 8) * 1000 + i // 8 * threads + j % (threads // 8) * 8 + i % 8)


@pytest.mark.usefixtures("each_device")
def test_a_raw_mbarrier_needs_unsafe_and_the_ledger_says_so():
    @rt.kernel(block=32)
    def raw(x: Array[u16], out: MutArray[u16]):
        tile, landed = tc.shared((8, 16), u16), tma.mbarrier(1)
        with rt.unsafe("all wait for the load"):
            if thread.idx.x == 5:
                tma.fence()
                tma.load(tile, x, (1, 0), barrier=landed)
                landed.arrive()
            landed.wait(0)
            write_out(tile, out)

    x, out = distinct((16, 16)), np.zeros((8, 16), u16)
    raw[1](x, out)
    np.testing.assert_array_equal(out, x[8:])
    ledger = raw[1].check(x, out)
    assert ledger["races"].status == ledger["barriers"].status == "assumed"
    with pytest.raises(rt.CompileError, match=r"an mbarrier, so it needs `rt\.unsafe`"):
        rt.kernel(block=32)(lambda: tma.mbarrier(1).arrive())[1]()
