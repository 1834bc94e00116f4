import copy
import functools
import pickle

import numpy as np
import pytest

import rutile as rt
from tests.support import run_python

SOURCE = r"""
__device__ int counter;
extern "C" __global__ void plain(int* out) { out[blockIdx.x] = threadIdx.x; }
extern "C" __global__ void _under(int* out) {}
static __global__ void internal() {}
namespace { __global__ void anonymous(float* out) {} }
namespace a { namespace b { __global__ void deep(float* out) {} } __global__ void twice(int* out) {} }
namespace c { __global__ void twice(float* out) {} }
__global__ void overloaded(int* out) {}
__global__ void overloaded(float* out, int n) {}
template <class T, int N> __global__ void fill(T* out, T value) { out[threadIdx.x] = value * N; }
template <class T> __global__ void
__launch_bounds__(96, 2) bounded(T* out) { out[blockIdx.y] = 1; }
template <class T> __global__ void unused(T) {}
template __global__ void bounded<float>(float*);
__global__ void shared(float* out) {
    __shared__ float fixed[256];
    extern __shared__ float more[];
    fixed[threadIdx.x] = more[threadIdx.x] = out[0];
    __syncthreads();
    out[threadIdx.x] = fixed[3] * more[5] + out[9];
}
"""
INTS, FLOATS = np.zeros(256, np.int32), np.zeros(256, np.float32)


@functools.cache
def module():
    return rt.cuda.compile(SOURCE, instantiate=["fill<int, 2>"])


def test_kernels_are_attributes_however_they_are_declared():
    m = module()
    assert isinstance(m, rt.cuda.Module)
    assert m.a.b.deep is m.deep is m.a.deep is m["a::b::deep"] is m["_ZN1a1b4deepEPf"]
    for kernel, *args in [
        (m.plain, INTS),
        (m._under, INTS),
        (m.internal,),
        (m.anonymous, FLOATS),
        (m.deep, FLOATS),
        (m.a.twice, INTS),
        (m.c.twice, FLOATS),
        (m["overloaded(float*, int)"], FLOATS, 3),
        (m["fill<int, 2>"], INTS, 3),
        (m.fill, INTS, 3),
        (m["fill<float, 1 + 2>"], FLOATS, 0.5),
        (m["bounded<float>"], FLOATS),
    ]:
        assert isinstance(kernel, rt.Kernel)
        assert isinstance(kernel[1], rt.Launch)
        assert kernel[1].check(*args)["races"].status == "assumed"
    assert {"plain", "a", "counter"} <= set(dir(m))
    assert "plain" in m
    assert repr(m.a) == "<Module <source>: b::deep, twice>"
    assert repr(m.deep) == "<Kernel a::b::deep, in CUDA C++>"
    assert copy.deepcopy(m.deep) is m.deep
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(m.deep)


def test_a_name_that_is_no_one_kernel_says_why():
    m = module()
    for name, message in [
        ("plane", "has no kernel `plane`: did you mean `plain`"),
        ("twice", "`twice` may be `a::twice` or `c::twice`"),
        ("overloaded", "`overloaded` is overloaded"),
        ("unused", "`unused` is a template"),
        ("bounded", "`bounded` is a template"),
    ]:
        with pytest.raises(AttributeError, match=message):
            getattr(m, name)
    with pytest.raises(KeyError, match="takes the name of a kernel"):
        m[0]
    with pytest.raises(rt.CompileError, match='identifier "floaty" is undefined'):
        m["fill<floaty, 2>"]


