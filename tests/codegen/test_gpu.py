"""What the PTX says. None of this needs a GPU."""

import math
import re

import numpy as np
import pytest

import rutile as rt
from benchmarks import in_rutile
from rutile import Array, MutArray, atomic, block, f32, thread, warp
from rutile.codegen.architectures import ARCHITECTURES
from rutile.optimize.switches import NO_PASSES
from tests.support import DTYPES, assemblable_architectures, marked_line, run_python, with_passes

pytestmark = pytest.mark.usefixtures("assembler")


def vector(dtype=f32):
    return np.zeros(8, dtype)


def matrices():
    return [np.zeros((4, 4), f32) for _ in range(3)]


@rt.kernel(block=64)
def everything(arrays):
    t = thread.idx.x
    for x in arrays:
        tile = block.shared(64, x.dtype)
        tile[t] = warp.shuffle_down(x[t], 1)
        block.sync()
        if isinstance(x[t], (np.bool_, np.complexfloating)):
            x[t] = tile[63 - t] * x[t]
        else:
            other, own = tile[63 - t], x[t]
            block.sync()
            atomic.add(x, t, math.exp(other * own - other / own))
            atomic.add(tile, 0, rt.f64(own // other))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_type_assembles_for_every_architecture(name):
    architecture = ARCHITECTURES[name]
    compiled = everything.options(arch=name)[1].compile(tuple(map(vector, DTYPES)))
    assert compiled.arch == name
    assert f".target {name}\n" in compiled.ptx
    assert ".version {}.{}\n".format(*divmod(architecture.least_ptx_version, 10)) in compiled.ptx
    if architecture not in assemblable_architectures():
        pytest.skip(f"this nvJitLink is older than {name}")
    assert compiled.cubin.startswith(b"\x7fELF")


def test_f32_with_float_literals_has_no_f64():
    def smooth(x):
        return 0.5 * x * (1.0 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    @rt.kernel
    def literals(x: Array[f32], out: MutArray[f32]):
        i = thread.index_1d()
        total, sign = 0.0, -1.0 if i % 2 else 1.0
        for k in range(len(x)):
            total += smooth(x[k]) * sign if x[k] > 1e-3 else 0.25
        out[i] = max(total / 3.0, 0.0) % 2.5 + math.exp(-total) * i + math.log(total, 2)

    assert "f64" not in literals[1].compile(vector(), vector()).ptx


def test_lines_and_files():
    def fill(out):
        out[thread.idx.x] = in_rutile.warp_sum(1.0)  # here

    ptx = rt.kernel(fill)[1].compile(vector()).ptx
    numbers = {path: number for number, path in re.findall(r'\.file\s+(\d+) "(.*)"', ptx)}
    assert set(numbers) == {__file__, in_rutile.__file__}
    assert re.search(rf"\.loc\s+{numbers[__file__]} {marked_line(fill)} ", ptx)


def test_barriers_are_not_duplicated():
    @rt.kernel(block=64)
    def tempting(x, flag):
        value = x[0] if thread.idx.x < flag else 2.0
        block.sync()
        value = warp.shuffle_xor(value, 1)
        if thread.idx.x < flag:
            x[thread.idx.x + 1] = value

    ptx = tempting[1].compile(vector(), 3).ptx
    assert (len(re.findall(r"\bbar(rier)?\.sync", ptx)), ptx.count("shfl.sync")) == (1, 1)


def test_no_store_takes_half_of_a_float_register():
    """CUDA 13.0's ptxas would store the float's value as an integer, in place of its low bits."""

    def total(x):
        x[thread.idx.x] = block.sum(x[thread.idx.x])

    ptx = rt.kernel(total)[1].compile(vector(rt.f64)).ptx
    sums = set(re.findall(r"add\.f64\s+(%\w+),", ptx))
    assert sums
    assert sums.isdisjoint(re.findall(r"st\.shared\.b32\s+\[.*\], (%\w+);", ptx))


def test_a_strided_reduction_has_several_loads_in_flight():
    assert in_rutile.shuffle_sum[1].compile(vector(), vector()).ptx.count("ld.global.nc") >= 4


def test_fma_and_fast_math():
    def formula(x):
        x[0] = math.sin(x[1]) / x[2]

    def fused(x):
        x[0] = x[1] * x[2] + x[3]

    assert "fma.rn.f32" in rt.kernel(fused, block=1)[1].compile(vector()).ptx
    assert "mul.rn.f32" in rt.kernel(fused, block=1, fma=False)[1].compile(vector()).ptx
    exact, fast = (rt.kernel(formula, block=1, fast_math=flag)[1].compile(vector()).ptx for flag in (False, True))
    assert "div.rn.f32" in exact
    assert "approx" not in exact
    assert "sin.approx" in fast
    assert "div.approx" in fast


def test_fmax_and_a_fast_exp2_are_one_instruction_each():
    def formula(x):
        x[0] = math.exp2(np.fmax(x[1], x[2]))

    ptx = rt.kernel(formula, block=1, fast_math=True)[1].compile(vector()).ptx
    assert "max.f32" in ptx
    assert "ex2.approx.ftz.f32" in ptx
    assert "selp" not in ptx


def test_resources_and_min_blocks():
    compiled = in_rutile.matmul.options(min_blocks=2)[1].compile(*matrices())
    assert ".minnctapersm 2" in compiled.ptx
    assert ".reqntid 16, 16, 1" in compiled.ptx
    assert 16 < compiled.resources.registers <= 128
    assert (compiled.resources.shared_bytes, compiled.resources.spill_bytes) == (2048, 0)
    assert "define ptx_kernel void @matmul_kernel" in compiled.llvm


@pytest.mark.parametrize("name", ["sin", "memcpy", "WARP_SZ", "_", "größe"])
def test_any_kernel_name(name, import_source):
    function = getattr(import_source(f"def {name}(x):\n    x[0] = 1\n"), name)
    assert rt.kernel(function, block=1)[1].compile(vector()).resources.registers


def test_compiling_needs_no_toolkit_on_the_path():
    script = (
        "import numpy as np; from benchmarks.in_rutile import add\n"
        "print(add[1].compile(*[np.zeros(1, 'f4') for _ in range(3)]).cubin[:4])"
    )
    result = run_python("-c", script, PATH="/nowhere", CUDA_HOME="", CUDA_PATH="", CUDA_VISIBLE_DEVICES="-1")
    assert result.stdout == "b'\\x7fELF'\n", result.stderr


def test_tables_fill_constant_memory_and_then_global_memory():
    rng = np.random.default_rng(0)
    large, larger = (tuple(rng.random(size).tolist()) for size in (4000, 4192))
    small = (0.1, 0.2, 0.3, 0.4)

    @rt.kernel(block=32)
    def look_up(overflows: rt.Const[bool], out):
        i = thread.idx.x * 129
        out[thread.idx.x] = large[i] + larger[i] + (small[i % 4] if overflows else 0.0)

    out = np.zeros(32)
    for overflows, in_global_memory in [(False, 0), (True, 1)]:
        look_up[1](overflows, out)
        assert out.tolist() == [large[i] + larger[i] + small[i % 4] * overflows for i in range(0, 4000, 129)]
        ptx = with_passes(look_up, NO_PASSES)[1].compile(overflows, out).ptx
        assert (ptx.count("ld.const"), ptx.count("ld.global.nc")) == (2, in_global_memory)
