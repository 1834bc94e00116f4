import cmath
import math

import numpy as np
import pytest

from rutile import c64, c128, f32, f64, i32
from tests.oracle import SKIP, assert_agrees, every, results_of
from tests.support import name_of

NAMES = "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"
FUNCTIONS = tuple(getattr(cmath, name) for name in (*NAMES, "asin", "acos", "atan", "asinh", "acosh", "atanh"))


def points(cls, *more):
    info = np.finfo(cls)
    sizes = [0, info.smallest_subnormal, 1e-12, 0.6, 1, 1.5, 30, math.log(info.max) + 0.2, 1e25, info.max, *more]
    parts = [sign * float(size) for size in sizes for sign in (1, -1)]
    return [(cls(complex(x, y)),) for x, y in every(parts, parts)]


@np.errstate(all="ignore")
def in_cpython(function, z):
    """Where it raises, NumPy gives C's infinity or NaN."""
    try:
        result = function(z)
    except (ValueError, OverflowError):
        result = getattr(np, function.__name__)(c128(z))
    return c64(result) if type(z) is c64 else complex(result)


def apply_all(z):
    return tuple(function(z) for function in FUNCTIONS)


@pytest.mark.parametrize("cls", [c64, complex], ids=name_of)
def test_cuts_zeros_and_extremes(cls):
    def reference(z):
        """C has changed its mind about `tanh` of a zero beside an infinity or a NaN."""
        is_open = {cmath.tanh: z.real == 0, cmath.tan: z.imag == 0} if not cmath.isfinite(z) else {}
        return tuple(SKIP if is_open.get(function) else in_cpython(function, z) for function in FUNCTIONS)

    assert_agrees(apply_all, points(cls), reference=reference, ulps=12)
    special = [row for row in points(cls, math.inf, math.nan) if not cmath.isfinite(row[0])]
    assert_agrees(apply_all, special, reference=reference, ulps=12, signed_zeros=False)


def test_each_part_is_accurate_on_its_own():
    z = c128([1e-20 + 0.5j, 0.5 + 1e-20j, 3 + 1e-20j, -1e-20 - 3j, 1 + 1e-9j, 1e200 + 1j])
    expected = c128([[in_cpython(function, point) for function in FUNCTIONS] for point in z])
    found = results_of(apply_all, [(point,) for point in z.tolist()], (complex,) * len(FUNCTIONS))
    np.testing.assert_allclose(found.view(f64).ravel(), expected.view(f64).ravel(), rtol=1e-14)


def test_the_rest():
    def rest(z):
        tests = cmath.isnan(z), cmath.isinf(z), cmath.isfinite(z), cmath.isclose(z, 1 + 1j, rel_tol=0.5)
        return tests, cmath.polar(z), cmath.phase(z), cmath.isclose(z, z), cmath.isclose(z, 0, abs_tol=1)

    parts = [0.0, -0.0, 0.6, -1.5, 1e300, math.inf, -math.inf, math.nan]
    assert_agrees(rest, [(complex(*pair),) for pair in every(parts, parts)], ulps=4)
    assert_agrees(lambda r, phi: cmath.rect(r, phi), every(parts[:7], parts[:5]), ulps=4)
    assert_agrees(lambda z, base: cmath.log(z, base), every([2 + 1j, -3 + 0j], [10 + 0j, 1j]), ulps=4)


def test_f32_gives_c64_and_the_others_complex():
    def apply(x):
        return cmath.sqrt(x), cmath.rect(2, x), cmath.phase(x), cmath.sqrt(i32(x)), cmath.exp(f64(x)), cmath.sqrt(-4)

    def reference(x):
        root, point, angle, *rest = apply(x)
        return c64(root), c64(point), f32(angle), *rest

    assert_agrees(apply, [(f32(-4),)], reference=reference, ulps=4)
