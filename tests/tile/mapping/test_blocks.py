import re

import numpy as np
import pytest

import rutile as rt
from examples import tiles
from rutile import bf16, f16, f32, i8, i32, tile, u8
from rutile.devices import selection
from rutile.prove import prover
from tests.tile import programs
from tests.tile.running import whole_numbers


def for_architecture(kernel, arch):
    own = selection.current_device().architecture
    if own and arch == "sm_90" and own.capability != 90:
        pytest.skip("needs sm_90")
    return kernel.options(arch=arch)


def check_random_program(case, import_source):
    wanted = programs.expected(case)
    kernel = for_architecture(tile.kernel(import_source(case.source).program), case.arch)
    kernel(tile.partition(case.out, case.tile_shape), *case.arrays)
    np.testing.assert_array_equal(case.out, wanted, case.source)


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(seed, import_source):
    check_random_program(programs.case(seed, 256), import_source)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(100, 160))
def test_larger_random_programs(seed, import_source):
    check_random_program(programs.case(seed), import_source)


@tile.kernel
def product(a, b, out, depth: rt.Const[int]):
    (i, j), (m, n), total = out.index, out.tile_shape, out.load()
    for k in range(rt.cdiv(a.shape[1], depth)):
        total = tile.mma(tile.load(a, (i, k), (m, depth)), tile.load(b, (k, j), (depth, n)), total)
    out.store(total)


@pytest.mark.gpu
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("dtypes", "orders", "piece", "sizes"),
    [
        ((bf16, bf16, f32), "CC", (128, 256), (3000, 2056, 520)),
        ((f16, f16, f32), "FF", (256, 64), (1000, 777, 523)),
        ((f16, f16, f32), "CF", (64, 128), (1000, 776, 520)),
        ((bf16, bf16, f32), "FC", (48, 24), (1000, 776, 520)),
        ((i8, i8, i32), "CC", (128, 128), (1008, 784, 528)),
        ((i8, u8, i32), "CF", (64, 64), (1008, 784, 528)),
        ((rt.f8e4m3, rt.f8e5m2, f32), "CF", (64, 64), (256, 256, 128)),
        ((f32, f32, f32), "CC", (128, 64), (1000, 777, 523)),
    ],
)
def test_products(arch, dtypes, orders, piece, sizes):
    m, n, k = sizes
    a, b = np.asarray(whole_numbers((m, k), dtypes[0]), order=orders[0]), abs(whole_numbers((k, n), i8, 1))
    b, out = b.astype(dtypes[1], orders[1]), whole_numbers((m, n), dtypes[2], 2)
    wanted = out + a.astype(f32) @ b.astype(f32)
    for_architecture(product, arch)(a, b, tile.partition(out, piece), 64)
    np.testing.assert_array_equal(out, wanted)


@pytest.mark.gpu
@pytest.mark.parametrize(("piece", "order"), [((128, 256), "C"), ((256, 64), "F"), ((64, 256), "C")])
def test_accumulators_leave_by_tma(piece, order):
    a, b, room = whole_numbers((2500, 72), bf16), whole_numbers((72, 2504), bf16), np.ones((2504, 2504), bf16, order)
    for_architecture(tiles.matmul, "sm_90")(a, b[:, :2501], tile.partition(room[:2500, :2501], piece))
    wanted = np.ones_like(room)
    wanted[:2500, :2501] = a.astype(f32) @ b[:, :2501].astype(f32)
    np.testing.assert_array_equal(room, wanted)


def test_a_block_runs_programs_in_turn_and_gives_back_its_slots():
    @tile.kernel(arch="sm_80")
    def until(a, b, out):
        (i, j), total = out.index, tile.zeros((16, 16), f32)
        left = tile.load(a, (i, 0), (16, 16))
        for k in range(9):
            total = tile.mma(left, tile.load(b, (k, j), (16, 16)), total)
            if k == i + j:
                out.store(total.T)
                return
        out.store(-1)

    a, b, out = whole_numbers((160, 16), f16), whole_numbers((144, 32), f16), np.zeros((160, 32), f32)
    arguments = a, b, tile.partition(out, (16, 16))
    launch = until._launch_for(arguments, {})
    until._launch_of((3, 1, 1), launch.block)(*arguments)
    for i, j in np.ndindex(10, 2):
        rows = sum(b[16 * k :][:16, 16 * j :][:, :16].astype(f32) for k in range(min(i + j + 1, 9)))
        wanted = (a[16 * i :][:16].astype(f32) @ rows).T if i + j < 9 else -1
        np.testing.assert_array_equal(out[16 * i :][:16, 16 * j :][:, :16], wanted)


