import re

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, grid, i8, i32, thread, u8, u64
from rutile.codegen import host, llvm
from rutile.optimize.switches import NO_PASSES
from tests.support import with_passes


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with rt.device("cpu"):
        yield


@rt.kernel
def add(a: Array, b: Array, out: MutArray):
    i = thread.index_1d()
    if i < len(out):
        out[i] = a[i] + b[i]


@rt.kernel
def add_by_strides(a: Array, b: Array, out: MutArray):
    for i in grid.stride(len(out)):
        out[i] = a[i] + b[i]


@rt.kernel
def differences(a: Array, b: Array, out: MutArray):
    i = thread.index_1d()
    if 0 < i < len(out) - 1:
        out[i] = a[i - 1] - b[i + 1]


@rt.kernel
def blur(a: Array, out: MutArray):
    row, col = thread.index_2d()
    if row >= out.shape[0] or col >= out.shape[1]:
        return
    if row == 0 or col == 0 or row == a.shape[0] - 1 or col == a.shape[1] - 1:
        out[row, col] = -1
    else:
        total = a[row - 1, col] + a[row + 1, col]
        for shift in range(-1, 2):
            total += a[row, col + shift]
        out[row, col] = total


@pytest.mark.parametrize(
    ("kernel", "shape", "dtype"),
    [(differences, (999,), rt.f32), (add, (999,), rt.f16), (add_by_strides, (999,), i8), (blur, (99, 99), rt.f32)],
)
def test_the_loop_over_threads_is_vectorised_with_no_masks(kernel, shape, dtype):
    arrays = [np.zeros(shape, dtype) for _ in range(2 if kernel is blur else 3)]
    plan, machine = kernel.over(shape)._plan(arrays, {}), llvm._host_machine()
    generated = host.generate(plan.tailored(plan.device).program.kernel, plan.options.tuning)
    with llvm._parse(generated.text, machine, llvm.llvm.create_context()) as module:
        llvm._optimize(module, machine, 2)
        assert re.search(r"store <\d+ x (float|i16|i8)> %", str(module))


def test_edges_and_interior_agree_with_numpy():
    for shape in [(3, 3), (24, 96), (25, 97), (26, 98), (40, 1300)]:
        a = np.random.default_rng(0).integers(0, 99, shape)
        out, expected = np.zeros_like(a), np.full_like(a, -1)
        blur.over(shape)(a, out)
        expected[1:-1, 1:-1] = a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 1:-1] + a[1:-1, 2:]
        np.testing.assert_array_equal(out, expected)


def test_each_kind_of_comparison_is_exact_at_every_edge():
    @rt.kernel(block=4)
    def mark(out: MutArray[i32], n: int, big: u64):
        i = thread.index_1d()
        if i < n:
            out[0, i] = 1
        if i <= n:
            out[1, i] = 1
        if n - i > 9:
            out[2, i] = 1
        if i * -3 >= -n:
            out[3, i] = 1
        if i // 2 != n - 30:
            out[4, i] = 1
        if u8(i << 3) < 250:
            out[5, i] = 1
        if u64(i) * big < 2**63:
            out[6, i] = 1
        if i >= n + 1:
            return
        out[7, i] = 1

    i = np.arange(64)
    for kernel in (mark, with_passes(mark, NO_PASSES)):
        for n, big in [(n, big) for n in [*range(-2, 200)] for big in (1, 2**58, 2**64 - 1)]:
            out, wrapped = np.zeros((8, 64), i32), i.astype(u64) * u64(big)
            kernel[16](out, n, big)
            tests = [i < n, i <= n, n - i > 9, i * -3 >= -n, i // 2 != n - 30, (i << 3) % 256 < 250, wrapped < 2**63]
            np.testing.assert_array_equal(out, [*tests, i <= n])


def churned(value):
    """Enough work that vectorising pays."""
    for _ in range(12):
        value = value * value + 3
    return value


def load_between_stores(x, i, k):
    x[2 * i] = i32(i)
    x[2 * i + 1] = churned(x[2 * i + k])


def store_between_loads(x, i, k):
    x[2 * i + k] = x[2 * i] + 1
    x[2 * i] = churned(x[2 * i + 1])


def store_between_stores(x, i, k):
    x[2 * i] = churned(x[2 * i + 1])
    x[2 * i + k] = 5
    x[2 * i + 1] = 7


@pytest.mark.parametrize("step", [load_between_stores, store_between_loads, store_between_stores])
def test_a_threads_strided_accesses_keep_their_order(step):
    @rt.kernel
    def pairs(x: MutArray[i32], k: int):
        step(x, thread.index_1d(), k & 1)

    x, expected = np.arange(512, dtype=i32), np.arange(512, dtype=i32)
    for k in (0, 1):
        pairs.over(256)(x, k)
        step(expected, np.arange(256), k)
        np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("kernel", [add, add_by_strides])
def test_a_short_input_faults_at_its_end(kernel):
    full = np.ones(9999, i32)
    with pytest.raises(IndexError, match="9998"):
        kernel.over(9999)(full, full[:-1], np.zeros_like(full))


def test_a_thread_takes_its_turns_of_a_grid_stride_loop_once_each_and_in_order():
    @rt.kernel(block=8)
    def digits(out: MutArray, count: MutArray, n: int):
        me = thread.index_1d()
        for i in grid.stride(n):
            if i % 7 == 3:
                continue
            out[me] = out[me] * 31 + i
            atomic.add(count, 0, 1)

    for n in (-1, 0, 1, 39, 40, 41, 203):
        out, count, expected = np.zeros(40, int), np.zeros(1, int), np.zeros(40, int)
        digits[5](out, count, n)
        for i in (taken := [i for i in range(n) if i % 7 != 3]):
            expected[i % 40] = expected[i % 40] * 31 + i
        assert (out.tolist(), count[0]) == (expected.tolist(), len(taken))