def test_grids_and_blocks():
    plain, bounded = module().plain, module()["bounded<float>"]
    assert (plain.over(1000).grid, plain.over(1000).block) == ((4, 1, 1), (256, 1, 1))
    assert plain.options(block=128).over(1000).grid == (8, 1, 1)
    assert plain.options(block=128) is plain.options(block=128)
    assert (bounded.over(100).grid, bounded.over(100).block) == ((2, 1, 1), (96, 1, 1))
    assert (bounded.over((7, 40)).grid, bounded.over((7, 40)).block) == ((2, 3, 1), (32, 3, 1))
    assert bounded.options(block=32)[2, 2].check(FLOATS)["bounds"].status == "assumed"
    assert plain.over(0)(INTS) is None
    for launch, array, message in [
        (bounded.options(block=(32, 4))[1], FLOATS, "`__launch_bounds__` .* allows at most 96 threads"),
        (plain.options(block=2048)[1], INTS, "a block has at most 1024 threads"),
        (plain[4, 256], INTS, "Numba"),
    ]:
        with pytest.raises(rt.LaunchError, match=message):
            launch.check(array)
    with pytest.raises(rt.LaunchError, match="`plain` needs a grid"):
        plain(INTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shared_byte": 4}, "no option `shared_byte`: did you mean `shared_bytes`"),
        ({"shared_bytes": -1}, "`shared_bytes` must be an integer of at least 0"),
        ({"shared_bytes": 4.0}, "`shared_bytes` must be an integer"),
        ({"shared_bytes": 227 * 1024}, "brings the shared memory of `shared` to 233,472 bytes"),
        ({"min_blocks": 2}, "__launch_bounds__"),
        ({"block": 0}, "`block` must be at least 1"),
        ({}, "has an `extern __shared__` array: give its size"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rt.LaunchError, match=message):
        module().shared.options(**options)[1].check(FLOATS)


def test_compiled_code():
    kernel = module().shared.options(shared_bytes=512)
    compiled = kernel[1].compile(FLOATS)
    assert isinstance(compiled, rt.Compiled)
    assert ".entry _Z6sharedPf" in compiled.ptx
    assert compiled.cubin.startswith(b"\x7fELF")
    assert compiled.resources.shared_bytes == 1024 + 512
    assert compiled.resources.registers > 0
    assert module().plain[1].compile(INTS).resources.shared_bytes == 0
    assert compiled.ledger["barriers"].status == "assumed"
    other = kernel.options(arch="sm_89", fma=False)[1].compile(FLOATS)
    assert (other.arch, ".target sm_89" in other.ptx) == ("sm_89", True)
    assert ("fma.rn" in compiled.ptx, "fma.rn" in other.ptx) == (True, False)


def test_what_takes_python_says_so(tmp_path):
    kernel = module().plain
    for attempt in (
        lambda: kernel[1].compile(INTS).ir,
        lambda: kernel[1].compile(INTS).save(tmp_path / "kernel"),
        lambda: kernel[1].audit(print, INTS),
        lambda: rt.autotune(kernel, block=[32, 64]),
    ):
        with pytest.raises(rt.Error, match="written in Python"):
            attempt()


@pytest.mark.parametrize("device", ["cpu", "sanitizer"])
def test_running_needs_a_gpu(device):
    with rt.device(device):
        with pytest.raises(rt.LaunchError, match=f"`plain` .* needs a GPU, but the device is {device}") as caught:
            module().plain[1](INTS)
        assert isinstance(caught.value, rt.DeviceError)
        with pytest.raises(rt.LaunchError, match="needs a GPU"):
            module().plain[1].defer(INTS).sync()
        with pytest.raises(rt.DeviceError, match=r"`counter` .* needs a GPU"):
            _ = module().counter


def test_a_second_process_finds_everything_in_the_cache():
    script = (
        "import sys, numpy as np, rutile as rt\n"
        """m = rt.cuda.compile('extern "C" __global__ void k(float* x) { *x = 1; }', arch="sm_80")\n"""
        "print(m.k[1].compile(x=np.zeros(1, np.float32)).resources.registers > 0, 'cuda.core' in sys.modules)"
    )
    exec(script, {})
    assert run_python("-c", script, RUTILE_DEVICE="cpu").stdout == "True False\n"
