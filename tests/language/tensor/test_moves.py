import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, bf16, block, f16, f32, f64, i32, thread, u8, u16
from rutile import tensor_core as tc
from tests.language.tensor.support import case_name, distinct, on_gpu_only, skip_unless_hopper


@rt.kernel
def round_trip(x: Array, seen: MutArray, out: MutArray, shape: Const, orders: Const, side: Const, swizzle: Const):
    """Elements go in and out by plain accesses, which checks each instruction's layout by itself."""
    whole = 2 * shape[0], 2 * shape[1]
    first, second = tc.shared(whole, x.dtype, orders[0], swizzle), tc.shared(whole, x.dtype, orders[1], swizzle)
    source, target = first.part((1, 1), shape), second.part((1, 1), shape)
    for at in range(thread.idx.x, x.size, block.dim.x):
        source[divmod(at, shape[1])] = x[divmod(at, shape[1])]
    block.sync()
    fragment = tc.load(source, side, group="warp" if block.dim.x == 32 else "warpgroup")
    with rt.unsafe("the test is of whether they differ"):
        for index, value in zip(fragment.indices, fragment.values, strict=True):
            seen[index] = value
    tc.store(target, fragment)
    block.sync()
    for at in range(thread.idx.x, x.size, block.dim.x):
        out[divmod(at, shape[1])] = target[divmod(at, shape[1])]


@pytest.mark.parametrize(
    ("threads", "dtype", "shape", "orders", "side", "swizzle"),
    [
        (32, u16, (16, 8), "CF", "right", None),
        (128, u8, (64, 16), "FC", "left", None),
        *on_gpu_only(
            *((32, u16, (32, 32), o, "left", swizzle) for o in ("CF", "FC") for swizzle in (16, 32, 64, 128)),
            *((32, u16, shape, o, "right", None) for o in ("CC", "FF") for shape in ((8, 8), (24, 16), (16, 24))),
            *((128, dtype, (128, 32), o, "left", None) for dtype in (u8, u16, f32) for o in ("CF", "FC")),
        ),
    ],
    ids=case_name,
)
def test_fragments_hold_what_their_indices_say(threads, dtype, shape, orders, side, swizzle):
    skip_unless_hopper()
    x = distinct(shape, dtype)
    seen, out = np.zeros_like(x), np.zeros_like(x)
    round_trip.options(block=threads)[1](x, seen, out, shape, tuple(orders), side, swizzle)
    np.testing.assert_array_equal(seen, x)
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("orders", ["CF", *on_gpu_only(["FC"])])
def test_before_hopper_a_store_needs_no_stmatrix(orders):
    x = distinct((16, 16))
    seen, out = np.zeros_like(x), np.zeros_like(x)
    launch, arguments = (
        round_trip.options(block=32, arch="sm_80")[1],
        (x, seen, out, x.shape, tuple(orders), "left", None),
    )
    launch(*arguments)
    np.testing.assert_array_equal(out, x)
    assert "stmatrix" not in launch.compile(*arguments).ptx


@pytest.mark.usefixtures("each_device")
@pytest.mark.parametrize("dtype", [bf16, *on_gpu_only([f16], [f64], [i32])], ids=case_name)
def test_a_store_converts_and_is_clipped(dtype):
    @rt.kernel(block=32)
    def fill(out: MutArray, turned: MutArray):
        total = tc.zeros((16, 16), f32)
        total = total.with_values(f32(i * 16 + j) * 1.37 for i, j in total.indices)
        index = block.idx.y - 1, block.idx.x
        tc.store(out, total.part((0, 1), (16, 8)), index)
        tc.store(turned, total.part((0, 1), (16, 8)).T, index[::-1])

    whole, turned = np.zeros((40, 24), dtype), np.zeros((19, 21), dtype)
    fill[3, 4](whole[8:29, :19], turned)
    one = (np.arange(256, dtype=f32).reshape(16, 16) * f32(1.37))[:, 8:].astype(dtype)
    expected = np.tile(one, (2, 3))[:21, :19]
    np.testing.assert_array_equal(whole, np.pad(expected, ((8, 11), (0, 5))))
    np.testing.assert_array_equal(turned, expected.T)


@pytest.mark.usefixtures("each_device")
def test_a_part_that_is_not_there_faults_and_nothing_hangs():
    @rt.kernel(block=64)
    def stray(at: Array[i32], out: MutArray[f32]):
        tile = tc.shared((32, 16), f16)
        tc.copy(tile, out_of_nothing, (0, 0))
        block.sync()
        assert at[thread.idx.x] != 1, "one lane gives up"
        part = tile.part((at[0], 0), (16, 16))
        tc.store(out, tc.mma(part, part, tc.zeros((16, 16), f32)), (thread.idx.x // 32, 0))

    out_of_nothing, at = np.zeros((0, 0), f16), np.full(64, 2, i32)
    with pytest.raises(IndexError, match="index 2 is out of bounds for a tile's axis with size 2"):
        stray[1](at, np.zeros((32, 16), f32))
    with pytest.raises(AssertionError, match="one lane gives up"):
        stray[1]((np.arange(64) == 37).astype(i32), np.zeros((32, 16), f32))
