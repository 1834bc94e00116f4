"""A whole FFT filter in one kernel: cuFFTDx transforms each row in shared memory, and Python does the rest.

It needs a GPU and the `nvmath` extra.
"""

import sys

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, c64, f32, thread

np.row_stack = np.vstack  # nvmath imports numba-cuda if it is installed, which needs this name that NumPy has dropped
from nvmath.device import FFT, CodeType, compile_fft_execute, current_device_sm  # noqa: E402

SIZE = 256


def make_filter(sm) -> rt.Kernel:
    fft = FFT(size=SIZE, precision=f32, fft_type="c2c", direction="forward", execution="Block", ffts_per_block=1, sm=sm)
    code, symbol = compile_fft_execute(fft, CodeType("lto", sm), execute_api="shared_memory")
    transform = rt.extern(symbol, code, ((MutArray[c64],), None))
    threads, room = fft.block_dim.x, max(SIZE, fft.shared_memory_size // 8)

    @rt.kernel(block=threads)
    def filter_rows(rows: MutArray[c64], gains: Array[f32]) -> None:
        row, data = rows[block.idx.x], block.shared(room, c64)
        mine = range(thread.idx.x, SIZE, threads)

        def forward() -> None:
            block.sync()
            with rt.unsafe("the block and the array have the sizes that cuFFTDx asks for"):
                transform(data)
            block.sync()

        for i in mine:
            data[i] = row[i]
        forward()
        for i in mine:
            data[i] = (data[i] * gains[i]).conjugate()  # between conjugations, the forward transform is the inverse
        forward()
        for i in mine:
            row[i] = data[i].conjugate() / SIZE

    return filter_rows


def main() -> None:
    random = np.random.default_rng(0)
    rows = random.standard_normal((1000, 2 * SIZE), f32).view(c64)
    gains = (abs(np.fft.fftfreq(SIZE)) < 0.1).astype(f32)
    expected = np.fft.ifft(np.fft.fft(rows) * gains)
    make_filter(current_device_sm()._replace(arch=""))[len(rows)](rows, gains)
    if not np.allclose(rows, expected, atol=1e-4):
        sys.exit("FAILED: the result differs from NumPy's")
    print(f"PASSED: {len(rows)} filtered rows match NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    main()
