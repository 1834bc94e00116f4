import functools
import itertools
import re

import numpy as np
import pytest

import rutile as rt
from examples import blackwell_gemm
from rutile import Array, Const, MutArray, bf16, block, cluster, f8e4m3, f8e5m2, f16, f32, f64, i8, i32, tma, u8, warp
from rutile import tensor_core as tc
from rutile.language.tensor import fragments, tensor_memory_text, tiles
from rutile.tensor_core import warpgroup
from tests.language.tensor.support import case_name, small_integers
from tests.support import marked_line

DEVICES = ["cpu", "sanitizer"]


@rt.kernel(block=128, arch="sm_100")
def twice(a: Array, b: Array, out: MutArray, shape: Const, orders: Const):
    """Each warpgroup has 128 rows. The second of the loop's accumulators is left empty."""
    (n, k), groups = shape, block.dim.x // 128
    left = tc.shared((128 * groups, k), a.dtype, orders[0])
    right = tc.shared((k, n // cluster.size()), b.dtype, orders[1])
    tc.copy(left, a, (block.idx.x, 0))
    tc.copy(right, b, (0, cluster.rank()))
    block.sync()
    for turn in range(2):
        total = tc.tensor_memory((128, n), out.dtype, pair=cluster.size() > 1)
        for _ in range(2 - 2 * turn):
            total.mma(left.part((warpgroup.index(), 0), (128, k)), right)
        for j in range(n // 16):
            tc.store(out[turn], total.load(j, 16), (block.idx.x * 4 * groups + warp.index(), j))


@pytest.mark.parametrize(
    ("device", "types", "orders", "threads", "blocks"),
    [
        ("cpu", (f32, f32), "CF", 128, 1),
        ("cpu", (u8, i8), "FC", 256, 2),
        ("sanitizer", (f8e5m2, f8e4m3), "CC", 128, 1),
        ("sanitizer", (bf16, bf16), "FF", 128, 2),
    ],
    ids=["tf32", "integers in a pair", "8-bit floats", "bf16 in a pair"],
)
def test_products_add_up_from_zero(device, types, orders, threads, blocks):
    a, b = small_integers((threads * blocks, 32), types[0], orders[0]), small_integers((32, 32), types[1], orders[1])
    expected = 2 * a.astype(f64) @ b.astype(f64)
    if types[0] is f32:
        a *= f32(1 + 2**-11)  # which tf32 drops
    out = np.ones((2, *expected.shape), i32 if types[0] is u8 else f32)
    with rt.device(device):
        twice.options(block=threads, cluster=blocks)[blocks](a, b, out, (32, 32), tuple(orders))
    np.testing.assert_array_equal(out, [expected, 0 * expected])


def test_the_example_for_sm_100(assembler):
    a, b, out = (np.zeros(shape, f16) for shape in [(256, 512), (512, 256), (256, 256)])
    compiled = blackwell_gemm.gemm[2, 1].compile(a, b, out)
    assert (compiled.arch, compiled.resources.spill_bytes, compiled.resources.local_bytes) == ("sm_100a", 0, 0)
    assert set(re.findall(r"cta_group::\d", compiled.ptx)) == {"cta_group::2"}
    for once in "tcgen05.alloc", "tcgen05.relinquish", "tcgen05.dealloc", "clusterlaunchcontrol.try_cancel", "\tret;":
        assert compiled.ptx.count(once) == 1
    steps = r"barrier\.cluster\.wait|tcgen05\.(?:alloc|dealloc|fence::\w+)"
    around = ["tcgen05.fence::before_thread_sync", "barrier.cluster.wait", "tcgen05.fence::after_thread_sync"]
    found = re.findall(steps, compiled.ptx)
    assert found[:5] == ["barrier.cluster.wait", "tcgen05.alloc", *around]
    assert found[: found.index("tcgen05.dealloc")][-3:] == around


@rt.kernel(block=256, arch="sm_100")
def two_accumulators(out: MutArray[f32], stop: int):
    tile = tc.shared((128, 16), f16)
    for at in range(rt.thread.idx.x, 128 * 16, 256):
        tile[divmod(at, 16)] = 1
    block.sync()
    wide, narrow = tc.tensor_memory((128, 48), f32), tc.tensor_memory((128, 16), f32)
    if stop == 1:
        return
    if stop == 2:
        raise ValueError
    narrow.mma(tile, tile.part((0, 0), (16, 16)))
    tc.store(out, narrow.load(0, 8).map(max, wide.load(0, 8)), (warp.index(), 0))


def test_one_allocation_holds_all_and_is_freed_on_every_path(assembler):
    compiled = two_accumulators[1].compile(np.zeros((256, 8), f32), 0)
    assert re.findall(r"tcgen05\.(\w*alloc)\.cta_group::1.* (\d+);", compiled.ptx) == [
        ("alloc", "256"),
        ("dealloc", "256"),
    ]
    assert compiled.ptx.count("\tret;") == 1
    assert 3 * (compiled.resources.shared_bytes + 1024) > 228 * 1024, "a third block would wait for columns"


def described(descriptor, start, is_transposed, size, outer, inner):
    """Where the hardware finds an element, by the canonical layouts of the PTX manual."""
    assert descriptor >> 46 & 0x7FFF == 1
    swizzle = {0: 16, 6: 32, 4: 64, 2: 128}[descriptor >> 61]
    first, leading, stride = (16 * (descriptor >> at & 0x3FFF) for at in (0, 16, 32))
    if not is_transposed:
        along = inner * size if swizzle > 16 else inner * size // 16 * leading + inner * size % 16
        address = outer // 8 * stride + outer % 8 * swizzle + along
    else:
        across, down = (leading, stride) if swizzle > 16 else (stride, leading)
        address = outer * size // swizzle * across + outer * size % swizzle + inner // 8 * down + inner % 8 * swizzle
    address += start + first
    return address ^ (address >> 3 & swizzle - 16)


@pytest.mark.parametrize("dtype", [f16, i8, f32], ids=case_name)
def test_descriptors_find_each_element_of_a_tile(dtype):
    size, depth = np.dtype(dtype).itemsize, 256 // np.dtype(dtype).itemsize
    plan = tensor_memory_text.plan_of((128, 128), i32 if dtype is i8 else f32, None, False, 128, (1, 1, 1))
    for order, swizzle in itertools.product("C" if dtype is f32 else "CF", (16, 32, 64, 128)):
        form = tiles._form_of(tc.Layout((128, depth), dtype, order, swizzle))
        text, _ = tensor_memory_text.for_a_product(plan, form, form._replace(is_transposed=not form.is_transposed))
        words = re.findall(r"low, low, (\w+); mov.b64 \w+, \{low, (\w+)\}", text)
        assert len(words) == 16
        assert words[::2] == words[1::2]
        outer, inner = np.indices((128, 32 // size))
        for step, (low, high) in enumerate(words[::2]):
            found = described(int(high, 0) << 32 | int(low, 0), 1024, order == "F", size, outer, inner)
            row, column = (outer, inner + step * 32 // size)[:: -1 if order == "F" else 1]
            panel, byte = np.divmod(column * size, swizzle)
            within = byte ^ (row * swizzle >> 3 & swizzle - 16)
            np.testing.assert_array_equal(found, 1024 + (panel * form.rows + row) * swizzle + within)


@pytest.mark.parametrize(
    ("types", "orders", "pair", "instruction"),
    [  # M / 16, N / 8, the transposes of B and A, negation, the types of B, A and D, saturation and sparsity
        ((f16, f16), "CF", False, ("1.kind::f16", 0b01000_0_001000_00_00_000_000_0_01_0000)),
        ((bf16, bf16), "CC", True, ("2.kind::f16", 0b10000_0_001000_10_00_001_001_0_01_0000)),
        ((f32, f32), "CF", False, ("1.kind::tf32", 0b01000_0_001000_00_00_010_010_0_01_0000)),
        ((f8e5m2, f8e4m3), "FF", False, ("1.kind::f8f6f4", 0b01000_0_001000_01_00_000_001_0_01_0000)),
        ((u8, i8), "CF", True, ("2.kind::i8", 0b10000_0_001000_00_00_001_000_0_10_0000)),
    ],
)
def test_the_instruction_descriptor(types, orders, pair, instruction):
    plan = tensor_memory_text.plan_of((128, 64), i32 if types[0] is u8 else f32, None, pair, 128, (2, 1, 1))
    shapes = (128, 32), (32, 64 // plan.blocks)
    forms = (tiles._form_of(tc.Layout(*layout)) for layout in zip(shapes, types, orders, strict=True))
    text, _ = tensor_memory_text.for_a_product(plan, *forms)
    found = re.findall(r"cta_group::(\S+) \[\$0\], left, right, (\w+), (\w+);", text)
    assert {(kind, int(bits, 0)) for kind, bits, _ in found} == {instruction}
    assert [adds for *_, adds in found] == ["adds", *"1" * (len(found) - 1)]


def test_a_load_puts_each_register_where_a_fragment_has_it():
    plan = tensor_memory_text.plan_of((128, 48), f32, None, False, 128, (1, 1, 1))
    spread, found = tensor_memory_text.spread_of_a_load(plan, 48), {}
    for offset, registers in re.findall(r"(0x\w+); tcgen05.ld\S+ \{(.*?)\}", tensor_memory_text.for_a_load(spread)):
        top, left = divmod(int(offset, 0), 1 << 16)
        for at, register in enumerate(registers.split(", ")):
            found[int(register[1:])] = top + at // 2 % 2 * 8, left + at // 4 * 8 + at % 2
    assert found == dict(enumerate(fragments.offsets(spread)))


def ones(shape, dtype=f16, order="C"):
    tile = tc.shared(shape, dtype, order)
    for at in range(rt.thread.idx.x, shape[0] * shape[1], block.dim.x):
        tile[divmod(at, shape[1])] = 1
    block.sync()
    return tile


def only_one_block_of_the_pair():
    a, b, total = ones((128, 16)), ones((16, 16)), tc.tensor_memory((128, 32), f32, pair=True)
    if cluster.rank() == 0:
        total.mma(a, b)
    cluster.sync()


def different_parts_in_the_pair():
    a, b, total = ones((128, 16)), ones((16, 32), order="F"), tc.tensor_memory((128, 32), f32, pair=True)
    total.mma(a, b.part((0, cluster.rank()), (16, 16)))


def overwrites_an_operand():
    a, b, total = ones((128, 16)), ones((16, 16)), tc.tensor_memory((128, 16), f32)
    total.mma(a, b)
    a[rt.thread.idx.x, 0] = 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("function", "error"),
    [
        (only_one_block_of_the_pair, rt.DivergenceError),
        (different_parts_in_the_pair, rt.DivergenceError),
        (overwrites_an_operand, rt.RaceError),
    ],
    ids=case_name,
)
def test_unsafe_uses_are_refused(device, function, error):
    with rt.device(device), pytest.raises(error):
        rt.kernel(block=128, cluster=2, arch="sm_100")(function)[2]()


def starves_one_block(x):
    pipe = tma.pipeline(1, tc.Layout((8, 8), f16))
    a, b, total = ones((128, 16)), ones((16, 16)), tc.tensor_memory((128, 32), f32, pair=True)
    if cluster.rank() == 1:
        with pipe.consume():
            pass
        with pipe.produce() as (tile,):
            tc.copy(tile, x, (0, 0))
    total.mma(a, b)


def test_a_deadlock_in_one_block_of_a_pair_ends_both():
    with rt.device("cpu"), pytest.raises(RuntimeError, match="deadlock"):
        rt.kernel(block=128, cluster=2, arch="sm_100")(starves_one_block)[2](np.zeros((8, 8), f16))


def too_many_columns():
    for total in tc.tensor_memory((128, 256), f32), tc.tensor_memory((128, 16), f32):  # here
        total.load(0, 8)


def unrolled():
    for total in [tc.tensor_memory((128, 16), f32) for _ in range(2)]:  # here
        total.load(0, 8)


def paired_and_not():
    for total in tc.tensor_memory((128, 32), f32), tc.tensor_memory((128, 32), f32, pair=True):  # here
        total.load(0, 8)


def each_lane_chooses():
    odd = tc.tensor_memory((128, 16), f32)
    even = tc.tensor_memory((128, 16), f32)
    (odd if rt.thread.idx.x % 2 else even).load(0, 8)  # here


def slots_out_of_step():
    pipe = tma.pipeline(2, tc.Layout((128, 16), f16), tc.Layout((16, 16), f16))
    with pipe.consume() as operands:
        tc.tensor_memory((128, 32), f32, pair=True).mma(*operands)  # here


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (too_many_columns, "576 columns"),
        (unrolled, "only one piece of memory"),
        (paired_and_not, "or none"),
        (each_lane_chooses, "must be known"),
        (slots_out_of_step, "across_cluster=True"),
    ],
    ids=case_name,
)
def test_what_the_hardware_cannot_allocate_is_refused(function, message):
    with rt.device("cpu"), pytest.raises(rt.CompileError, match=message) as caught:
        rt.kernel(block=256, cluster=2, arch="sm_100")(function)[2]()
    assert f":{marked_line(function)}:" in str(caught.value)


def test_bad_shapes_and_types_are_refused():
    plan = functools.partial(tensor_memory_text.plan_of, threads=256, cluster=(3, 2, 1))
    good = plan((128, 32), f32, None, False)

    def product(dtype, b_shape, order="F"):
        layouts = tc.Layout((128, 32), dtype), tc.Layout(b_shape, dtype, order)
        return tensor_memory_text.depth_of(good, *map(tiles._form_of, layouts))

    for call, message in [
        (lambda: plan((64, 32), f32, None, False), "shape must be"),
        (lambda: plan((128, 32), f16, None, False), "f32 or i32"),
        (lambda: plan((128, 32), f32, range(2, 6), False), "whole warpgroups"),
        (lambda: plan((128, 32), f32, None, True), "clusters of pairs"),
        (lambda: product(f16, (32, 16)), "cannot add"),
        (lambda: product(i8, (32, 32)), "must hold i32"),
        (lambda: product(f32, (32, 32), "C"), 'order "F"'),
        (lambda: tensor_memory_text.spread_of_a_load(good, 24), "divides 32"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_other_gpus_are_refused():
    with pytest.raises(rt.CompileError, match="tensor memory needs sm_100 or sm_103 or sm_110"):
        rt.kernel(block=128, arch="sm_120")(lambda: tc.tensor_memory((128, 16), f32).load(0, 8) and None)[1].compile()
