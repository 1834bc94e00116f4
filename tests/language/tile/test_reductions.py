import numpy as np
import pytest

from rutile import bf16, c64, f32, i8, tile, u8
from tests.tile.running import assert_like_numpy, assert_refused, everywhere, results_of, whole_numbers


@everywhere
@pytest.mark.parametrize("dtype", [i8, f32])
def test_reductions_and_scans_are_numpys(device, dtype):
    def folds(module, x):
        sums = module.sum(x), module.sum(x, (0, 2), keepdims=True), module.prod(x, 0), module.mean(x, -1)
        extremes = module.max(x, 1), module.min(x), module.argmax(x, 2), module.argmin(x), module.argmin(x, 0)
        return *sums, *extremes, module.any(x, 0), module.all(x, 2), module.cumsum(x), module.cumprod(x, 0)

    with device():
        assert_like_numpy(folds, whole_numbers((2, 3, 41), dtype), rtol=1e-6)


@everywhere
def test_nans_win_and_other_types_add_up(device):
    def folds(module, x, z, n):
        extremes = module.max(x, 1), module.min(x, 1), module.argmax(x, 1), module.argmin(x, 1)
        return *extremes, module.sum(z), module.cumsum(z).real, module.sum(n), module.sum(n > 1), module.max(n > 1)

    with device():
        x = f32([[1, np.nan, 3, np.nan], [-np.inf] * 4, [2, 5, 5, 2]])
        assert_like_numpy(folds, x, c64([1j, 2, 3 - 4j]), u8([200, 1, 100]))


@everywhere
def test_narrow_floats_add_up_in_f32(device):
    with device():
        (total, running), _ = results_of(lambda module, x: (module.sum(x), module.cumsum(x)), np.ones(1024, bf16))
    assert total == running[-1] == 1024  # in bf16 it would stop at 256


@everywhere
def test_a_scan_keeps_negative_zeros(device):
    with device():
        (running,), _ = results_of(lambda module, x: (module.cumsum(x),), np.full(40, -0.0, f32))
    assert np.signbit(running).all()


@everywhere
def test_an_axis_must_exist(device):
    def beyond(x, out):
        out.store(tile.sum(tile.load(x, (0, 0), (4, 8)), 2))  # here

    with device():
        assert_refused(beyond, r"\(4, 8\) has no axis 2")
