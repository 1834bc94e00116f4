"""Each extern here has a Python body, so on a GPU the same tests hold the C++ against it."""

import ctypes
import re
from collections.abc import Callable

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, i32, thread, warp
from rutile.devices.selection import current_device
from tests.support import marked_line, refusal

pytestmark = pytest.mark.usefixtures("assembler")

SOURCE = """
__device__ float square(float x) { return x * x; }
__device__ int across_warp(int x) {
    for (int step = 16; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
    return x;
}
__device__ int across_block(int x) {
    __shared__ int total;
    if (!threadIdx.x) total = 0;
    __syncthreads();
    atomicAdd(&total, x);
    __syncthreads();
    int result = total;
    __syncthreads();
    return result;
}
__device__ int row() { return blockIdx.y; }
__device__ void twice(const float* __restrict__ from, float* to, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) to[i] = 2 * from[i];
}
__device__ void zero(int* to) { to[threadIdx.x] = 0; }
"""


def extern(body):
    return rt.extern(body.__name__, SOURCE, body)


@extern
def square(x: f32) -> f32:
    return x * x


@extern
def across_warp(x: i32) -> i32:
    return warp.sum(x)


@extern
def across_block(x: i32) -> i32:
    return block.sum(x)


@extern
def row() -> i32:
    return block.idx.y


@extern
def twice(source: Array[f32], target: MutArray[f32], count: i32 = 4) -> None:
    for i in range(thread.idx.x, count, block.dim.x):
        target[i] = 2 * source[i]


@extern
def zero(target: MutArray[i32]) -> None:
    target[thread.idx.x] = 0


@pytest.fixture(params=["compiled", "sanitizer"])
def _each_way(request):
    with rt.device("sanitizer") if request.param == "sanitizer" else rt.device():
        yield


def statuses(ledger):
    return [ledger[name].status for name in ("ownership", "races", "barriers", "bounds")]


@pytest.mark.usefixtures("_each_way")
def test_values_need_no_unsafe_and_may_hold_collectives():
    @rt.kernel(block=64)
    def kernel(function, x: Array[i32], out: MutArray[f32]):
        t = thread.idx.x
        for turn in range(len(out)):
            total = across_block(x[t] + turn) + across_block(1) + across_warp(x=x[t])
            out[turn, t] = total + function(x[t]) if t % 3 else total

    x, out = np.arange(64, dtype=i32), np.zeros((2, 64), f32)
    kernel[1](square, x, out)
    first = x.sum() + 64 + x.reshape(2, 32).sum(1).repeat(32) + np.where(x % 3, x * x, 0)
    np.testing.assert_array_equal(out, [first, first + 64])


@pytest.mark.usefixtures("_each_way")
def test_pointers_reach_every_space_and_what_only_the_extern_writes_comes_back():
    @rt.kernel(block=32)
    def kernel(x: Array[f32], out):
        tile, own = block.shared((2, 40), f32), thread.local(40, f32)
        with rt.unsafe("each thread has elements of its own"):
            twice(x[block.idx.x, 2:], tile[1], 40)
            twice(tile[1], own, count=40)
            twice(own, out[block.idx.x].reshape(40), 40)

    x, out = np.arange(126, dtype=f32).reshape(3, 42), np.zeros((3, 5, 8), f32)
    kernel[3](x, out)
    np.testing.assert_array_equal(out.reshape(3, 40), 8 * x[:, 2:])


