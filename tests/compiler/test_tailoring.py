import numpy as np

import rutile as rt
from rutile import thread
from rutile.devices import selection


def test_launches_of_other_sizes_share_machine_code(monkeypatch):
    @rt.kernel
    def shift(x, out, by):
        if (i := thread.index_1d()) < len(out):
            out[i] = x[i + by]

    device, loaded = type(selection.current_device()), []
    load = device.load
    monkeypatch.setattr(device, "load", lambda *args: loaded.append(args) or load(*args))
    for size, by in [(1000, 4), (2, 4), (5000, 8), (256, 0), (70_000, 400)]:
        x, out = np.arange(size + by, dtype=np.float32)[::-1], np.zeros(2 * size, np.float32)[::2]
        shift.over(size)(x, out, by)
        np.testing.assert_array_equal(out, x[by:])
    assert len(loaded) == 1
