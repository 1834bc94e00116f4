"""Every operator over every pair of types, at their edge values, against CPython with NumPy scalars."""

import enum
import itertools
import math
import operator
import random
import warnings

import ml_dtypes
import numpy as np
import pytest

import rutile as rt
from rutile import Const, f32, f64, i32, thread, u8, u64
from tests.support import DTYPES, FLOATS, INTEGERS, assert_like_python, name_of, on_device, refusal, run_once

TYPES = [bool, int, float, complex, *DTYPES]
COMPLEX = (complex, rt.c64, rt.c128)
ORDERINGS = [operator.lt, operator.le, operator.gt, operator.ge]
COMPARISONS = [operator.eq, operator.ne, *ORDERINGS]
DIVISIONS = [operator.floordiv, operator.mod]
BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, *DIVISIONS, operator.pow),
    *(operator.lshift, operator.rshift, operator.and_, operator.or_, operator.xor, *COMPARISONS),
]
BF16_IS_CURRENT = type(rt.bf16(1) * 0.1) is rt.bf16  # before 0.7, ml_dtypes promotes in other ways


def edges(cls):
    if cls in (bool, np.bool_):
        return [cls(False), cls(True)]
    if cls in COMPLEX:
        return [cls(z) for z in (0, 1, 2, -3, 1.5 - 2j, -0.25 + 3j, 1j)]
    if cls is int or cls in INTEGERS:
        low, high = np.iinfo(cls).min, np.iinfo(cls).max
        wanted = (0, 1, 2, 3, 7, 8, 31, 32, 63, 64, -1, -2, -7, 2**53 + 1, low, low + 1, high, high - 1)
        return [cls(n) for n in dict.fromkeys(wanted) if low <= n <= high]
    info = ml_dtypes.finfo(cls)
    wanted = (
        0.0,
        -0.0,
        1,
        -1,
        2,
        0.1,
        -2.5,
        7,
        2.0**53,
        info.max,
        info.smallest_subnormal,
        math.inf,
        -math.inf,
        math.nan,
    )
    with np.errstate(over="ignore"):
        return [cls(x) for x in wanted]


def wrapped(number, cls):
    low = np.iinfo(cls).min
    return (number - low) % 2 ** np.iinfo(cls).bits + low


def in_python(op, a, b):
    """The answer with Rutile's documented departures; None where it faults or is refused."""
    are_integers = all(isinstance(x, int | np.integer | np.bool_) for x in (a, b))
    if are_integers and op not in (*COMPARISONS, operator.truediv) and type(a) is not type(b):
        a, b = (wrapped(x, type(y)) if type(x) is int and type(y) in INTEGERS else x for x, y in ((a, b), (b, a)))
    if type(a) in (int, bool) and type(b) is int and b > 64 and op in (operator.pow, operator.lshift):
        return wrapped(pow(a, b, 2**64), int) if op is operator.pow else 0
    if op in ORDERINGS and (type(a) in COMPLEX or type(b) in COMPLEX):
        return None
    try:
        with np.errstate(all="ignore"):
            result = op(a, b)
    except (TypeError, ValueError, ZeroDivisionError, OverflowError):
        return None
    if type(result) is np.bool_ and op is operator.add:
        return None
    if op in DIVISIONS and b == 0 and isinstance(result, np.integer):
        return None
    if op is operator.pow and type(result) is not type(op(type(a)(1), type(b)(1))):
        return None  # Python's own `int ** -1` is a float, and its `-1.0 ** 0.5` is complex
    return wrapped(result, int) if type(result) is int else result


def assert_same(op, actual, expected, context):
    """Bit for bit, except for NaNs' payloads, and for functions that round more than once."""
    if actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=context)
        return
    info = ml_dtypes.finfo(actual.dtype)
    actual, expected = (values.astype(complex if actual.dtype.kind == "c" else float) for values in (actual, expected))
    if actual.dtype.kind == "c":
        is_tame = (np.abs(expected) < 1e15) & (np.abs(expected) > 1e-15)
        np.testing.assert_allclose(actual[is_tame], expected[is_tame], rtol=200 * info.eps, err_msg=context)
    elif op is operator.pow:
        np.testing.assert_allclose(
            actual, expected, 4 * float(info.eps), float(info.smallest_subnormal), err_msg=context
        )
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=context)
        assert np.all((np.signbit(actual) == np.signbit(expected)) | np.isnan(expected)), context


@rt.kernel(block=64, fma=False)
def every_operator(ops: Const, result_types: Const, left: Const, right: Const, a, b, is_wanted, outs):
    i = thread.index_1d()
    if i < len(a):
        for k in rt.unroll(range(len(ops))):
            if is_wanted[k, i]:
                result = ops[k](left(a[i]), right(b[i]))
                assert type(result) is result_types[k], f"operator {k} gives another type"
                outs[k][i] = result


