"""One small vector add, launched in each way that `launching.py` times."""

import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

import cupy
import numpy as np
import torch
import triton
import triton.language as tl
from cuda.bindings import driver

import rutile as rt
from benchmarks import in_numba
from benchmarks.in_rutile import add
from benchmarks.peers import Run
from rutile import Array, MutArray, f32, thread

N = 1024
IN_CUDA = """
extern "C" __global__ void add(const float* a, const float* b, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}
"""


@triton.jit
def add_in_triton(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


@rt.kernel(block=256)
def add_at_least(a: Array[f32], b: Array[f32], out: MutArray[f32], least: float) -> None:
    i = thread.index_1d()
    if i < len(out):
        out[i] = max(a[i] + b[i], least)


@rt.kernel(block=256)
def add_up_to(a: Array[f32], b: Array[f32], out: MutArray[f32], end: int) -> None:
    i = thread.index_1d()
    if i < min(end, len(out)):
        out[i] = a[i] + b[i]


class Scoped(NamedTuple):
    run: Run
    scope: Callable[[], AbstractContextManager] = nullcontext  # which is entered once for many runs


@contextmanager
def beside_a_stream() -> Iterator[None]:
    stream = rt.Stream()
    yield
    del stream


class Launchers:
    def __init__(self) -> None:
        rows = np.random.default_rng(0).random((3, N), f32)
        self.expected = rows[0] + rows[1]
        self.tensors = [torch.tensor(row, device="cuda") for row in rows]
        self.arrays, self.buffers = list(map(cupy.asarray, rows)), list(map(rt.to_device, rows))
        self.values = np.array([*(tensor.data_ptr() for tensor in self.tensors), N], np.uint64)
        self.addresses = np.uint64(self.values.ctypes.data) + 8 * np.arange(4, dtype=np.uint64)

    def check(self, title: str, launch: Run) -> None:
        tensor, array, buffer, poison = self.tensors[2], self.arrays[2], self.buffers[2], np.full(N, np.nan, f32)
        tensor.copy_(torch.from_numpy(poison))
        array.set(poison)
        buffer.copy_from(poison)
        launch()
        torch.cuda.synchronize()
        if not any(np.array_equal(out, self.expected) for out in (tensor.cpu().numpy(), array.get(), buffer.numpy())):
            sys.exit(f"{title}: the result is wrong")

    def of_rutile(self) -> dict[str, Run]:
        (a, b, out), (ca, cb, cout), (ba, bb, bout) = self.tensors, self.arrays, self.buffers
        launch, at_least, up_to = add.over(N), add_at_least.over(N), add_up_to.over(N)
        foreign = rt.cuda.compile(IN_CUDA).add.over(N)
        floats, integers = itertools.count(-1.0, -1.0), itertools.count(N)
        return {
            "Rutile": lambda: launch(a, b, out),
            "Rutile, with `.over(n)` each time": lambda: add.over(N)(a, b, out),
            "Rutile, with a new float each time": lambda: at_least(a, b, out, next(floats)),
            "Rutile, with a new integer each time": lambda: up_to(a, b, out, next(integers)),
            "Rutile, on CuPy arrays": lambda: launch(ca, cb, cout),
            "Rutile, on Buffers": lambda: launch(ba, bb, bout),
            "Rutile, CUDA C++": lambda: foreign(a, b, out, N),
        }

    def with_streams(self) -> dict[str, tuple[Scoped, str, Scoped]]:
        """Rutile's way, and a peer's name and way."""
        (a, b, out), (ba, bb, bout), launch, peers = self.tensors, self.buffers, add.over(N), self.of_peers()
        of_torch, of_cupy = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
        raw = "CuPy RawKernel", Scoped(peers["CuPy RawKernel"], lambda: of_cupy)
        torch_add = "`torch.add`", Scoped(peers["`torch.add`"], lambda: torch.cuda.stream(of_torch))
        on_buffers, on_tensors = lambda: launch(ba, bb, bout), lambda: launch(a, b, out)
        empty = Scoped(lambda: rt.empty(N, f32))
        return {
            "A launch on Buffers in `with rt.Stream():`": (Scoped(on_buffers, rt.Stream), *raw),
            "A launch on Buffers, while another stream exists": (Scoped(on_buffers, beside_a_stream), *raw),
            "A launch on tensors in `with rt.Stream():`": (Scoped(on_tensors, rt.Stream), *torch_add),
            "A launch on tensors on a stream of PyTorch's": (Scoped(on_tensors, torch_add[1].scope), *torch_add),
            "`rt.empty` and its drop": (empty, "`torch.empty`", Scoped(lambda: torch.empty(N, device="cuda"))),
            "The same in `with rt.Stream():`": (
                empty._replace(scope=rt.Stream),
                "`cupy.empty`",
                Scoped(lambda: cupy.empty(N, f32), lambda: of_cupy),
            ),
        }

    def of_peers(self) -> dict[str, Run]:
        (a, b, out), blocks = self.tensors, N // 256
        raw, raw_arguments = cupy.RawKernel(IN_CUDA, "add"), (*self.arrays, np.int32(N))
        bare, function, stream = driver.cuLaunchKernel, driver.CUfunction(raw.kernel.ptr), driver.CUstream(0)
        packed = self.addresses.ctypes.data
        warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")
        numba, (na, nb, nout) = in_numba.add[blocks, 256], map(in_numba.cuda.as_cuda_array, self.tensors)
        return {
            "Bare driver call": lambda: bare(function, blocks, 1, 1, 256, 1, 1, 0, stream, packed, 0),
            "`torch.add`": lambda: torch.add(a, b, out=out),
            "CuPy RawKernel": lambda: raw((blocks,), (256,), raw_arguments),
            "Triton": lambda: add_in_triton[(blocks,)](a, b, out, N, BLOCK=256),
            "Numba": lambda: numba(a, b, out),
            "Numba, on its own arrays": lambda: numba(na, nb, nout),
        }
