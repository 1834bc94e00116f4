import numpy as np
import pytest

import rutile as rt
from rutile import bf16, c64, f16, f32, f64, i8, i32, tile, u8
from tests.tile.running import assert_like_numpy, assert_refused, everywhere, whole_numbers


@everywhere
def test_operators_broadcast_and_promote(device):
    def operators(_, a, b, x):
        arithmetic = a + b, 2 - a, a * x, x / 4, 7 // b, a % b, a**2, 2**b, -a, +x, abs(a), f32(2) * a
        bitwise = a << b, a >> 1, a & b, 1 | a, a ^ b, ~a
        return *arithmetic, *bitwise, a < b, a <= 0, 1 > a, a >= x, a == b, a != x, (a > 0) & (b > 1)  # noqa: SIM300

    with device():
        assert_like_numpy(operators, whole_numbers((3, 5), i8), u8([1, 2, 3, 1, 2]), whole_numbers((3, 1), f16))


@everywhere
def test_indexing_reshaping_and_transposing(device):
    def picks(module, x):
        turned = x.T, module.transpose(x, (1, 0, 2)), x.reshape(-1, 5), x.reshape((4, 1, 30))
        _, second, *_ = x
        return (
            *turned,
            second * x.size,
            x[1],
            x[:, ::-2, 1:4],
            x[..., None, -1],
            x[2, 3, 4],
            module.broadcast_to(x[:1], (2, 6, 5)),
        )

    with device():
        assert_like_numpy(picks, np.arange(120, dtype=i32).reshape(4, 6, 5))


@everywhere
def test_making_tiles(device):
    def made(module, z):
        filled = module.zeros((2, 3), bf16), module.ones(4, bool), module.full((1, 2), 2.5), module.full(3, 7, i8)
        return *filled, module.arange(5), module.arange(9, 2, -3, dtype=f32), z * z, z.real, z.imag, z.T

    with device():
        assert_like_numpy(made, c64([[1 + 2j, -3j, 4]] * 2))


@everywhere
def test_products_keep_full_precision_without_tensor_cores(device):
    def products(_, a, b, counts):
        return a @ b, a.astype(f64) @ b, counts @ counts.T

    a = whole_numbers((5, 7), f32) * f32(1 + 2**-15)  # which tf32 would round away
    with device():
        assert_like_numpy(products, a, whole_numbers((7, 9), f32), whole_numbers((3, 40), i8) * i8(5))


@everywhere
def test_a_variable_may_start_as_a_number_or_another_tile(device):
    @tile.kernel
    def repeat(x, turns: int, out):
        total, product = 0.5, tile.ones((1, 4), i8)
        for _ in range(turns):
            piece = tile.load(x, out.index, out.tile_shape)
            total, product = total + piece, product * piece
        out.store(total + product)

    x, out = whole_numbers((3, 4), f32), np.zeros((3, 4), f32)
    with device():
        for turns in 0, 2:
            repeat(x, turns, tile.partition(out, (2, 4)))
            np.testing.assert_array_equal(out, 0.5 + turns * x + x**turns)


def _unequal(x, out):
    out.store(tile.load(x, (0, 0), (4, 8)) + tile.load(x, (0, 0), (2, 8)))  # here


def _misfit(x, out):
    out.store(tile.zeros((8, 4), f32))  # here


def _inner_axes(x, out):
    out.store(tile.mma(tile.zeros((4, 16), f32), tile.zeros((8, 8), f32)))  # here


def _accumulator(x, out):
    out.store(tile.mma(tile.zeros((4, 8), f32), tile.zeros((8, 8), f32), tile.zeros((8, 8), f32)))  # here


def _integer_total(x, out):
    out.store(tile.mma(tile.zeros((4, 8), f32), tile.zeros((8, 8), f32), tile.zeros((4, 8), i32)))  # here


def _reshape(x, out):
    out.store(tile.zeros((4, 8), f32).reshape(5, -1))  # here


def _index(x, out):
    out.store(tile.zeros((4, 8), f32)[4])  # here


def _huge(x, out):
    out.store(tile.sum(tile.zeros((1024, 1024), f32)))  # here


def _truth(x, out):
    if tile.zeros(4, f32) > 0:  # here
        out.store(0)


def _assigned(x, out):
    tile.zeros(4, f32)[0] = 1  # here


def _printed(x, out):
    print(tile.zeros(4, f32))  # here


@everywhere
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (_unequal, r"\(4, 8\) and \(2, 8\) do not broadcast"),
        (_misfit, r"\(8, 4\) does not broadcast to the output's `tile_shape`, \(4, 8\)"),
        (_inner_axes, r"shapes \(4, 16\) and \(8, 8\)"),
        (_accumulator, r"has the shape \(4, 8\), but the accumulator has \(8, 8\)"),
        (_integer_total, "an accumulator of i32 cannot hold"),
        (_reshape, r"\(4, 8\) to \(5, -1\)"),
        (_index, "index 4 is out of bounds"),
        (_huge, "too large for a block's registers"),
        (_truth, "neither true nor false"),
        (_assigned, "never changes"),
        (_printed, "cannot print a whole tile"),
    ],
)
def test_refusals_show_the_shapes_and_the_line(device, function, message):
    with device():
        assert_refused(function, message)


def test_a_shape_is_a_constant():
    def sized(x, out):
        out.store(tile.sum(tile.zeros(len(x), f32)))  # here

    with rt.device("cpu"):
        assert_refused(sized, "needs a constant")


@everywhere
def test_a_thread_kernel_has_no_tiles(device):
    @rt.kernel(block=32)
    def per_thread(x):
        x[0] = tile.sum(tile.arange(4))

    with device(), pytest.raises(rt.CompileError, match="only in a tile kernel"):
        per_thread[1](np.zeros(1))