def is_wild(op, a, b):
    """Complex arithmetic on huge or infinite numbers, where NumPy's and CPython's own answers vary by release."""
    is_complex = op not in COMPARISONS and (type(a) in COMPLEX or type(b) in COMPLEX)
    return is_complex and not all(x == 0 or 1e-3 < abs(complex(x)) < 20 for x in (a, b))


def unless_old_bf16(*types):
    if rt.bf16 in types and not BF16_IS_CURRENT:
        pytest.skip("needs ml_dtypes 0.7 as the reference")


@pytest.mark.parametrize("right", TYPES, ids=name_of)
@pytest.mark.parametrize("left", TYPES, ids=name_of)
def test_binary_operators_at_run_time(left, right):
    unless_old_bf16(left, right)
    pairs = list(itertools.product(edges(left), edges(right)))
    answers = {op: [None if is_wild(op, *pair) else in_python(op, *pair) for pair in pairs] for op in BINARY}
    answers = {op: row for op, row in answers.items() if any(answer is not None for answer in row)}
    types = tuple(next(type(answer) for answer in row if answer is not None) for row in answers.values())
    is_wanted = np.array([[answer is not None for answer in row] for row in answers.values()])
    outs = tuple(np.zeros(len(pairs), cls) for cls in types)
    a, b = (np.array(column, cls) for column, cls in zip(zip(*pairs, strict=True), (left, right), strict=True))
    every_operator.over(len(pairs))(tuple(answers), types, left, right, a, b, is_wanted, outs)
    for (op, row), out, wanted in zip(answers.items(), outs, is_wanted, strict=True):
        expected = np.array([answer for answer in row if answer is not None], out.dtype)
        assert_same(op, out[wanted], expected, f"{op.__name__} of {a[wanted]} and {b[wanted]}")


@rt.kernel(block=1)
def on_constants(cases: Const, hidden_left, hidden_right, outs):
    for k in rt.unroll(range(len(cases))):
        op, a, b, result_type = cases[k]
        result = op(a, b)
        assert type(result) is result_type, f"case {k} gives another type"
        outs[k][0] = result
        outs[k][1] = op(type(a)(hidden_left[k]), b)
        outs[k][2] = op(a, type(b)(hidden_right[k]))


@pytest.mark.parametrize("op", BINARY, ids=name_of)
def test_binary_operators_on_constants(op):
    rng, cases = random.Random(op.__name__), []
    types = [cls for cls in TYPES if BF16_IS_CURRENT or cls is not rt.bf16] + [int, float] * 3
    while len(cases) < 40:
        a, b = (rng.choice(edges(rng.choice(types))) for _ in range(2))
        answer = None if is_wild(op, a, b) else in_python(op, a, b)
        is_huge = type(answer) is int and op in (operator.pow, operator.lshift) and b > 8
        if answer is not None and not is_huge:
            cases.append((a, b, answer))
    outs = tuple(np.zeros(3, type(answer)) for _, _, answer in cases)
    lefts, rights, _ = zip(*cases, strict=True)
    on_constants.options(fma=False)[1](tuple((op, a, b, type(answer)) for a, b, answer in cases), lefts, rights, outs)
    for (a, b, answer), out in zip(cases, outs, strict=True):
        assert_same(op, out, np.full(3, answer, out.dtype), f"{op.__name__} of {a!r} and {b!r}")


@pytest.mark.parametrize("cls", [cls for cls in TYPES if cls is not np.bool_], ids=name_of)
def test_unary_operators(cls):
    values = edges(cls)
    ops = [operator.neg, operator.pos, abs, operator.not_] + [operator.invert] * (cls is int or cls in INTEGERS)
    for op in ops:
        with np.errstate(all="ignore"):
            answers = [op(value) for value in values]
        result_type = type(answers[0])

        def apply(x, op=op, result_type=result_type):
            result = op(cls(x))
            assert type(result) is result_type
            return result

        expected = np.array([wrapped(x, int) if result_type is int else x for x in answers], result_type)
        rounds_twice = op is abs and cls in COMPLEX
        actual = on_device(apply, np.array(values, cls), like=expected)
        assert_same(operator.pow if rounds_twice else op, actual, expected, op.__name__)


def converted(value, cls):
    if cls in INTEGERS and type(value) in FLOATS:
        info = np.iinfo(cls)
        return 0 if math.isnan(value) else int(min(max(float(value), info.min), info.max))
    return np.array([value]).astype(cls)[0]


