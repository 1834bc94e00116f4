"""Every operator over every pair of types, at their edge values, against CPython with NumPy scalars."""

import enum
import functools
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
from rutile.frontend.arithmetic import OPERATORS
from rutile.ir import fold
from rutile.language import numbers
from tests.support import DTYPES, FLOATS, INTEGERS, assert_like_python, name_of, on_device, refusal, run_once

FP8 = [rt.f8e4m3, rt.f8e5m2]
FROM_ML_DTYPES = [rt.bf16, *FP8]
TYPES = [bool, int, float, complex, *DTYPES, *FP8]
WHOLE = (bool, int, np.bool_, *INTEGERS)
COMPLEX = (complex, rt.c64, rt.c128)
ORDERINGS = [operator.lt, operator.le, operator.gt, operator.ge]
COMPARISONS = [operator.eq, operator.ne, *ORDERINGS]
DIVISIONS = [operator.floordiv, operator.mod]
BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.truediv, *DIVISIONS, operator.pow),
    *(operator.lshift, operator.rshift, operator.and_, operator.or_, operator.xor, *COMPARISONS),
]
ML_DTYPES_IS_CURRENT = type(rt.bf16(1) * 0.1) is rt.bf16  # before 0.7, it promotes in other ways
CHECKABLE = [cls for cls in TYPES if ML_DTYPES_IS_CURRENT or cls not in FROM_ML_DTYPES]


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@functools.cache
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
    return [cls(x) for x in wanted]


def wrapped(number, cls):
    limits = numbers.of_class(cls).part.limits
    return (number - limits.start) % (limits.stop - limits.start) + limits.start


def in_python(op, a, b):
    """The answer with Rutile's documented departures; the class of a fault; or None where there is nothing to hold."""
    left, right = type(a), type(b)
    are_whole = left in WHOLE and right in WHOLE
    if are_whole and int in (left, right) and op not in COMPARISONS and op is not operator.truediv:
        a, b = wrapped(a, right) if right in INTEGERS else a, wrapped(b, left) if left in INTEGERS else b
        if left in (int, bool) and right is int and b > 64 and op in (operator.pow, operator.lshift):
            return wrapped(pow(a, b, 2**64), int) if op is operator.pow else 0
    if (left in COMPLEX or right in COMPLEX) and (op in ORDERINGS or (op not in COMPARISONS and is_wild(a, b))):
        return None
    try:
        result = op(a, b)
    except (TypeError, OverflowError):
        return None
    except (ValueError, ZeroDivisionError) as error:
        return type(error) if are_whole and not (op is operator.pow and a == 0) else None
    if type(result) is np.bool_ and op is operator.add:
        return None
    if op in DIVISIONS and b == 0 and isinstance(result, np.integer):
        return ZeroDivisionError
    if op is operator.pow and type(result) is not type(op(left(1), right(1))):
        return None  # Python's own `int ** -1` is a float, and its `-1.0 ** 0.5` is complex
    return wrapped(result, int) if type(result) is int else result


def is_wild(a, b):
    """Complex arithmetic on huge or infinite numbers, where NumPy's and CPython's own answers vary by release."""
    return not all(x == 0 or 1e-3 < abs(complex(x)) < 20 for x in (a, b))


def is_number(answer):
    return answer is not None and not isinstance(answer, type)


def assert_same(op, actual, expected, context):
    """Bit for bit, except for NaNs' payloads, and for functions that round more than once."""
    kind = expected.dtype.kind
    if kind in "biu":
        is_same = actual.astype(np.int64) == expected.astype(np.int64)
    else:
        info = ml_dtypes.finfo(expected.dtype)
        actual, expected = actual.astype(complex), expected.astype(complex)
        if kind == "c":
            is_tame = (np.abs(expected) < 1e15) & (np.abs(expected) > 1e-15)
            is_same = ~is_tame | np.isclose(actual, expected, 200 * info.eps, 0)
        elif op is operator.pow:
            ulps = 1 if info.bits == 8 else 4
            is_same = np.isclose(
                actual.real, expected.real, ulps * float(info.eps), float(info.smallest_subnormal), True
            )
        else:
            is_same = (actual == expected) & (np.signbit(actual.real) == np.signbit(expected.real))
            is_same |= np.isnan(actual) & np.isnan(expected)
    assert is_same.all(), f"{context}, at {np.flatnonzero(~is_same)}: {actual[~is_same]}, not {expected[~is_same]}"


@rt.kernel(block=1, fma=False)
def every_result(produce, size: Const, integers, floats, arguments):
    """The results are gathered at constant places, since a bounds check costs more to compile than most operators."""
    i, whole, other = thread.index_1d(), thread.local(size, int), thread.local(2 * size, float)

    def keep(at, result, cls):
        assert type(result) is cls, f"result {at} has another type"
        if isinstance(result, WHOLE):
            whole[at] = result
        elif isinstance(result, COMPLEX):
            other[at], other[size + at] = result.real, result.imag
        else:
            other[at] = result

    produce(keep, i, *arguments)
    for at in range(integers.shape[1]):
        integers[i, at], floats[i, at] = whole[at], complex(other[at], other[size + at])