def test_every_type_of_number_crosses_both_ways():
    types = {
        "bool": np.bool_, "char": rt.i8, "unsigned char": rt.u8, "short": rt.i16, "unsigned short": rt.u16,
        "unsigned": rt.u32, "long": rt.i64, "unsigned long long": rt.u64, "double": rt.f64, "__half": rt.f16,
        "__nv_bfloat16": rt.bf16, "float2": rt.c64, "complex<double>": rt.c128,
    }  # fmt: skip
    source = """
    struct __half { unsigned short bits; };
    struct __nv_bfloat16 { unsigned short bits; };
    template <class T> struct complex { T re, im; __device__ T imag() { return im; } };
    template <class T> __device__ T pick(bool first, T a, const T& b) { return first ? a : b; }
    __device__ long widen(signed char a, unsigned char b, short c) { return long(a) * 1000000 + b * 1000 + c; }
    """

    def picker(name, type):
        def pick(first: bool, a: type, b: type) -> type:
            return a if first else b

        return rt.extern(f"pick<{name}>", source, pick)

    def in_python(a: rt.i8, b: rt.u8, c: rt.i16) -> int:
        return int(a) * 1000000 + int(b) * 1000 + int(c)

    pickers, widen = [picker(*pair) for pair in types.items()], rt.extern("widen", source, in_python)

    @rt.kernel(block=2)
    def kernel(given, out, wide):
        t = thread.idx.x
        for at in rt.unroll(range(len(pickers))):
            out[at][t] = pickers[at](t == 1, given[at][0], given[at][1])
        wide[t] = widen(given[1][t], given[2][t], given[3][t])

    given = tuple(
        np.array([-3 - 2j, 0 + 1j] if "c" in np.dtype(type).kind else [-3, 0]).astype(type) for type in types.values()
    )
    out, wide = tuple(map(np.ones_like, given)), np.zeros(2, np.int64)
    kernel[1](given, out, wide)
    assert [each.tobytes() for each in out] == [each[::-1].tobytes() for each in given]
    assert wide.tolist() == [-3000000 + 253000 - 3, 0]


def test_sources_with_the_same_names_stay_apart_and_one_source_shares_its_variables():
    def library(step):
        source = f"""
        __shared__ int count;
        extern "C" __device__ __noinline__ int add(int x) {{ return count += x * {step}; }}
        __device__ void reset() {{ count = 0; }}
        """
        return rt.extern("reset", source, ((), None)), rt.extern("add", source, Callable[[i32], i32])

    (reset_ones, add_ones), (reset_tens, add_tens) = library(1), library(10)

    @rt.kernel(block=1)
    def kernel(out):
        reset_ones()
        reset_tens()
        add_ones(1)
        add_tens(2)
        out[0] = add_ones(3) + add_tens(4)

    out = np.zeros(1, i32)
    assert len(re.findall(r"\.shared .* count", kernel[1].compile(out).ptx)) == 2
    for device in "cpu", "sanitizer":
        with rt.device(device), pytest.raises(rt.CompileError, match=r"`reset` is CUDA C\+\+, so it needs a GPU"):
            kernel[1](out)
    if current_device().is_gpu:
        kernel[1](out)
        assert out[0] == 64


def test_the_ledger_claims_what_the_ptx_shows():
    @rt.kernel(block=64)
    def kernel(function, out):
        out[thread.idx.x] = function(1)

    def with_a_pointer(x):
        with rt.unsafe("it has room"):
            zero(thread.local(64, i32))
        return x

    out = np.zeros(64, f32)
    assert statuses(kernel[1].check(square, out)) == ["proved", "proved", "proved", "checked at launch"]
    assert statuses(kernel[1].check(across_warp, out)) == ["proved", "proved", "assumed", "checked at launch"]
    assert statuses(kernel[1].check(across_block, out)) == ["assumed"] * 4
    ledger = kernel[1].check(with_a_pointer, out)
    assert statuses(ledger) == ["assumed"] * 4
    assert re.match(r"`unsafe` on line \d+: it has room\nthe extern `zero` on line \d+ is not", ledger["races"].detail)


def test_reading_at_an_address_that_came_as_a_number_is_not_proved():
    source = """
    __device__ float at(long long address) { return *(const float*)address; }
    __device__ float wave(long long x) { return sinf(x); }
    """

    @rt.kernel(block=64)
    def kernel(function, address: int, out):
        out[thread.idx.x] = function(address)

    def rows(name):
        return statuses(kernel[1].check(rt.extern(name, source, ((int,), f32)), 0, np.zeros(64, f32)))

    assert (rows("wave"), rows("at")) == (["proved", "proved", "proved", "assumed"], ["assumed"] * 4)


def test_a_collective_must_be_reached_by_its_whole_group():
    def collective_only_in_cpp(name):
        return rt.extern(name, SOURCE, ((i32,), i32))

    @rt.kernel(block=64)
    def kernel(function, limit: rt.Const[int], out):
        if thread.idx.x < limit:
            out[thread.idx.x] = function(1)  # here

    out, warps, blocks = (
        np.zeros(64, i32),
        collective_only_in_cpp("across_warp"),
        collective_only_in_cpp("across_block"),
    )
    kernel[1].check(warps, 32, out)
    for function, limit in (warps, 20), (blocks, 32):
        with pytest.raises(rt.DivergenceError) as caught:
            kernel[1].check(function, limit, out)
        assert caught.value.lines[0] == marked_line(kernel)


