import numpy as np

import rutile as rt
from rutile import Array, MutArray, i32


@rt.kernel(block=1)
def write_then_read(x: Array[i32], out: MutArray[i32]):
    for _ in range(3):
        out[0] = x[0] + 1


def test_a_merged_argument_sees_the_writes_to_its_twin():
    a, b = np.zeros(1, i32), np.zeros(1, i32)
    write_then_read[1](a, a)
    write_then_read[1](a, b)
    assert (a[0], b[0]) == (3, 4)
    assert "ld.global.nc" in write_then_read[1].compile(a, b).ptx
    assert "ld.global.nc" not in write_then_read[1].compile(a, a).ptx
