import numpy as np
import pytest

import rutile as rt
from rutile import f32, tile
from tests.tile.running import everywhere, whole_numbers


@everywhere
def test_the_shapes_of_tiles_are_tuned(device):
    @rt.autotune(step=[8, 1 << 20], out=[4, 16])
    @tile.kernel
    def add_rows(x, step: rt.Const[int], out: tile.Out[f32]):
        for j in range(rt.cdiv(x.shape[1], step)):
            out.store(out.load() + tile.sum(tile.load(x, (*out.index, j), (*out.tile_shape, step)), 1))

    x, out = whole_numbers((21, 20), f32), np.zeros(21, f32)
    with device():
        for _ in range(3):
            add_rows(x, out)
        add_rows.defer(x, out=out).sync()
        assert add_rows.winner(x, out) in [{"step": 8, "out": 4}, {"step": 8, "out": 16}]
        assert add_rows.check(x, out)["races"].status == "proved"
        with pytest.raises(rt.LaunchError, match="pass the array itself"):
            add_rows(x, tile.partition(out, 4))
        with pytest.raises(rt.LaunchError, match="give its grid"):
            add_rows[4]
    np.testing.assert_array_equal(out, 4 * x.sum(1))