@pytest.mark.parametrize("source", DTYPES[:-2], ids=name_of)
def test_conversions(source):
    @rt.kernel
    def convert(x, outs):
        i = thread.index_1d()
        if i < len(x):
            for out in outs:
                out[i] = x[i]

    extra = [255.9, -128.9, 2.0**31, -(2.0**63), 65519, 65520, 1 + 2**-11 + 2**-40] if source in FLOATS else []
    with np.errstate(all="ignore"):
        x = np.concatenate([np.array(edges(source), source), np.array(extra).astype(source)])
        expected = [np.array([converted(value, cls) for value in x], cls) for cls in DTYPES]
    outs = tuple(np.zeros(len(x), cls) for cls in DTYPES)
    convert.over(len(x))(x, outs)
    for out, wanted in zip(outs, expected, strict=True):
        assert_same(None, out, wanted, f"to {out.dtype}")


@pytest.mark.parametrize("half", [rt.f16, rt.bf16], ids=name_of)
def test_every_16_bit_float_converts_both_ways(half):
    values = np.arange(2**16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        wide = values.astype(f32)
        assert_same(None, on_device(lambda x: x, values, like=wide), wide, "widened")
        ties = wide[:-1] / 2 + wide[1:] / 2
        near = np.concatenate([ties, np.nextafter(ties, f32(np.inf)), np.nextafter(ties, f32(-np.inf))])
        narrow = near.astype(half)
    assert_same(None, on_device(lambda x: x, near, like=narrow), narrow, "narrowed")


def test_quotient_of_large_ints_is_rounded_once():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(2**63), 2**63, 60) >> rng.integers(0, 20, 60) for _ in range(2))
    assert_like_python(lambda a, b: int(a) / int(b), a, [*b, 3, -1], dtype=f64)


def test_constants_are_exact_past_64_bits():
    def hashed(x):
        mixed = (x ^ 0xCBF29CE484222325) * 0x9E3779B97F4A7C15 & (1 << 64) - 1
        return mixed / 2**64, x == 2**64 - 1, int(x >> 1) < 2**63, 10**-2

    assert_like_python(hashed, u64([0, 5, 2**63, 2**64 - 1]), dtype=f64)


def test_an_int_that_does_not_fit_wraps():
    assert on_device(lambda x: x + 257, u8([1]), like=i32([0])).tolist() == [2]


def test_float_division_by_zero_gives_infinity():
    out = on_device(lambda x: 1.0 / float(x), f64([0.0, -0.0]), like=f64([0, 0]))
    assert out.tolist() == [math.inf, -math.inf]


@pytest.mark.parametrize(
    ("function", "value", "error"),
    [
        (lambda x: 7 // x, i32(0), ZeroDivisionError),
        (lambda x: 7 % x, u8(0), ZeroDivisionError),
        (lambda x: 7 / int(x), i32(0), ZeroDivisionError),
        (lambda x: 1 // 0 if x else 0, i32(1), ZeroDivisionError),
        (lambda x: 2**x, i32(-1), ValueError),
        (lambda x: 2 ** int(x), i32(-1), ValueError),
        (lambda x: 1 << int(x), i32(-1), ValueError),
    ],
)
def test_faults(function, value, error):
    with pytest.raises(error) as caught:
        on_device(function, np.array([value]), like=f64([0]))
    assert isinstance(caught.value, rt.KernelFault)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: (x > 0) + (x > 1), "add up to `True`"),
        (lambda x: (x > 0) - (x > 1), "cannot be subtracted"),
        (lambda x: -(x > 0), "unary `-`"),
        (lambda x: f32(x) ^ 2, "a power is written"),
        (lambda x: ~f32(x), "unary `~`"),
        (lambda x: u64(x) & x, "no integer type holds both"),
        (lambda x: x * 1j < 2, "no order"),
        (lambda x: f32(x * 1j), "cannot convert"),
        (lambda x: int(x) % 2**63, "does not fit"),
        (lambda x: 10**10**10, "more than 1000 bits"),
        (lambda x: (x > 0) is True, "`is` cannot compare"),
    ],
)
def test_refused(function, words):
    assert words in str(refusal(lambda x: function(x) and None, i32(1)))


def test_accidental_f64_is_warned_of_at_its_line():
    def scale(x, n, out):
        out[0] = x * n

    with pytest.warns(rt.PerformanceWarning, match=r"`f32 \* i32` is computed in f64") as caught:
        run_once(scale, f32(1), i32(2), np.zeros(1, f32))
    assert (caught[0].filename, caught[0].lineno) == (__file__, scale.__code__.co_firstlineno + 1)
    with warnings.catch_warnings(action="error"):
        run_once(scale, f64(1), i32(2), np.zeros(1, f32))
        run_once(scale, f32(1), 2, np.zeros(1, f32))


class Level(enum.IntEnum):
    HIGH = 100


def test_an_int_enum_is_not_weak():
    assert_like_python(lambda x: (x + Level.HIGH, int(x) + Level.HIGH, x == Level.HIGH), u8([100, 200]))
