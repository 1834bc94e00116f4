"""CUDA C++ kernels on a GPU."""

import ctypes
import functools
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import f32, f64, i32
from rutile.cuda.launch import ForeignLaunch
from tests.support import run_python

pytestmark = pytest.mark.gpu

SOURCE = r"""
#include <cuda_fp16.h>
#include <cooperative_groups.h>
struct Particle { float mass; int kind; double charge; };
struct alignas(64) Wide { int words[16]; };
__constant__ float weights[2][3];
__device__ unsigned long long calls = 5;
namespace ns { static __device__ float2 pairs[4]; }

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += x ? a * x[i] : a;
}
__global__ void echo(double* out, bool b, signed char c, __half h, Particle p, unsigned short s, float3 v, double d,
                     const __grid_constant__ Wide w, long long l) {
    double all[] = {(double)b, (double)c, (double)h, p.mass, (double)p.kind, p.charge, (double)s, v.z, d,
                    (double)w.words[15], (double)l};
    for (int i = 0; i < 11; i++) out[i] = all[i];
}
__global__ void slow_fill(float* out, float value) {
    for (long long start = clock64(); clock64() - start < 20000000;) {}
    out[threadIdx.x] = value;
}
__global__ void reverse(int* data, int n) {
    extern __shared__ int tile[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) tile[i] = data[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) data[i] = tile[n - 1 - i];
}
__global__ void weigh(float* out) { out[threadIdx.x] = weights[1][threadIdx.x] + ns::pairs[1].y; }
__global__ void count() { atomicAdd(&calls, 1); }
template <int N> __global__ void count_by() { atomicAdd(&calls, N); }
template <class T> __global__ void fill(T* out, T value) { out[threadIdx.x] = value; }
__global__ void rotate(int* data) {
    int next = data[(blockIdx.x + 1) % gridDim.x];
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0) data[blockIdx.x] = next;
}
__global__ void hungry(double* data) {
    double kept[60];
    for (int i = 0; i < 60; i++) kept[i] = ((volatile double*)data)[i];
    for (int i = 0; i < 60; i++) ((volatile double*)data)[i] = kept[59 - i];
}
"""


class Particle(NamedTuple):
    mass: f32
    kind: i32
    charge: f64


@functools.cache
def module():
    return rt.cuda.compile(SOURCE, instantiate=["count_by<10>"])


@pytest.fixture
def plans(monkeypatch):
    """A list that grows each time a launch is planned in full."""
    seen, plan = [], ForeignLaunch._checked
    monkeypatch.setattr(ForeignLaunch, "_checked", lambda *args: seen.append(None) or plan(*args))
    return seen


def test_numpy_arrays_are_copied_in_and_only_mutable_ones_back():
    x, y = np.arange(1000, dtype=f32), np.ones(1000, f32)
    x.flags.writeable = False
    module().saxpy.over(1000)(0.5, x, y, 1000)
    module().saxpy.options(block=128)[4](2, None, n=500, y=y)
    assert (y == 0.5 * x + 1 + 2 * (x < 500)).all()
    module()["fill<__half>"].options(block=3)[1](halves := np.zeros(3, np.float16), 1.5)
    assert halves.tolist() == [1.5] * 3


def test_every_kind_of_value_arrives_by_the_planner_and_by_a_shortcut(plans):
    launch, out = module().echo.options(block=1)[1], rt.zeros(11, f64)
    for turn in range(6):
        wide = np.void(np.arange(turn, turn + 16, dtype=i32).tobytes())
        odd, particle = turn % 2 == 1, Particle(turn, -turn, 0.1)
        launch(out, odd, -turn, turn / 2, particle, np.uint16(turn), (0, 0, turn), 0.1 * turn, wide, -(2**40) - turn)
        expected = [odd, -turn, turn / 2, turn, -turn, 0.1, turn, turn, 0.1 * turn, turn + 15, -(2**40) - turn]
        assert out.numpy().tolist() == expected
    assert len(plans) == 2


