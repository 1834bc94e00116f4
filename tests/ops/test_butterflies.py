import numpy as np
import pytest

import rutile as rt
from rutile.ops.butterflies import dft, root, twiddled


@rt.kernel
def _roots(ks, n: int, out):
    if (i := rt.thread.index_1d()) < len(ks):
        out[i] = root(int(ks[i]), n, out.dtype.type)


@pytest.mark.parametrize("dtype", [rt.c64, rt.c128])
@pytest.mark.parametrize("n", [1, 4096, 2 * 1009, 2**33 + 2])
def test_roots_are_right_to_the_last_digits(n, dtype):
    ks = np.random.default_rng(0).integers(n, size=4096)
    _roots.over(len(ks))(ks, n, out := np.empty(len(ks), dtype))
    angles = -8 * np.arctan(np.longdouble(1)) * ks / n
    assert abs(out - (np.cos(angles) + 1j * np.sin(angles))).max() < 1.5 * np.finfo(dtype).eps


@pytest.mark.parametrize("n", [1, 2, 16])
def test_butterflies_follow_their_definitions(n):
    values = np.random.default_rng(0).standard_normal(2 * n).view(rt.c128)
    np.testing.assert_allclose(dft(list(values)), np.fft.fft(values))
    np.testing.assert_allclose(twiddled(list(values), 5, 256), values * np.exp(-2j * np.pi * 5 / 256 * np.arange(n)))
