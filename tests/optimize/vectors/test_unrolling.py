import numpy as np

import rutile as rt
from rutile import block, f32, thread
from rutile.ir import ops
from tests.optimize.vectors.comparing import UNCOARSENED, View, compared, numbers, optimised
from tests.support import with_passes


def test_short_loops_in_any_direction_and_nested():
    @rt.kernel(block=4)
    def mix(rising, falling, nested, broken, out):
        i, total = thread.index_1d(), f32(0)
        for k in range(4):
            total = total * 2 + max(rising[4 * i + k], f32(3))
        for k in range(3, -1, -1):
            total = total * 2 + falling[4 * i + k]
        for j in range(2):
            for k in range(2):
                total = total * 2 + nested[4 * i + 2 * j + k]
        for k in range(4):
            if broken[4 * i + k] > 8:
                break
            total += 1
        for k in range(4):
            out[4 * i + k] = total + f32(k)

    found = compared(mix, 4, *(numbers(16, seed=seed) for seed in range(5)))
    assert found == {"rising": "r16", "falling": "r16", "nested": "r16", "broken": "r4", "out": "w16"}


def test_a_slice_that_is_cut_short_keeps_its_loop():
    @rt.kernel(block=4)
    def fold(x, out):
        i, total = thread.index_1d(), f32(0)
        for v in x[4 * i : 4 * i + 4]:
            total = total * 2 + v
        out[4 * i : 4 * i + 4] = total

    x, out = (View(numbers(16, seed=seed), np.s_[:10]) for seed in (1, 2))
    assert compared(fold, 4, x, out) == {"x": "r16 r4", "out": "w16 w4"}


def test_a_long_loop_goes_in_the_blocks_that_divide_its_length():
    @rt.kernel(block=4)
    def row_sums(x, out):
        i, total = thread.index_1d(), f32(0)
        for k in range(x.shape[1]):
            total += x[i, k] * f32(k)
        out[i] = total

    x, out = numbers((4, 24)), numbers(4)
    for length, loads in ((20, "r16"), (21, "r4")):
        assert compared(row_sums, 4, View(x, np.s_[:, :length]), out)["x"] == loads


def test_a_loop_with_nothing_to_merge_is_left_alone():
    @rt.kernel(block=4)
    def column_sums(x, out):
        i = thread.index_1d()
        for k in range(4):
            out[i] += x[k, i] + x[0, i + k]

    kernel = optimised(with_passes(column_sums, UNCOARSENED)[1], (numbers((4, 40)), numbers(4)))
    assert any(isinstance(op, ops.For) for op in kernel.body.walk())


def test_a_tile_is_read_along_its_rows_in_vectors():
    @rt.kernel(block=(8, 8))
    def product(a, b, out):
        y, x, total = thread.idx.y, thread.idx.x, f32(0)
        left, right = block.shared((8, 8), f32), block.shared((8, 8), f32)
        left[y, x], right[y, x] = a[y, x], b[y, x]
        block.sync()
        for k in range(8):
            total += left[y, k] * right[k, x]
        out[y, x] = total

    found = compared(product, (8, 8), *(numbers((8, 8), seed=seed) for seed in range(3)))
    assert sorted(found["shared"].split()) == ["r16"] * 2 + ["r4"] * 8 + ["w4"] * 2


def test_short_rows_are_joined_when_they_lie_end_to_end():
    @rt.kernel(block=4)
    def moments(points, out):
        i, total = thread.index_1d(), f32(0)
        for j in range(len(points)):
            for k in range(3):
                total += points[j, k] * f32(i + j + k)
        out[i] = total

    points, out = numbers((9, 3)), numbers(4)
    assert compared(moments, 4, View(points, np.s_[:8]), out)["points"] == "r16 r16 r16"
    assert compared(moments, 4, View(points, np.s_[1:]), out)["points"] == "r4 r4 r4"
    assert compared(moments, 4, numbers((8, 5)), out)["points"] == "r4 r4 r4"
