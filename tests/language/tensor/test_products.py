import itertools
import re

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, bf16, block, f8e4m3, f8e5m2, f16, f32, f64, i8, i32, u8, warp
from rutile import tensor_core as tc
from tests.language.tensor.support import case_name, on_gpu_only, skip_unless_hopper, small_integers
from tests.support import marked_line


@rt.kernel
def multiply(a: Array, b: Array, out: MutArray, shape: Const, orders: Const, registers: Const, swizzle: Const):
    (m, n, k), group = shape, "warp" if block.dim.x == 32 else "warpgroup"
    left, right = tc.shared((m, k), a.dtype, orders[0], swizzle), tc.shared((k, n), b.dtype, orders[1], swizzle)
    tc.copy(left, a, (0, 0))
    tc.copy(right, b, (0, 0))
    block.sync()
    first = tc.load(left, "left", group=group) if registers >= 1 else left
    second = tc.load(right, "right") if registers == 2 else right
    total = tc.zeros((m, n), out.dtype, group)
    total = total.with_values(i - 2 * j for i, j in total.indices)
    tc.store(out, tc.mma(first, second, total), (0, 0))


def assert_multiplies(threads, types, shape, orders, registers, swizzle):
    (m, n, k), (left, right) = shape, types if isinstance(types, tuple) else (types, types)
    a, b = small_integers((m, k), left, orders[0]), small_integers((k, n), right, orders[1], seed=1)
    out = np.zeros((m, n), i32 if left in (i8, u8) else f32)
    multiply.options(block=threads)[1](a, b, out, shape, tuple(orders), registers, swizzle)
    rows, columns = np.indices((m, n))
    np.testing.assert_array_equal(out, a.astype(f64) @ b.astype(f64) + rows - 2 * columns)


ORDERS = ["CC", "CF", "FC", "FF"]
NARROW = [i8, (u8, i8), f8e4m3, (f8e5m2, f8e4m3)]
FIELDS = "types", "shape", "orders", "registers", "swizzle"


@pytest.mark.parametrize(
    FIELDS,
    [
        (bf16, (16, 8, 32), "FC", 2, None),
        (f32, (16, 8, 8), "CC", 1, None),
        ((u8, i8), (16, 8, 32), "CF", 0, None),
        *on_gpu_only(
            *((f16, (32, 24, 64), orders, registers, None) for orders in ORDERS for registers in (0, 2)),
            *((bf16, (64, 64, 64), orders, 0, swizzle) for orders in ("CF", "FC") for swizzle in (16, 32, 64, 128)),
            *((f32, (32, 16, 32), orders, 2, None) for orders in ("CF", "FC")),
            *((types, (32, 16, 64), orders, 2, None) for types in NARROW for orders in ("CF", "FC")),
        ),
    ],
    ids=case_name,
)
def test_a_warp_multiplies(types, shape, orders, registers, swizzle):
    assert_multiplies(32, types, shape, orders, registers, swizzle)


@pytest.mark.parametrize(
    FIELDS,
    [
        (f16, (64, 8, 16), "FC", 0, None),
        ((f8e5m2, f8e4m3), (128, 8, 32), "CF", 1, None),
        *on_gpu_only(
            *((bf16, (128, 128, 128), o, 0, swizzle) for o, swizzle in itertools.product(ORDERS, (16, 32, 64, 128))),
            *((f16, (128, 24, 48), orders, 1, None) for orders in ORDERS),
            *((f16, (64, n, 16), orders, 0, None) for n in (256, 320) for orders in ("CC", "CF")),
            *((f32, (64, 40, 64), "CF", registers, None) for registers in (0, 1)),
            *((types, (64, 40, 256), "CF", registers, None) for types in NARROW for registers in (0, 1)),
        ),
    ],
    ids=case_name,
)
def test_a_warpgroup_multiplies(types, shape, orders, registers, swizzle):
    skip_unless_hopper()
    assert_multiplies(128, types, shape, orders, registers, swizzle)


@pytest.mark.gpu
@pytest.mark.parametrize("n", range(8, 257, 8))
def test_every_width_of_a_warpgroups_product(n):
    skip_unless_hopper()
    assert_multiplies(128, i8 if n % 24 == 0 else bf16, (64, n, 32), "CF", 0, None)