@pytest.mark.parametrize("framework", ["rutile", "torch", "cupy"])
@pytest.mark.parametrize("shapes_change", [False, True])
def test_a_shortcut_drops_no_check(framework, shapes_change, plans):
    library = pytest.importorskip(framework)
    place = {"rutile": rt.to_device, "torch": lambda a: library.from_numpy(a).cuda()}.get(framework) or library.asarray
    x, y, kernel = place(np.ones(64, f32)), place(np.zeros(64, f32)), module().saxpy.options(block=64).options()
    for turn in range(10):
        more = turn * shapes_change
        kernel[1 + more](float(turn), place(np.ones(64 + more, f32)), y, n=64)
    assert len(plans) == (4 if shapes_change else 2)
    with pytest.raises(rt.LaunchError, match="Numba"):
        kernel[1, 64](1.0, x, y, n=64)
    launch = kernel[1]
    whole = place(np.zeros(128, f32))
    for arguments, n in [
        ((1.0, x, y), 2**31),
        ((1e300, x, y), 64),
        ((1.0, y, y), 64),
        ((1.0, whole[:64], whole[32:96]), 64),
        ((1.0, whole[63:127], whole[:64]), 64),
        ((1.0, whole[::2], y), 64),
        ((1.0, place(np.ones(64, i32)), y), 64),
        ((x, x, y), 64),
    ]:
        with pytest.raises(rt.LaunchError):
            launch(*arguments, n=n)
    launch(1.0, None, y, n=64)
    launch(1.0, x, y, n=-1)
    assert (rt.to_device(y).numpy() == 46).all()
    assert framework != "torch" or (x._version, y._version) == (0, 12)


def test_buffers_are_ordered_across_streams_by_constness():
    m, first, second = module(), rt.Stream(), rt.Stream()
    x, y = rt.zeros(32, f32), rt.zeros(32, f32)
    for turn in range(1, 5):
        with first:
            m.slow_fill.options(block=32)[1](x, float(turn))
        with second:
            m.saxpy.over(32)(1.0, x, y, 32)
    assert (y.numpy() == 10).all()


def test_a_raw_address_is_passed_as_it_is():
    y = rt.zeros(8, f32)
    with rt.borrow(writes=[y]):
        module().saxpy.over(8)(3.0, None, ctypes.c_void_p(y.address), 8)
    assert (y.numpy() == 3).all()


def test_deferred_launches_and_graphs():
    x, y = rt.full(8, 1, f32), rt.zeros(8, f32)
    step = module().saxpy.over(8).defer(2.0, x, y, 8)
    assert (y.numpy() == 0).all()
    step.sync()
    graph = module().saxpy.over(8).defer(10.0, x, y, 8).graph()
    graph.replay()
    graph.replay()
    assert (y.numpy() == 22).all()


def test_dynamic_shared_memory_may_pass_48_kib():
    data = np.arange(20_000, dtype=i32)
    module().reverse.options(shared_bytes=data.nbytes)[1](data, len(data))
    assert (data == np.arange(20_000)[::-1]).all()


def test_variables_are_buffers():
    m, out = module(), rt.zeros(3, f32)
    forms = [(each.shape, each.dtype) for each in (m.weights, m.calls, m.ns.pairs)]
    assert forms == [((2, 3), f32), ((), np.uint64), ((4, 2), f32)]
    m.pairs.copy_from(np.full((4, 2), 100, f32))
    for turn in range(4):
        with rt.Stream():
            m.slow_fill.options(block=3)[1](m.pairs.reshape(-1)[2:], 100.0 * turn)
        m.weights.copy_from(np.arange(turn, turn + 6, dtype=f32).reshape(2, 3))
        m.weigh.options(block=3)[1](out)
        assert out.numpy().tolist() == [101 * turn + 3, 101 * turn + 4, 101 * turn + 5]
        m.count[2]()
    m["count_by<10>"][1]()
    assert m.calls.numpy() == 5 + 4 * 512 + 2560
    for apart in m["count_by<3>"], m.count.options(fma=False):
        with pytest.raises(rt.LaunchError, match="would not share the variable `calls`"):
            apart[1]()


def test_a_grid_barrier_makes_the_launch_cooperative():
    kernel, data = module().rotate, rt.to_device(np.arange(40, dtype=i32))
    for _ in range(4):
        kernel[40](data)
    assert (data.numpy() == np.roll(np.arange(40), -4)).all()
    with pytest.raises(rt.LaunchError, match="all its blocks must run at once"):
        kernel[kernel[1].resident_blocks(data) + 1](data)


def test_what_the_gpu_cannot_run_is_refused():
    with pytest.raises(rt.LaunchError, match="takes so many registers"):
        module().hungry.options(block=1024)[1](np.zeros(60))
    source, out = "__global__ void k(int* out) { *out = __CUDA_ARCH__; }", np.zeros(1, i32)
    rt.cuda.compile(source, arch="sm_80").k[1](out)
    assert out == 800
    with pytest.raises(rt.LaunchError, match="this code is for sm_121a, which"):
        rt.cuda.compile(source, arch="sm_121a").k[1](out)


def test_printf_is_shown_when_the_launch_returns():
    script = (
        "import rutile as rt\n"
        """m = rt.cuda.compile('__global__ void k(int n) { printf("%d\\\\n", n); }', block=1)\n"""
        "for n in range(3): m.k[1](n); print('after')"
    )
    shown = run_python("-c", script, RUTILE_DEVICE="cuda", PYTHONUNBUFFERED="").stdout
    assert shown.split() == ["0", "after", "1", "after", "2", "after"]
