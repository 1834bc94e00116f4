"""What a launch of a CUDA C++ kernel checks. None of it needs a GPU."""

import ctypes
import enum
import functools
import inspect
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, f32, f64, i32

SOURCE = r"""
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#define N 4
#define T float
#define ARGUMENTS int a, int b
struct Particle { float mass; int kind; double charge; };
struct Opaque;
enum class Mode : short { fast, slow };
typedef double real;

extern "C" __global__ void saxpy(float a, const float* __restrict__ x, T* y, int n) {}
__global__ void mangled(float a, const float* x, float* y, int n) {}
template <class U> __global__ void generic(U a, const U* x, U* y, int n) {}
namespace lib { extern "C" __global__ void inside(float a /* , int b */, const float x[], float* const y,
                                                  int n) {} }
extern "C" __global__ void twin(float a, const float* x, float* y, int n) {}
__device__ void twin(double) {}

extern "C" __global__ void numbers(bool b, signed char c, unsigned short s, Mode m, size_t z, real d, __half h,
                                   __nv_bfloat16 g) {}
extern "C" __global__ void structs(Particle p, float3 v, float2 c, const __grid_constant__ int2 q) {}
extern "C" __global__ void pointers(const Particle* p, float4* v, void* any, Opaque* o, __half* h, float (*rows)[N],
                                    char* text, float* const* table) {}
__global__ void unnamed(unsigned int, const float*, long lambda, float last) {}
__global__ void hidden(ARGUMENTS) {}
"""


class Particle(NamedTuple):
    mass: f32
    kind: i32
    charge: f64


@dataclass
class Small:
    mass: f32


class Mode(enum.IntEnum):
    FAST = 0
    SLOW = 1


@functools.cache
def module():
    return rt.cuda.compile(SOURCE)


def packed(kernel, *args, **kwargs):
    parameters = kernel._function(None).parameters
    return parameters.layout.pack(*parameters.bind(args, kwargs).packed)


def floats(count=8):
    return np.zeros(count, f32)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.fixture(params=["saxpy", "mangled", "generic<float>", "inside", "twin"])
def saxpy(request):
    return module()[request.param]


def test_the_signature_is_known_however_the_kernel_is_declared(saxpy):
    annotations = {name: each.annotation for name, each in saxpy._signature().parameters.items()}
    assert annotations == {"a": f32, "x": Array[f32], "y": MutArray[f32], "n": i32}
    for a in 2.0, 2, f32(2):
        assert packed(saxpy, a, None, n=-8, y=None) == struct.pack("fQQi", 2, 0, 0, -8)
    ledger = saxpy.over(8).check(2.0, read_only(floats()), floats(), 8)
    assert [ledger[row].status for row in ("ownership", "races", "barriers", "bounds")] == ["assumed"] * 4
    assert ledger["ownership"].detail == "taken to write only y"
    assert ledger["algorithm"].status == "not examined"


SHARED = floats(16)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": floats()}, "`a` must be a number that fits `float`, but it is of type `ndarray`"),
        ({"a": 1e300}, "`a` must be a number that fits `float`"),
        ({"a": None}, "`a` must be a number"),
        ({"a": f64(2)}, "`a` is `float`, whose size is 4 bytes, but this float64 has 8"),
        ({"n": 2**31}, "`n` must be a number that fits `int`, but it is 2147483648"),
        ({"n": 2.5}, "`n` must be a number that fits `int`"),
        ({"n": np.int64(8)}, "`n` is `int`, whose size is 4 bytes"),
        ({"x": np.zeros(8)}, r"`x` is `const float\*`, so it must be an array of f32, but it holds f64"),
        ({"x": 0}, "`x` must be an array"),
        ({"x": [1.0]}, "`x` must be an array"),
        ({"x": np.zeros(8, ">f4")}, "`x` is not in this machine's byte order"),
        ({"x": floats(16)[::2]}, "`x` must be contiguous"),
        ({"x": floats()[::-1]}, "`x` must be contiguous"),
        ({"x": floats().reshape(2, 4).T}, "`x` must be contiguous"),
        ({"x": np.zeros(33, np.uint8)[1:].view(f32)}, "`x` is not aligned"),
        ({"y": read_only(floats())}, "`y` is mutable in the kernel, but this array is read-only"),
        ({"x": SHARED[:8], "y": SHARED[4:12]}, "`y` is mutable, but it shares memory with `x`"),
        ({"x": SHARED, "y": SHARED}, "`y` is mutable, but it shares memory with `x`"),
        ({"m": 1}, r"`saxpy\(float a, const float\* x, float\* y, int n\)`: it has no parameter `m`"),
    ],
)
def test_an_argument_that_does_not_fit_is_named(changes, message):
    arguments, launch = {"a": 2.0, "x": floats(), "y": floats(), "n": 8} | changes, module().saxpy.over(8)
    for attempt in launch, launch.check, launch.compile:
        with pytest.raises(rt.LaunchError, match=message):
            attempt(**arguments)


