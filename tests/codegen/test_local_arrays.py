import numpy as np

import rutile as rt
from rutile import f32, thread, unroll


def test_a_large_tile_of_sums_stays_in_registers(assembler):
    """Neither its zeroing nor its hundreds of uses may leave an index that is not constant."""

    @rt.kernel(block=32)
    def outer(x, out):
        sums = thread.local((16, 8), f32)
        for turn in range(len(x)):
            row = [x[turn, k] for k in range(16)]
            for i in unroll(range(16)):
                for j in unroll(range(8)):
                    sums[i, j] += row[i] * row[j]
        out[thread.idx.x] = sum([sums[i, j] for i in range(16) for j in range(8)])

    assert outer[1].compile(np.zeros((9, 16), f32), np.zeros(32, f32)).resources.local_bytes == 0