def test_a_fault_in_a_pipelined_kernel_is_raised():
    @tile.kernel(arch="sm_80")
    def bounded(a, out):
        total = tile.zeros((16, 16), f32)
        for k in range(20):
            total = tile.mma(tile.load(a, (0, k), (16, 16)), tile.load(a, (0, k), (16, 16)).T, total)
            if tile.max(total) > 40:
                raise OverflowError("too large")
        out.store(total)

    with pytest.raises(OverflowError, match="too large"):
        bounded(np.ones((16, 320), f16), tile.partition(np.zeros((16, 16), f32), (16, 16)))


def test_a_failure_that_no_tile_decides_ends_the_block():
    @tile.kernel(arch="sm_80")
    def endless(a, turns: int, last: int, out):
        assert turns < 1000, "too many"
        total = tile.zeros((16, 16), f32)
        for k in range(turns):
            total = tile.mma(tile.load(a, (0, k), (16, 16)), tile.load(a, (k, 0), (16, 16)), total)
            if k == last:
                return out.store(total)
        raise LookupError("no last turn")

    a, out = np.ones((32, 32), f16), tile.partition(np.zeros((16, 16), f32), (16, 16))
    with pytest.raises(AssertionError, match="too many"):
        endless(a, 10**12, -1, out)
    with pytest.raises(LookupError, match="no last turn"):
        endless(a, 20, -1, out)
    endless(a, 20, 1, out)
    assert (out.array == 32).all()


@pytest.mark.parametrize(
    ("arch", "length", "wanted"),
    [
        ("sm_90", 512, ["cp.async.bulk.tensor.2d.shared", "cp.async.bulk.tensor.2d.global", "wgmma", "setmaxnreg"]),
        ("sm_90", 511, ["cp.async.cg", "wgmma"]),
        ("sm_86", 512, ["cp.async.cg", "mma.sync"]),
    ],
)
def test_the_instructions_of_a_product(arch, length, wanted):
    a, b, out = (np.empty((length, length), bf16) for _ in range(3))
    compiled = tiles.matmul.options(arch=arch).compile(a, b, tile.partition(out, (128, 64)))
    assert [name for name in wanted if name not in compiled.ptx] == []
    assert {compiled.ledger[row].status for row in ("ownership", "races", "barriers", "bounds")} == {"proved"}


def test_rows_move_in_wide_accesses_and_are_reduced_by_shuffles():
    x, out = np.empty((64, 256), bf16), np.empty((64, 256), bf16)
    ptx = tiles.softmax.compile(x, tile.partition(out, (4, 256))).ptx
    assert re.search(r"ld\.global\.nc\.v4\.b32", ptx)
    assert re.search(r"st\.global\.v4\.b32", ptx)
    assert "shfl.sync" in ptx
    assert ".shared" not in ptx


def test_the_prover_agrees_that_threads_do_not_race():
    @tile.kernel
    def moves(out):
        for _ in range(2):
            piece = out.load()
            out.store(tile.cumsum(piece.T, 0) + tile.sum(piece, 0))

    arguments = (tile.partition(np.zeros((96, 32), i32), (32, 32)),)
    plan = moves._launch_for(arguments, {})._plan(arguments, {})
    assert prover.prove(plan.variant.program.as_written, plan.numbers).cover(plan.numbers)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "piece"), [(rt.f64, (128, 128)), (f32, (256, 256)), (bf16, (64, 64))])
def test_tiles_larger_than_shared_memory_are_transposed(dtype, piece):
    @tile.kernel
    def transpose(x, out):
        out.store(tile.load(x, out.index[::-1], out.tile_shape[::-1]).T)

    x, out = np.random.default_rng(0).standard_normal((300, 520)).astype(dtype), np.zeros((520, 300), dtype)
    transpose(x, tile.partition(out, piece))
    np.testing.assert_array_equal(out, x.T)