def test_nothing_is_assumed_of_results_or_of_what_a_pointer_reached():
    def by_result(out):
        out[across_warp(1) + thread.idx.x] = 1

    def by_memory(places, out):
        t = thread.idx.x
        with rt.unsafe("each thread has an element"):
            zero(places)
        out[places[0] + t] = 1

    def by_tickets(counter, out):
        with rt.unsafe("each thread has an element"):
            zero(counter)
        out[atomic.add(counter, 0, 1)] = 1

    def by_a_barrier_of_the_body(out):
        out[thread.idx.x] = 1
        across_block(1)
        out[31 - thread.idx.x] = 2

    for function in by_result, by_memory, by_tickets, by_a_barrier_of_the_body:
        arrays = [np.zeros(64, i32) for _ in range(function.__code__.co_argcount)]
        with pytest.raises((rt.RaceError, rt.UnprovedError)):
            rt.kernel(block=32)(function)[1].check(*arrays)


def test_an_extern_may_be_what_tells_blocks_apart():
    @rt.kernel(block=1)
    def kernel(function, out):
        atomic.add(out, 0, function())

    out = np.zeros(1, i32)
    kernel[1, 4](row, out)
    assert out[0] == 6
    kernel[1, 4].check(rt.extern("row", SOURCE, ((), i32)), out)
    with pytest.raises(rt.LaunchError, match="never reads"):
        kernel[1, 1, 4].check(rt.extern("row", SOURCE, ((), i32)), out)


def test_code_that_does_more_on_another_architecture_than_was_proved_is_refused():
    source = "__device__ int f(int x) {\n#if __CUDA_ARCH__ == 890\n__syncthreads();\n#endif\nreturn x; }"
    function = rt.extern("f", source, ((i32,), i32))

    @rt.kernel(arch="sm_89")
    def kernel():
        function(1)

    with pytest.raises(rt.CompileError, match="the proof did not allow for"):
        kernel[1].compile()


def test_calls_are_inlined_and_neither_dropped_nor_coarsened():
    @rt.kernel
    def kernel(x: Array[f32], out: MutArray[f32]):
        i = thread.index_1d()
        across_warp(1)
        if i < len(x):
            out[i] = square(square(x[i]))

    x = np.zeros(1 << 20, f32)
    compiled = kernel.over(len(x)).compile(x, x.copy())
    assert (compiled.ptx.count("shfl.sync.bfly"), compiled.ptx.count("mul.f32")) == (5, 2)
    assert "call.uni" not in compiled.ptx
    assert "merged blocks" not in compiled.ir
    assert "mul.f32" not in kernel.options(fma=False).over(len(x)).compile(x, x.copy()).ptx


@pytest.mark.usefixtures("_each_way")
def test_a_bad_pointer_is_a_fault_and_is_never_passed():
    @rt.kernel(block=4)
    def kernel(x: Array[f32], at: int, step: int, out: MutArray[f32]):
        assert len(out) >= 4
        with rt.unsafe("both have four elements"):
            twice(x[at, ::step], out)

    x, memory = rt.full((2, 8), 1, f32), rt.zeros(8, f32)
    cases = [
        (ValueError, "argument `source` must be contiguous", (x, 0, 2, memory[:4])),
        (ValueError, "argument `target` must be contiguous", (x, 0, 1, memory[::2])),
        (IndexError, "out of bounds", (x, 1 << 40, 1, memory[:4])),
        (AssertionError, "len", (x, 0, 1, memory[:2])),
    ]
    for kind, message, arguments in cases:
        with pytest.raises(kind, match=message):
            kernel[1](*arguments) or rt.synchronize()
    assert not memory.numpy().any()


@pytest.mark.usefixtures("_each_way")
def test_wrong_calls():
    def outside_unsafe(x):
        zero(x)

    def through_a_shared_borrow(x: Array[i32]):
        with rt.unsafe("it is not"):
            zero(x)

    def wrong_element(x):
        with rt.unsafe("it is not"):
            twice(x, x)

    def not_an_array(x):
        with rt.unsafe("it is not"):
            zero(x[0])

    x = np.zeros(4, i32)
    assert "needs `rt.unsafe`" in str(refusal(outside_unsafe, x))
    assert "read-only" in str(refusal(through_a_shared_borrow, x, error=rt.OwnershipError))
    assert "takes an array of `f32` for `source`, but this is an array of `i32`" in str(refusal(wrong_element, x))
    assert "not an array" in str(refusal(not_an_array, x))
    assert "takes `i32` for `x`, but this is `float`" in str(refusal(lambda: across_warp(1.5)))
    assert "wrong arguments for `square`" in str(refusal(lambda: square()))
    with pytest.raises(rt.Error, match="only inside a kernel"):
        square(1)


