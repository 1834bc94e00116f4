import math

import numpy as np
import pytest

from rutile import f32
from tests.oracle import assert_agrees, every


def test_fsum_is_exactly_rounded():
    rng = np.random.default_rng(0)
    spread = rng.normal(size=(200, 3)) * 2.0 ** (rng.integers(-1070, 950, (200, 1)) + rng.integers(0, 70, (200, 3)))
    ties = every([1.0, -1.0, 1 + 2**-52], [2.0**-53, -(2.0**-54)], [0.0, 5e-324, -1e-200])
    rows = [*map(tuple, spread.tolist()), *ties, (1e308, 1.0, -1e308), (5e-324, 1e-310, -0.0), (1.0, math.inf, 2.0)]
    assert_agrees(lambda a, b, c: (math.fsum((a, b, c)), math.fsum(x for x in (a, c, -a, 3)), math.fsum(())), rows)


def test_fsum_departs_as_the_rest_of_math_does():
    def sums(x):
        return math.fsum((x, 1e8, -1e8)), math.fsum((1e308, 1e308, -1e308)), math.fsum((math.inf, -math.inf))

    assert_agrees(sums, [(f32(0.1),)], reference=lambda x: (x, 1e308, math.nan))


@pytest.mark.skipif(not hasattr(math, "sumprod"), reason="needs Python 3.12")
def test_sumprod():
    assert_agrees(lambda x, n: (math.sumprod((x, 2), (n, x)), math.sumprod((n, 2), (3, n))), every(f32([1.5]), [4]))
