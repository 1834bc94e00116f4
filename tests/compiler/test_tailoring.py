import numpy as np
import pytest

import rutile as rt
from rutile import thread
from rutile.compiler import tailoring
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


def test_numbers_that_each_call_for_other_code_stop_getting_it(monkeypatch):
    @rt.kernel(block=1)
    def copy(x, wanted, out):
        for k in rt.unroll(range(6)):
            if wanted[k]:
                out[k] = x[k]

    monkeypatch.setattr(tailoring, "_MOST_PROGRAMS", 2)
    listings = {copy[1].compile(np.zeros(size), np.zeros(6, bool), np.zeros(6)).ir for size in range(6, 0, -1)}
    assert len(listings) == 3


def test_a_print_or_a_wait_for_the_grid_may_go_with_its_branch(capsys):
    @rt.kernel(block=1)
    def complains(x, n):
        if n < 0:
            print("negative", n)
            raise ValueError("n must not be negative")
        if len(x) < 0:
            rt.grid.sync()
        x[0] = n

    x = np.zeros(1, int)
    for n in (1, 2, 3):
        complains[1](x, n)
        assert x[0] == n
    with pytest.raises(ValueError, match="must not be negative"):
        complains[1](x, -1)
    assert capsys.readouterr().out == "negative -1\n"
