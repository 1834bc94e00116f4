import numpy as np
import pytest

import rutile as rt
from rutile import grid, i32


@rt.kernel(block=32)
def visit(counts):
    for i in grid.stride(len(counts)):
        counts[i] += 1


@pytest.mark.parametrize(("blocks", "n"), [(1, 0), (1, 1000), (3, 96), (3, 97), (50, 10)])
def test_stride_covers_each_index_once(blocks, n):
    counts = np.zeros(n, i32)
    visit[blocks](counts)
    assert counts.tolist() == [1] * n
