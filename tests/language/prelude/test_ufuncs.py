import math

import numpy as np
import pytest

import rutile as rt
from rutile import bf16, c64, f16, f32, f64, i8, i32, i64, u8, u64
from rutile.language.prelude.ufuncs import UFUNCS
from tests.oracle import FP8, ML_DTYPES_IS_CURRENT, SKIP, assert_agrees, every, flattened
from tests.support import name_of, on_device, refusal

DIVISIONS = np.floor_divide, np.remainder, np.divmod, np.fmod, np.reciprocal
ORDERINGS = np.less, np.less_equal, np.greater, np.greater_equal, np.minimum, np.maximum, np.fmin, np.fmax
POWERS = np.power, np.float_power
EITHER_ZERO = np.minimum, np.maximum, np.fmin, np.fmax, np.nextafter  # by the processor, or by NumPy's release


@np.errstate(all="ignore")
def takes(ufunc, classes):
    try:
        result = flattened(ufunc(*(cls(1) for cls in classes)))[0]
    except TypeError:
        return False
    is_complex = any(issubclass(cls, complex | np.complexfloating) for cls in classes)
    return not (ufunc is np.add and type(result) is np.bool_) and not (is_complex and ufunc in ORDERINGS + POWERS)


def is_in_domain(ufunc, row):
    """Otherwise a kernel raises, wraps where NumPy raises, or gives C's answer."""
    is_whole = isinstance(flattened(ufunc(*(type(x)(1) for x in row)))[0], np.integer)
    if is_whole and ((ufunc in DIVISIONS and row[-1] == 0) or (ufunc is np.power and row[1] < 0)):
        return False
    try:
        ufunc(*row)
    except OverflowError:
        return False
    return True


def assert_like_numpy(*classes):
    if not ML_DTYPES_IS_CURRENT and any(cls.__module__ == "ml_dtypes" for cls in classes):
        pytest.skip("needs ml_dtypes 0.7")
    ufuncs = tuple(ufunc for ufunc in UFUNCS if ufunc.nin == len(classes) and takes(ufunc, classes))
    rows = every(*classes)[:: len(classes)]
    with np.errstate(all="ignore"):
        allowed = np.array([[is_in_domain(ufunc, row) for ufunc in ufuncs] for row in rows])

    is_total = tuple(allowed.all(axis=0).tolist())

    def apply(position, *row):
        ones = tuple(type(x)(1) for x in row)
        return tuple(
            ufuncs[k](*(row if is_total[k] or allowed[position, k] else ones)) for k in rt.unroll(range(len(ufuncs)))
        )

    def reference(position, *row):
        pairs = zip(ufuncs, apply(position, *row), strict=True)
        return tuple(SKIP if is_unsettled(ufunc, row) else result for ufunc, result in pairs)

    assert_agrees(apply, [(position, *row) for position, row in enumerate(rows)], reference=reference, ulps=6)


def is_unsettled(ufunc, row):
    if ufunc in POWERS:  # NumPy takes a square root for 0.5, which differs from `pow` here
        return row[1] == 0.5 and row[0] in (0, -math.inf)
    return (
        ufunc in EITHER_ZERO
        and all(abs(complex(x)) < 1e-7 for x in row)
        and isinstance(ufunc(*row), np.floating | bf16 | FP8[0] | FP8[1])
    )


@pytest.mark.parametrize("cls", [i8, FP8[0], f32, c64], ids=name_of)
def test_functions_of_one_number(cls):
    assert_like_numpy(cls)


PAIRS = [(cls, cls) for cls in (np.bool_, i8, f32)]
PAIRS += [(u64, i64), (u8, int), (f16, float), (c64, np.bool_)]


@pytest.mark.parametrize("classes", PAIRS, ids=lambda pair: "-".join(map(name_of, pair)))
def test_functions_of_two_numbers(classes):
    assert_like_numpy(*classes)


def test_constants_have_numpys_types():
    def folded(_):
        return np.sqrt(2.0), np.sqrt(i8(4)), np.maximum(1, 2), np.add(f32(1), 2), np.frexp(6.0), np.less(1, 2**70)

    assert_agrees(folded, [(0,)])


def test_complex_powers():
    rows = [row for row in every(c64, c64) if row[0]]
    assert_agrees(lambda a, b: (np.power(a, b), np.float_power(a, b)), rows, ulps=40, signed_zeros=False)


@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_integers_wrap_and_raise_as_the_operators_do(device):
    with rt.device(device):
        assert on_device(lambda n: np.add(n, 300), u8([1]), like=i64([0]))[0] == 45
        with pytest.raises(ZeroDivisionError):
            on_device(lambda n: np.fmod(n, n), u8([0]), like=i64([0]))
        with pytest.raises(ValueError, match="negative power"):
            on_device(lambda n: np.power(n, n), i8([-1]), like=i64([0]))


def test_turning_f64_is_warned_of():
    with pytest.warns(rt.PerformanceWarning, match="`np.sqrt` of `i32` is computed in f64"):
        on_device(lambda n: np.sqrt(n), i32([4]), like=f64([0]))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: np.sqrt(x), "one element at a time"),
        (lambda x: np.maximum((x[0], 1), 2), "on each item"),
        (lambda x: np.clip(x, 0, 1), "one element at a time"),
        (lambda x: np.where(x, 0, 1), "one element at a time"),
        (lambda x: np.sqrt(x[0], x), "takes 1 positional argument"),
        (lambda x: np.add(x[0], 1, dtype=f32), "in place of `dtype`"),
        (lambda x: np.gcd(x[0], 2), "`np.gcd` is not defined for `f64` and `int`"),
        (lambda x: np.add(x[0] > 0, x[0] > 1), "never 2"),
        (lambda x: np.maximum(x[0], 1j), "no order"),
        (lambda x: np.nan_to_num(bf16(x[0])), "convert with `f32"),
    ],
)
def test_refused_at_the_users_line(function, words):
    error = refusal(function, np.ones(2))
    assert words in str(error)
    assert error.lines == [function.__code__.co_firstlineno]