def results(produce, types, rows, *arguments):
    """A column for each of the types, from `produce(keep, row, *arguments)`."""
    integers, floats = (np.zeros((rows, len(types)), cls) for cls in (int, complex))
    every_result[rows](produce, len(types), integers, floats, arguments)
    return [(integers if cls in WHOLE else floats)[:, at] for at, cls in enumerate(types)]


def operators_at_run_time(left, cases):
    """For each type on the right, `cases` has the place, the bit, the operator and the type of each result.

    An operator that may fault runs only where its bit is set in the row's mask. For the others the bit is 0.
    """

    def produce(keep, i, columns):
        for (right, operators), (a, b, wanted) in zip(cases, columns, strict=True):
            x, y, mask = left(a[i]), right(b[i]), wanted[i]
            for at, bit, op, cls in operators:
                if not bit or mask & bit:
                    keep(at, op(x, y), cls)

    return produce


def checkable(types):
    return [
        pytest.param(cls, marks=() if cls in CHECKABLE else pytest.mark.skip("needs ml_dtypes 0.7")) for cls in types
    ]


@pytest.mark.parametrize("rights", [CHECKABLE[:11], CHECKABLE[11:]], ids=["first", "second"])
@pytest.mark.parametrize("left", checkable(TYPES), ids=name_of)
def test_binary_operators_at_run_time(left, rights):
    rows = len(edges(left)) * max(len(edges(right)) for right in rights)
    cases, columns, expected, faults = [], [], [], []
    for right in rights:
        pairs, operators, wanted = list(itertools.product(edges(left), edges(right))), [], np.zeros(rows, int)
        for position, op in enumerate(BINARY):
            answers, bit = [in_python(op, *pair) for pair in pairs], 1 << position
            if places := [at for at, answer in enumerate(answers) if is_number(answer)]:
                cls = type(answers[places[0]])
                may_fault = left in WHOLE and right in WHOLE and len(places) < len(pairs)
                operators.append((len(expected), bit * may_fault, op, cls))
                expected.append((op, right, cls, places, np.array([answers[at] for at in places], cls)))
                wanted[places] |= bit
                errors = [error for error in (ValueError, ZeroDivisionError) if any(x is error for x in answers)]
                faults += [(wanted, [x is error for x in answers].index(True), bit, error) for error in errors]
        cases.append((right, tuple(operators)))
        a, b = zip(*pairs, strict=True)
        columns.append((np.resize(np.array(a, left), rows), np.resize(np.array(b, right), rows), wanted))
    types = [cls for _, _, cls, _, _ in expected]
    run = functools.partial(results, operators_at_run_time(left, tuple(cases)), types, rows, tuple(columns))
    for (op, right, _, places, answers), actual in zip(expected, run(), strict=True):
        assert_same(op, actual[places], answers, f"{op.__name__} with {right.__name__}")
    for wanted, at, bit, error in faults:
        wanted[at] ^= bit
        with pytest.raises(error):
            run()
        wanted[at] ^= bit


def some_edges(rng, op, left, right):
    """Operands that constants can be, with their answer; None if the operator takes no such types."""
    for _ in range(20):
        a, b = rng.choice(edges(left)), rng.choice(edges(right))
        answer = in_python(op, a, b)
        if is_number(answer) and not (type(answer) is int and op in (operator.pow, operator.lshift) and b > 8):
            return a, b, answer
    return None


@pytest.mark.parametrize("op", BINARY, ids=name_of)
def test_binary_operators_on_constants(op):
    """Every pair of types, each at one pair of its edges. The next test has the other edges."""
    rng = random.Random(op.__name__)
    found = list(filter(None, (some_edges(rng, op, *pair) for pair in itertools.product(CHECKABLE, repeat=2))))
    cases = tuple((at, a, b, type(answer)) for at, (a, b, answer) in enumerate(found))

    def produce(keep, _):
        for at, a, b, cls in cases:
            keep(at, op(a, b), cls)

    for (a, b, answer), actual in zip(found, results(produce, [case[-1] for case in cases], 1), strict=True):
        assert_same(op, actual, np.array([answer]), f"{op.__name__} of {a!r} and {b!r}")


@pytest.mark.parametrize("cls", [*INTEGERS, f32, f64], ids=name_of)
def test_the_folder_at_every_pair_of_edges(cls):
    """Operands reach it converted to one of these types."""
    scalar, pairs = numbers.of_class(cls).part, list(itertools.product(edges(cls), repeat=2))
    folders = {op: functools.partial(fold.compare, op.__name__) for op in COMPARISONS}
    for _, op, kind in OPERATORS:
        if kind in (("add", "sub", "mul", "div") if scalar.is_float else {kind} - {"div", None}):
            folders[op] = functools.partial(fold.binary, kind, scalar)
    for op, folder in folders.items():
        cases = [(a.item(), b.item(), answer) for a, b in pairs if is_number(answer := in_python(op, a, b))]
        expected = np.array([answer for _, _, answer in cases])
        assert_same(op, np.array([folder(a, b) for a, b, _ in cases], expected.dtype), expected, op.__name__)


