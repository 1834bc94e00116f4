"""A batch of small layers, `relu(x @ weights)`: cuBLASDx multiplies in shared memory, and Python does the rest.

It needs a GPU and the `nvmath` extra.
"""

import sys

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, f16, f32, thread

np.row_stack = np.vstack  # nvmath imports numba-cuda if it is installed, which needs this name that NumPy has dropped
from nvmath.device import CodeType, Matmul, compile_blas_execute, current_device_sm  # noqa: E402

M, N, K, THREADS = 32, 64, 48, 128


def gemm(alpha: Array[f32], a: Array[f16], b: Array[f16], beta: Array[f32], c: MutArray[f32]) -> None: ...


def make_layer(sm) -> rt.Kernel:
    matmul = Matmul((M, N, K), (f16, f16, f32), "real", arrangement=("row_major",) * 3, block_size=THREADS, sm=sm)
    code, symbol = compile_blas_execute(matmul, CodeType("lto", sm), execute_api="static_leading_dimensions")
    multiply = rt.extern(symbol, code, gemm)

    @rt.kernel(block=THREADS)
    def layer(x: Array[f16], weights: Array[f16], out: MutArray[f32]) -> None:
        a, b, c = load(x[block.idx.x], M, K), load(weights, K, N), block.shared((M, N), f32, fill=0)
        alpha, beta = thread.local(1, f32), thread.local(1, f32)
        alpha[0] = 1
        block.sync()
        with rt.unsafe("the block and the arrays have the sizes that cuBLASDx was given"):
            multiply(alpha, a, b, beta, c)
        block.sync()
        for at in range(thread.idx.x, M * N, THREADS):
            out[block.idx.x, at // N, at % N] = max(c[at // N, at % N], 0)

    return layer


def load(matrix: Array[f16], rows: int, cols: int) -> MutArray[f16]:
    tile = block.shared((rows, cols), f16)
    for at in range(thread.idx.x, rows * cols, THREADS):
        tile[at // cols, at % cols] = matrix[at // cols, at % cols]
    return tile


def main() -> None:
    random = np.random.default_rng(0)
    x, weights = random.standard_normal((500, M, K)).astype(f16), random.standard_normal((K, N)).astype(f16)
    out = np.empty((len(x), M, N), f32)
    make_layer(current_device_sm()._replace(arch=""))[len(x)](x, weights, out)
    if not np.allclose(out, np.maximum(x.astype(f32) @ weights.astype(f32), 0), atol=1e-3):
        sys.exit("FAILED: the result differs from NumPy's")
    print(f"PASSED: {len(x)} layers match NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    main()