def test_a_new_extern_in_a_global_recompiles(import_source):
    module = import_source(
        "import rutile as rt\n"
        "def make(n): return rt.extern('f', '__device__ int f() { return N; }', ((), rt.i32), defines={'N': n})\n"
        "@rt.kernel(block=1)\n"
        "def kernel(out): out[0] = function()\n"
    )
    for number in 1234, 5678:
        module.function = module.make(number)
        assert str(number) in module.kernel[1].compile(np.zeros(1, i32)).ptx


def test_inlining_copes_with_branches_stacks_and_parts_of_words():
    source = """
    __device__ int pick(long x) {
        int table[9], high = x >> 32;
        for (int i = 0; i < 9; i++) table[i] = i * i + high;
        if (high % 3 == 0) return -1;
        return table[(x >> 8 & 255) % 9];
    }"""

    def in_python(x: int) -> i32:
        return -1 if (x >> 32) % 3 == 0 else ((x >> 8 & 255) % 9) ** 2 + (x >> 32)

    pick = rt.extern("pick", source, in_python)

    @rt.kernel(block=64)
    def kernel(x: Array[int], out: MutArray[i32]):
        for turn in range(len(out)):
            out[turn, thread.idx.x] = pick(x[thread.idx.x] + (turn << 32)) * pick(x[0])

    x, out = np.arange(1, 65) * 0x1_0000_0700, np.zeros((2, 64), i32)
    kernel[1](x, out)
    assert "call.uni" not in kernel[1].compile(x, out).ptx
    assert out.tolist() == [[in_python(each + (turn << 32)) * in_python(x[0]) for each in x] for turn in range(2)]


def test_an_audit_runs_the_body_too():
    @rt.kernel(block=4)
    def kernel(x: Array[f32], out: MutArray[f32]):
        out[thread.idx.x] = square(x[thread.idx.x])

    ledger = kernel[1].audit(lambda x: x * x, np.arange(4, dtype=f32), np.zeros(4, f32))
    assert ledger["compiler"].status == ledger["algorithm"].status == "passed"


def test_a_saved_kernel_holds_its_externs(tmp_path):
    only_in_cpp = rt.extern("square", SOURCE, ((f32,), f32))

    @rt.kernel(block=4)
    def kernel(x: MutArray[f32]):
        x[thread.idx.x] = only_in_cpp(x[thread.idx.x])

    x = np.arange(4, dtype=f32)
    kernel[1].compile(x).save(tmp_path / "kernel")
    loaded = rt.load_kernel(tmp_path / "kernel")
    assert "mul.f32" in loaded[1].compile(x).ptx
    with rt.device("cpu"), pytest.raises(rt.Error, match="no code for the CPU"):
        loaded[1](x)
    if current_device().is_gpu:
        loaded[1](x)
        assert x.tolist() == [0, 1, 4, 9]


@pytest.mark.gpu
def test_printf_and_maths_and_shared_memory_beside_a_sized_array(capfd):
    source = """
    __device__ double f(double x) {
        __shared__ volatile double kept[64];
        kept[threadIdx.x] = pow(x, 2.5) + sin(x);
        return kept[threadIdx.x];
    }
    __device__ void say(int x) { printf("said %d\\n", x); }
    """
    function, say = rt.extern("f", source, ((float,), float)), rt.extern("say", source, ((i32,), None))

    @rt.kernel(block=1)
    def kernel(x, size):
        tile = block.shared(size, float)
        tile[size - 1] = function(x[0]) - x[0] ** 2.5 - np.sin(x[0])
        x[0] = tile[size - 1]
        say(7)

    x = np.array([3.0])
    kernel[1](x, 10_000)
    rt.synchronize()
    ctypes.CDLL(None).fflush(None)
    assert abs(x[0]) < 1e-12
    assert "said 7" in capfd.readouterr().out