@pytest.mark.parametrize(("threads", "registers"), [(32, 2), (128, 1)])
def test_in_the_sanitizer(threads, registers):
    with rt.device("sanitizer"):
        assert_multiplies(threads, f16, (threads // 2, 8, 16), "CF", registers, None)


@pytest.mark.parametrize("threads", [32, *on_gpu_only([128])])
def test_f32_operands_lose_their_last_13_bits(threads):
    m = threads // 2
    a, b, out = (
        np.full((m, 8), 1 + 2**-10 + 2**-11 + 2**-12, f32),
        np.eye(8, dtype=f32, order="F"),
        np.zeros((m, 8), f32),
    )
    multiply.options(block=threads)[1](a, b, out, (m, 8, 8), ("C", "F"), 0, None)
    assert out[0, 0] == 1 + 2**-10


def test_one_product_feeds_the_next_from_registers_while_parts_are_chosen_at_run_time():
    skip_unless_hopper()

    @rt.kernel(block=128)
    def chain(x: Array[f16], w: Array[f16], at: int, out: MutArray[f32]):
        rows, weights = tc.shared((128, 32), f16), tc.shared((32, 32), f16, swizzle=32)
        tc.copy(rows, x, (0, 0))
        tc.copy(weights, w, (0, 0))
        block.sync()
        total = tc.zeros((64, 16), f32, "warpgroup")
        pending = tc.start_mma(rows.part((at, at), (64, 16)), weights.part((0, at), (16, 16)), total)
        hidden = pending.wait().map(lambda value: max(value, 0)).astype(f16)
        tc.store(out, tc.mma(hidden, weights.part((at, 0), (16, 16)).T, total), (0, 0))

    x, w, out = small_integers((128, 32), f16), small_integers((32, 32), f16), np.zeros((64, 16), f32)
    chain[1](x, w, 1, out)
    np.testing.assert_array_equal(out, np.maximum(x[64:, 16:].astype(f64) @ w[:16, 16:], 0) @ w[16:, :16].T)


@pytest.mark.parametrize("group", ["warpgroup", pytest.param("warp", marks=pytest.mark.gpu)])
def test_a_product_starts_as_the_last_one_ends(group):
    skip_unless_hopper()

    @rt.kernel(block=128)
    def both(x: Array[f16], out: MutArray[f32]):
        square = tc.shared((64, 64), f16)
        tc.copy(square, x, (0, 0))
        block.sync()
        pending = tc.start_mma(square, square, tc.zeros((64, 64), f32, "warpgroup"))
        first, pending = pending.wait_and_start(square, square.T, tc.zeros((64, 64), f32, group))
        tc.store(out[0], first, (0, 0))
        second = pending.wait()
        if group == "warpgroup" or warp.index() == 0:
            tc.store(out[1], second, (0, 0))

    x, out = small_integers((64, 64), f16), np.zeros((2, 64, 64), f32)
    both[1](x, out)
    np.testing.assert_array_equal(out, [x.astype(f64) @ x, x.astype(f64) @ x.T])


def test_a_warpgroups_product_asks_for_hopper_and_takes_its_variant():
    arguments = (
        np.zeros((64, 16), f16),
        np.zeros((16, 8), f16),
        np.zeros((64, 8), f32),
        (64, 8, 16),
        ("C", "F"),
        0,
        None,
    )
    assert multiply.options(block=128, arch="sm_90")[1].compile(*arguments).arch == "sm_90a"
    with pytest.raises(rt.CompileError, match=r"`wgmma`.* needs sm_90, but the kernel is compiled for sm_100"):
        multiply.options(block=128, arch="sm_100")[1].compile(*arguments)


def tile(shape=(16, 16), dtype=f16, order="C"):
    return tc.shared(shape, dtype, order)


def total(shape=(16, 16), dtype=f32, group="warp"):
    return tc.zeros(shape, dtype, group)


def wide():
    return total((64, 16), f32, "warpgroup")


MISUSES = {
    "cannot add the product of (16, 32) and (16, 16) to (16, 16)": lambda: tc.mma(tile((16, 32)), tile(), total()),
    "cannot multiply f16 by bf16": lambda: tc.mma(tile(), tile(dtype=bf16), total()),
    "not i32": lambda: tc.mma(tile(dtype=i32), tile(dtype=i32), total()),
    "must hold f32, not i32": lambda: tc.mma(tile(), tile(), total(dtype=i32)),
    "a multiple of (16, 16)": lambda: tc.mma(tile((16, 8)), tile((8, 16)), total()),
    'use `load(tile, "right")`': lambda: tc.mma(tile(), tc.load(tile()), total()),
    "must come from `zeros`": lambda: tc.mma(tile(), tile(), tc.load(tile(dtype=f32))),
    "must be a tile": lambda: tc.mma(tile((64, 16)), tc.load(tile(), "right"), wide()),
    "the same `group`": lambda: tc.mma(tc.load(tile((64, 16))), tile(), wide()),
    'must have the order "F"': lambda: tc.mma(tile((64, 16), f32), tile(dtype=f32), wide()),
    "smaller `swizzle`": lambda: tc.mma(tile((64, 16)), tile((16, 64)).part((0, 1), (16, 16)), wide()),
    "still in flight": lambda: tc.mma(tile(), tile(), tc.start_mma(tile(), tile(), total())),
    "`Pending` has no attribute `values`": lambda: tc.start_mma(tile(), tile(), total()).values,
    "multiplies tiles or fragments": lambda: tc.mma(block.shared((16, 16), f16), tile(), total()),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_refused(message):
    @rt.kernel(block=128)
    def misuse(function):
        function()  # here

    with pytest.raises(rt.CompileError, match=re.escape(message)) as caught:
        misuse[1].check(MISUSES[message])
    assert caught.value.lines[0] == MISUSES[message].__code__.co_firstlineno != marked_line(misuse)
