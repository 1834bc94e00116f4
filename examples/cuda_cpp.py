"""Row norms, by a Python kernel and then a CUDA C++ one that uses CUB. The buffer between them orders the two."""

import sys

import numpy as np

import rutile as rt
from rutile import Array, MutArray, f32, thread

SOURCE = """
#include <cub/block/block_reduce.cuh>

__global__ void __launch_bounds__(THREADS) root_of_sum(const float* rows, int length, float* out) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ Reduce::TempStorage storage;
    float part = 0;
    for (int i = threadIdx.x; i < length; i += THREADS) part += rows[blockIdx.x * length + i];
    float sum = Reduce(storage).Sum(part);
    if (threadIdx.x == 0) out[blockIdx.x] = sqrtf(sum);
}
"""


@rt.kernel
def square(x: Array[f32], out: MutArray[f32]) -> None:
    row, col = thread.index_2d()
    if row < out.shape[0] and col < out.shape[1]:
        out[row, col] = x[row, col] ** 2


def main() -> None:
    module = rt.cuda.compile(SOURCE, defines={"THREADS": 128})
    x = np.random.default_rng(0).standard_normal((300, 1000), f32)
    squares, norms = rt.empty(x.shape, f32), rt.empty(len(x), f32)
    square.over(x.shape)(x, squares)

    reduce = module.root_of_sum[len(x)]
    print(reduce.compile(squares, x.shape[1], norms).resources)
    if not rt.device().name.startswith("cuda"):
        print("PASSED: the C++ compiles and the arguments fit. It was not run, which needs a GPU.")
        return
    reduce(squares, x.shape[1], norms)
    if not np.allclose(norms.numpy(), np.linalg.norm(x, axis=1), rtol=1e-5):
        sys.exit("FAILED: the norms differ from NumPy's")
    print(f"PASSED: {len(x)} norms match NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    main()
