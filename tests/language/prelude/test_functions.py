import math
import operator
from dataclasses import dataclass

import numpy as np
import pytest

import rutile as rt
from rutile import f16, f32, f64, i32, i64, u8, u64
from rutile.language.prelude.functions import C_FUNCTIONS
from tests.oracle import assert_agrees, every
from tests.support import assert_like_python, name_of, on_device, refusal

SPECIAL = [0.0, -0.0, 0.5, 1.5, -2.5, 4.5, 1e10, math.inf, -math.inf, math.nan]
DOMAINS = {math.acosh: (1, 50), math.gamma: (0.1, 20), math.lgamma: (3, 50), math.pow: (0.1, 5)}
DOMAINS |= dict.fromkeys([math.acos, math.asin, math.atanh], (-0.99, 0.99))
DOMAINS |= dict.fromkeys([math.log, math.log2, math.log10, math.log1p, math.sqrt], (0.01, 100))
ARITIES = {function: arity for function, (_, arity) in C_FUNCTIONS.items()} | {math.log: 1, math.hypot: 3}


@pytest.mark.parametrize("dtype", [f32, f64], ids=name_of)
@pytest.mark.parametrize("function", ARITIES, ids=name_of)
def test_math_agrees_with_python(function, dtype):
    columns = np.random.default_rng(0).uniform(*DOMAINS.get(function, (-4, 4)), (ARITIES[function], 200)).astype(dtype)
    expected = f64([function(*row) for row in columns.T])
    result_type = f32 if dtype is f32 else float

    def typed(*row):
        result = function(*row)
        assert type(result) is result_type
        return result

    np.testing.assert_allclose(on_device(typed, *columns, like=expected), expected, rtol=12 * np.finfo(dtype).eps)


def test_domain_errors_give_nan_or_infinity():
    def outside(x):
        return math.sqrt(-x), math.log(x - x), math.exp(1000 * x), math.sqrt(-1.0), math.log(0)

    out = on_device(outside, f32([1]), like=np.zeros((1, 5)))
    np.testing.assert_array_equal(out[0], [math.nan, -math.inf, math.inf, math.nan, -math.inf])


def test_math_of_a_16_bit_float_is_f32():
    assert on_device(lambda x: math.exp(x), f16([20]), like=f32([0]))[0] == pytest.approx(math.exp(20), rel=1e-6)


@pytest.mark.parametrize("dtype", [f16, f32, f64], ids=name_of)
def test_classification_and_parts(dtype):
    def describe(x):
        return math.isnan(x), math.isinf(x), math.isfinite(x), *math.frexp(x), *math.modf(x), math.ldexp(x, -3)

    with np.errstate(over="ignore"):
        assert_like_python(
            describe,
            np.array([*SPECIAL, np.finfo(dtype).tiny], dtype).astype(f32 if dtype is f16 else dtype),
            dtype=f64,
        )


def test_ulp():
    assert_agrees(lambda x: math.ulp(x), every(float))
    assert_agrees(lambda x: math.ulp(x), every(f32([0, -1, 3e38])), reference=lambda x: np.spacing(abs(x)))


def test_rounding():
    assert_like_python(lambda x: (round(x), math.floor(x), math.ceil(x), math.trunc(f64(x)), int(x)), f32(SPECIAL[:7]))
    assert_like_python(lambda n: (round(n), math.floor(int(n))), i64([2**62 + 1, -3]))


def test_min_and_max_treat_nan_as_python_does():
    assert_like_python(lambda a, b: (min(a, b), max(a, b), max((b, a, 1))), f32(SPECIAL), f32(SPECIAL), dtype=f32)


def test_reductions_over_arrays_ranges_and_tuples():
    x = i32([3, -7, 0, 5])

    def reduce(n):
        head = x[:n]
        extremes = min(head, default=99), max(x, key=abs), max(range(n + 1)), min(n, -n, key=operator.neg)
        return *extremes, sum(head), sum(range(n), 10), any(head), all(head), math.prod((n, 2, 3)), n in x

    assert_like_python(reduce, i32([0, 1, 2, 3, 4]))
    with pytest.raises(ValueError, match="at least one item"):
        on_device(lambda n: max(x[:n]), i32([0]), like=x[:1])


def test_number_theory():
    values = i64([0, 1, 12, -18, 35])
    assert_like_python(lambda a, b: (math.gcd(a, b), math.lcm(a, b), math.factorial(abs(a) % 20)), values, values)
    assert_like_python(lambda n: math.isqrt(n), u64([0, 8, 9, 2**62 - 1, 2**62, (2**32 - 1) ** 2 - 1, 2**64 - 1]))


def test_the_rest():
    def misc(a, b):
        near = math.isclose(a, b, rel_tol=0.3), math.isclose(a, b, abs_tol=1)
        return *near, *divmod(a, b), pow(a, 2), math.degrees(a), math.radians(b), math.dist((a, 0), (a, b))

    assert_like_python(misc, [-1.5, 2.0, 4.0], [2.5, -4.0], dtype=f64)
    assert on_device(lambda x: math.log(x, 2), f64([8]), like=f64([0]))[0] == pytest.approx(3)


@pytest.mark.parametrize("exponent", [-1, 0, 0.5, 1, 2, 3, 4, 5])
def test_constant_exponents(exponent):
    x = f32(SPECIAL)
    with np.errstate(all="ignore"):
        expected = f32([math.inf if value == -math.inf and exponent == 0.5 else value**exponent for value in x])
    np.testing.assert_allclose(on_device(lambda x: x**exponent, x, like=x), expected, rtol=3e-7)


def test_constants_from_the_host():
    def constants(x):
        limits = np.iinfo(x.dtype).max, np.finfo(f32).eps, float("-inf"), math.comb(5, 2), (255).bit_length()
        return *limits, x.dtype.type(x + 1), isinstance(x, np.integer), x.dtype == u8

    assert_like_python(constants, u8([7]), dtype=f64)


def test_complex_attributes():
    def parts(z):
        return z.real, z.imag, z.conjugate().imag, complex(z.imag, 2).real, bool(z), z.real.imag

    assert_like_python(parts, rt.c64([0, 1.5 - 2j]), dtype=f64)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: math.sin(x, x), "takes 1 positional argument"),
        (lambda x: math.sin(x * 1j), "complex"),
        (lambda x: math.gcd(x), "must be an integer"),
        (lambda x: round(x * 1j, 2), "use `np.round`"),
        (lambda x: min(), "wrong arguments for `min`"),
    ],
)
def test_refused_at_the_users_line(function, words):
    error = refusal(function, 1.5)
    assert words in str(error)
    assert error.lines == [function.__code__.co_firstlineno]


def test_a_constant_f32_takes_an_f32_step():
    assert on_device(lambda _: math.nextafter(f32(1), 2), f32([0]), like=f32([0]))[0] == np.nextafter(f32(1), f32(2))


def test_math_converts_a_record():
    @dataclass
    class Length:
        metres: int

        def __float__(self):
            return self.metres / 1

        def __index__(self):
            return self.metres

    def apply(n):
        x = Length(n)
        return math.sqrt(x), math.log(x, 2), math.hypot(x, x), math.isnan(x), math.isfinite(x), len(range(x))

    assert_agrees(apply, [(4,)], ulps=2)
