import operator

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, block, f32
from rutile import tensor_core as tc
from tests.language.tensor.support import on_gpu_only


@pytest.mark.usefixtures("each_device")
@pytest.mark.parametrize(("group", "rows"), [("warp", 16), *on_gpu_only(("warpgroup", 64))])
def test_a_softmax_in_place(group, rows):
    @rt.kernel(block=2 * rows)
    def softmax(x: MutArray[f32], scale: Array[f32]):
        tile = tc.shared((rows, 16), f32)
        tc.copy(tile, x, (0, 0))
        block.sync()
        scores = scale[0] * -tc.load(tile, "total", group=group)
        weights = (scores - scores.reduce_rows(max)).map(np.exp)
        tc.store(x, 1 - weights / weights.reduce_rows(operator.add) + 0.5, (0, 0))

    x = np.random.default_rng(0).standard_normal((rows, 16), f32)
    weights = np.exp(-3 * x.astype(np.float64))
    softmax[1](x, f32([3]))
    np.testing.assert_allclose(x, 1.5 - weights / weights.sum(1, keepdims=True), rtol=1e-5)