def test_arguments_are_counted():
    launch = module().saxpy[1]
    with pytest.raises(rt.LaunchError, match="it takes 4 arguments, but got 3, and is missing `n`"):
        launch(2.0, floats(), floats())
    with pytest.raises(rt.LaunchError, match=r"it takes 4 arguments, but got 5$"):
        launch(2.0, floats(), floats(), 8, 8)
    with pytest.raises(rt.LaunchError, match="`a` is given twice"):
        launch(2.0, floats(), floats(), a=8)


def test_numbers_are_packed_as_their_parameters():
    kernel, good = module().numbers, (True, -128, 65535, Mode.SLOW, 2**64 - 1, 0.1, 1.5, 1.5)
    assert packed(kernel, *good) == struct.pack("?bHhQde2s", *good[:7], rt.bf16(1.5).tobytes())
    for at, (name, bad) in enumerate(zip("bcsmzdhg", (2, 128, -1, 2**15, -1, 1j, 1e6, "1"), strict=True)):
        with pytest.raises(rt.LaunchError, match=f"`{name}` must be a number that fits"):
            kernel[1].check(*good[:at], bad, *good[at + 1 :])


def test_structs_come_from_records_and_structured_scalars():
    kernel, rest = module().structs, ((1, 2, 3.5), 1 + 2j, (7, -8))
    expected = struct.pack("fid3f2f2i", 1.5, 2, 3, 1, 2, 3.5, 1, 2, 7, -8)
    structured = np.array((1.5, 2, 3), rt.dtype(Particle))
    for particle in Particle(1.5, 2, 3), structured, structured[()], np.void(structured.tobytes()):
        assert packed(kernel, particle, *rest) == expected
    for arguments, message in [
        ((Small(1), *rest), "`p` must take 16 bytes, as `Particle` does, but it takes 4"),
        ((Particle(1, 2**40, 3), *rest), r"`p\.kind` must be a number that fits `i32`"),
        (((1.5, 2, 3), *rest), "`p` must be a record or a NumPy structured scalar, for `Particle`"),
        ((np.complex128(1), *rest), "`p` must be a record"),
        ((np.zeros(1, rt.dtype(Particle)), *rest), "`p` must be a record"),
        ((structured, (1, 2), *rest[1:]), "`v` must be a tuple of 3 numbers, for `float3`"),
        ((structured, *rest[:2], (7, 0.5)), r"`q\[1\]` must be a number that fits `i32`"),
    ]:
        with pytest.raises(rt.LaunchError, match=message):
            kernel[1].check(*arguments)


@pytest.mark.parametrize(
    ("name", "good", "bad", "message"),
    [
        ("p", np.zeros(2, rt.dtype(Particle)), np.zeros(4, rt.dtype(Small)), "it holds records of 4 bytes"),
        ("p", np.zeros((2, 4), f32), floats(), "an array of records or rows of 16 bytes, or of u8"),
        ("v", floats(), np.zeros(8, i32), "an array of f32"),
        ("v", floats()[4:], floats()[1:5], "its address must be a multiple of 16 bytes"),
        ("any", np.zeros(3, np.int16), np.zeros(3, object), "holds Python objects"),
        ("o", ctypes.c_void_p(4096), 4096, "must be an array"),
        ("h", np.zeros(3, np.float16), np.zeros(3, rt.bf16), "an array of f16, but it holds bf16"),
        ("rows", np.zeros((2, 4), f32), np.zeros((2, 4)), "an array of f32"),
        ("text", np.zeros(3, np.uint8), floats(), "an array of i8"),
        ("table", read_only(np.zeros(3, np.uint64)), np.zeros(3), "an array of addresses"),
    ],
)
def test_what_each_pointer_takes(name, good, bad, message):
    launch, nulls = module().pointers[1], dict.fromkeys(module().pointers._signature().parameters)
    assert launch.check(**nulls | {name: good})["races"].status == "assumed"
    with pytest.raises(rt.LaunchError, match=f"`{name}`.*{message}"):
        launch.check(**nulls | {name: bad})


def test_a_name_that_is_in_doubt_is_no_keyword():
    unnamed, hidden = module().unnamed, module().hidden
    assert packed(unnamed, 1, None, last=3.0, **{"lambda": 2}) == struct.pack("IQqf", 1, 0, 2, 3)
    assert [each.kind for each in unnamed._signature().parameters.values()] == [
        *[inspect.Parameter.POSITIONAL_ONLY] * 3,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
    ]
    with pytest.raises(rt.LaunchError, match="`argument 1` must be a number that fits `unsigned int`"):
        unnamed[1].check(-1, None, 2, 3)
    with pytest.raises(rt.LaunchError, match=r"`hidden\(int, int\)`: it has no parameter `b`"):
        hidden[1].check(1, b=2)


def test_tensors_and_buffers_are_checked_like_arrays():
    torch, launch = pytest.importorskip("torch"), module().saxpy.over(8)
    assert launch.check(2.0, torch.zeros(8), rt.zeros(8, f32), 8)["bounds"].status == "assumed"
    with pytest.raises(rt.LaunchError, match="`x` must be contiguous"):
        launch.check(2.0, torch.zeros(2, 4).T, floats(), 8)
    (freed := rt.zeros(8, f32)).free()
    with pytest.raises(rt.BorrowError, match="`y` is a buffer that has been freed"):
        launch.check(2.0, floats(), freed, 8)