@pytest.mark.parametrize("op", BINARY, ids=name_of)
def test_binary_operators_with_one_constant(op):
    rng, types = random.Random(op.__name__), CHECKABLE + [int, float] * 3
    candidates = (some_edges(rng, op, rng.choice(types), rng.choice(types)) for _ in itertools.count())
    found = list(itertools.islice(filter(None, candidates), 40))
    cases = tuple((2 * at, a, b, type(answer)) for at, (a, b, answer) in enumerate(found))

    def produce(keep, _, hidden):
        for (at, a, b, cls), (x, y) in zip(cases, hidden, strict=True):
            keep(at, op(x, b), cls)
            keep(at + 1, op(a, y), cls)

    columns = results(produce, [case[-1] for case in cases for _ in "ab"], 1, tuple(case[:2] for case in found))
    for at, (a, b, answer) in enumerate(found):
        actual = np.concatenate(columns[2 * at : 2 * at + 2])
        assert_same(op, actual, np.array([answer] * 2), f"{op.__name__} of {a!r} and {b!r}")


@pytest.mark.parametrize("op", BINARY[:12], ids=name_of)
def test_what_python_does_not_define_is_refused(op):
    """One type stands for each that behaves alike."""

    def apply(a, b):
        op(a, b)

    kernel, types = rt.kernel(apply), [bool, int, float, complex, np.bool_, rt.i8, u64, f32, rt.c64]
    for left, right in itertools.product(types, repeat=2):
        if in_python(op, left(1), right(1)) is None:
            with pytest.raises(rt.CompileError):
                kernel[1].check(left(1), right(1))
        else:
            assert kernel[1].check(left(1), right(1))["races"].status == "proved"


def assert_unary(source, values, functions):
    """Holds each function to its answer for each value, at run time and folded. `functions` has the answers."""
    types = [type(answers[0]) for answers in functions.values()]
    cases = tuple(zip(range(len(types)), functions, types, strict=True))
    constants = tuple((len(types) * (1 + at), value) for at, value in enumerate(values))

    def produce(keep, i, column):
        for first, value in ((0, source(column[i])), *constants):
            for at, function, cls in cases:
                keep(first + at, function(value), cls)

    columns = results(produce, types * (1 + len(values)), len(values), np.array(values, source))
    for (at, function, cls), answers in zip(cases, functions.values(), strict=True):
        folded = np.array([column[0] for column in columns[at :: len(types)][1:]])
        op = operator.pow if function is abs and source in COMPLEX else None  # which rounds twice
        assert_same(op, columns[at], np.array(answers, cls), function.__name__)
        assert_same(op, folded, np.array(answers, cls), f"{function.__name__}, folded")


def converted(value, cls):
    if cls in (int, *INTEGERS):
        if type(value) in WHOLE:
            return cls(wrapped(int(value), cls))
        return cls(0 if math.isnan(value) else int(min(max(float(value), np.iinfo(cls).min), np.iinfo(cls).max)))
    return cls(np.array([value]).astype(cls)[0])


@pytest.mark.parametrize("source", checkable(TYPES), ids=name_of)
def test_unary_operators_and_conversions(source):
    extra = [255.9, -128.9, 2.0**31, -(2.0**63), 65519, 65520, 1 + 2**-11 + 2**-40]
    values = edges(source) + [source(x) for x in extra if source in (float, *FLOATS)]
    ops = [abs, operator.not_] + [operator.neg, operator.pos] * (source is not np.bool_)
    ops += [operator.invert] * (source in WHOLE and source is not bool)  # Python deprecates `~True`
    functions = {op: [wrapped(y, int) if type(y := op(x)) is int else y for x in values] for op in ops}
    targets = [cls for cls in CHECKABLE if source not in COMPLEX or cls in (bool, np.bool_, *COMPLEX)]
    assert_unary(source, values, functions | {cls: [converted(x, cls) for x in values] for cls in targets})


@pytest.mark.parametrize("source", DTYPES[:-2], ids=name_of)
def test_a_store_converts(source):
    @rt.kernel
    def convert(x, outs):
        i = thread.index_1d()
        if i < len(x):
            for out in outs:
                out[i] = x[i]

    x = np.array(edges(source), source)
    outs = tuple(np.zeros(len(x), cls) for cls in DTYPES)
    convert.over(len(x))(x, outs)
    for out, cls in zip(outs, DTYPES, strict=True):
        assert_same(None, out, np.array([converted(value, cls) for value in x], cls), f"to {out.dtype}")


@pytest.mark.parametrize("half", [rt.f16, rt.bf16], ids=name_of)
def test_every_16_bit_float_converts_both_ways(half):
    values = np.arange(2**16, dtype=np.uint16).view(half)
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
