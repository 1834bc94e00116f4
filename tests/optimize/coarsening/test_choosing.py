"""Which launches are coarsened, and how."""

from dataclasses import make_dataclass

import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, grid, thread
from rutile.optimize.coarsening.choosing import Chooser
from rutile.optimize.switches import ALL_PASSES
from tests.optimize.coarsening.kernels import CASES, add, arrays, convolve_arguments, matmul_arguments, padded
from tests.optimize.coarsening.running import Twins
from tests.optimize.vectors.comparing import accesses, optimised, placed
from tests.support import with_passes

LARGE = 2**20 + 5


@pytest.fixture
def chosen(monkeypatch):
    """The (columns, rows, is_spaced, shares) of each choice, or None."""
    seen, best = [], Chooser.best

    def watch(chooser):
        fusion = best(chooser)
        seen.append(fusion and fusion.grouping[:4])
        return fusion

    monkeypatch.setattr(Chooser, "best", watch)
    return seen


def tailored(function, threads, arguments):
    return optimised(with_passes(rt.kernel(function), ALL_PASSES).over(threads), placed(arguments)[1])


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
def test_a_small_add_moves_16_bytes_at_a_time(dtype):
    kernel = Twins(add, 256).compare((1003,), arrays(dtype, dtype, dtype)((1003,)))
    assert [words.split()[0] for words in accesses(kernel).values()] == ["r16", "r16", "w16"]


def test_a_length_that_groups_divide_needs_no_tail():
    kernel = Twins(add, 64).compare((1004,), arrays(np.float32, np.float32, np.float32)((1004,)))
    assert accesses(kernel) == {"x": "r16", "y": "r16", "out": "w16"}


@pytest.mark.parametrize(
    ("name", "shape"),
    [("branches", 1003), ("strided", 1003), ("unflattened", (9, 68)), ("flattened", (9, 68)), ("stencil", (9, 68))],
)
def test_light_kernels_store_vectors_at_any_size(name, shape):
    case, shape = CASES[name], shape if isinstance(shape, tuple) else (shape,)
    threads = np.prod(shape) if name == "unflattened" else shape
    assert "w16" in accesses(tailored(case.function, threads, case.arguments(shape)))["out"]


def test_a_hand_written_stride_shares_its_turns(chosen):
    def double(x, n):
        i, step = block.idx.x * block.dim.x + thread.idx.x, block.dim.x * grid.dim.x
        while i < n:
            x[i] *= 2
            i += step

    def running_sum(x, n):
        step = block.dim.x * grid.dim.x
        for i in range(thread.index_1d() + step, n, step):
            x[i] += x[i - step]

    for function, grouping in [(double, (4, 1, False, 8)), (running_sum, None)]:
        Twins(function, 64).compare((5003,), [padded((5003,)), 5001], blocks=3)
        assert chosen[-1] == grouping


def test_misaligned_views_are_spaced_only_in_large_launches(chosen):
    twins = Twins(add, 256)
    for size, grouping in [(1003, None), (LARGE, (4, 1, True, 1))]:
        twins.compare((size,), arrays(np.float32, np.float32, np.float32)((size,), shift=1))
        assert chosen[-1] == grouping


def test_windows_are_unrolled_for_each_size(chosen):
    twins, shape = Twins(CASES["convolve"].function, (32, 8)), (515, 2052)
    for side, shift, grouping in [(3, 0, (4, 2, False, 1)), (2, 1, (1, 4, False, 1))]:
        twins.compare(shape, convolve_arguments(shape, shift, side))
        assert chosen[-1] == grouping


def test_a_loop_takes_a_tile_only_if_no_edge_cuts_one(chosen):
    for shape, tile in [((1024, 1024), (4, 4)), ((1023, 1024), (4, 1)), ((768, 768), (2, 2))]:
        tailored(CASES["matmul"].function, shape, matmul_arguments(shape, depth=3))
        assert chosen[-1][:2] == tile
    tailored(CASES["matmul"].function, (64, 64), matmul_arguments((64, 64)))
    assert chosen[-1] is None


def test_pixels_are_grouped_to_be_read_but_not_to_be_written():
    def darken(image, out):
        if (i := thread.index_1d()) < len(out):
            out[i] = image[i, 0] + image[i, 1] - image[i, 2]

    twins, image = Twins(darken, 64), (np.arange(3 * 1008) % 100).astype(np.uint8).reshape(-1, 3)
    kernel = twins.compare((1008,), [image, np.zeros(1008, np.uint8)])
    assert accesses(kernel) == {"image": "r16 r16 r16", "out": "w16"}

    def spread(x, out):
        if (i := thread.index_1d()) < len(out):
            out[i] = x[i], x[i], x[i]

    assert tailored(spread, LARGE, [np.zeros(LARGE, np.float32), np.zeros((LARGE, 3), np.float32)]).merged_blocks == 1


def escape_time(x, out):
    if (i := thread.index_1d()) < len(out):
        z, turns = x[i], 0
        while abs(z) < 2 and turns < 100:
            z, turns = z * z + x[i], turns + 1
        out[i] = turns


def all_pairs(x, out):
    if (i := thread.index_1d()) < len(out):
        total = 0.0
        for other in x:
            total += other - x[i]
        out[i] = total


def waits(x, out):
    block.sync()
    add(x, x, out)


def counts(x, out):
    if (i := thread.index_1d()) < len(out):
        atomic.add(out, i, x[i])


def prints(x, out):
    add(x, x, out)
    if len(x) == 0:
        print("empty")


def waives(x, out):
    with rt.unsafe("one element each"):
        add(x, x, out)


@pytest.mark.parametrize("function", [escape_time, all_pairs, waits, counts, prints, waives])
def test_left_alone(function):
    kernel = tailored(function, LARGE, arrays(np.float32, np.float32)((LARGE,)))
    assert (kernel.block, kernel.merged_blocks) == ((256, 1, 1), 1)


@pytest.mark.parametrize("name", ["add", "strided"])
def test_min_blocks_counts_the_users_blocks(name):
    case = CASES[name]
    ptx = rt.kernel(min_blocks=8)(case.function)[4].compile(*placed(case.arguments((1024,)))[1]).ptx
    assert ".reqntid 256, 1, 1" in ptx
    assert ".minnctapersm 8" in ptx


def test_conditions_that_come_back_do_not_take_exponential_time():
    def search(x, out):
        if (i := thread.index_1d()) < len(out):
            value, count = x[i], 0
            for k in range(24):
                if value > k:
                    count += 1
            for k in range(24):
                if value > k:  # noqa: SIM102
                    if value * value == k:
                        return
            out[i] = count

    assert tailored(search, 1000, arrays(np.float32, np.float32)((1000,))).merged_blocks == 1


def test_repeated_squaring_does_not_take_exponential_time():
    def powers(out, n):
        if (i := thread.index_1d()) < len(out):
            square, product = n, n
            for _ in range(30):
                square, product = square * square, product * (product + 1)
            out[i] = (i + square) % 8 + i % (product + 1)

    assert Twins(powers, 128).is_coarsened((1000,), [padded((1000,)), 5])


def test_transposed_records_that_are_wider_than_a_sector():
    def validate(x):
        row, col = thread.index_2d()
        if row < x.shape[1] and col < x.shape[0]:
            assert x[col, row].a == 0

    wide = make_dataclass("Wide", [(name, rt.f64) for name in "abcdef"])
    assert ".entry" in rt.kernel(validate).over((64, 64)).compile(rt.zeros((64, 64), wide)).ptx
