import functools
import operator

import numpy as np
import pytest

import rutile as rt
from rutile import f32, i32
from tests.frontend.test_generators import SMALL, TABLE, collatz, hashed
from tests.support import HEADER, assert_like_python, name_of, refusal, run_once


def zips(n, m):
    row = TABLE[0, : max(n, 0)]
    return (
        hashed(i * v for i, v in zip(range(m), collatz(n), strict=False)),
        hashed(v + w + t for v, w, t in zip(collatz(n), TABLE[1], (m, 2, 3), strict=False)),
        hashed(a - b for a, b in zip(reversed(row), TABLE[2], strict=False)),
        hashed(i * a + b for (i, a), b in zip(enumerate(row), reversed(range(m, 9, 2)), strict=False)),
        hashed(a * b + c for a, b, c in zip(row, iter(row), reversed(row), strict=True)),
        len(tuple(zip())),
        *next(zip(*((n, m), (3, 4)), strict=True)),
        sum(1 for _ in zip((), collatz(n), strict=False)) + sum(1 for _ in zip(collatz(n), (), strict=False)),
    )


def maps_and_filters(n, m):
    return (
        hashed(map(abs, range(n, m))),
        hashed(map(operator.mul, TABLE[0], collatz(n))),
        hashed(filter(lambda v: v % 2 == m % 2, collatz(n))),
        hashed(filter(None, range(n, 3))),
        *list(map(int, (n, m))),
        functools.reduce(lambda a, b: a * 3 - b, collatz(n + 9)),
        functools.reduce(operator.xor, range(n), m),
        *functools.reduce(lambda a, b: (b, *a), (n, m), ()),
    )


def sorts(n, m):
    pairs = (n, 0), (m, 1), (1, 2), (n, 3)
    return (
        *sorted((n, 2, m, 1, n)),
        *(tag for _, tag in sorted(pairs, key=operator.itemgetter(0))),
        *(tag for _, tag in sorted(pairs, key=lambda pair: pair[0] % 2, reverse=True)),
        *sorted(pairs, reverse=bool(n > m))[1],
        *sorted(v * m for v in range(3)),
        *max(pairs, key=operator.itemgetter(0, -1)),
        len(sorted(())),
    )


def optional_extremes(n, m):
    least, most = min(collatz(n), default=None), max(range(m), key=lambda v: v % 3, default=None)
    return -1 if least is None else least, -1 if most is None else most, max(range(n), default=None) is None


@pytest.mark.parametrize("function", [zips, maps_and_filters, sorts, optional_extremes], ids=name_of)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_zip_reads_an_array_before_the_generator_after_it_runs():
    def clearing(x):
        for i in range(len(x)):
            x[i] = 0
            yield i

    def move(x, out):
        for v, i, w in zip(x, clearing(x), x, strict=True):
            out[i] = v + 10 * w

    out = np.zeros(3, i32)
    run_once(move, i32([1, 2, 3]), out)
    assert out.tolist() == [1, 2, 3]


def test_a_strict_zip_faults_where_python_does():
    @rt.kernel(block=1)
    def count(x, a, b, c):
        x[0] = sum(1 for _ in zip(range(a), iter(range(b)), iter(range(c)), strict=True))

    x = i32([0])
    for length in 0, 2:
        count[1](x, length, length, length)
        assert x[0] == length
    for lengths in (0, 1, 0), (0, 0, 1), (1, 2, 2), (2, 1, 2), (2, 2, 1), (1, 1, 2), (2, 1, 1):
        with pytest.raises(ValueError, match="different lengths"):
            count[1](x, *lengths)


def test_faults():
    def median(x):
        x[0] = sorted(((x[0], 0), (x[1], 1), (x[2], 2)))[1][0]

    def product(x):
        x[0] = functools.reduce(operator.mul, x[1:])

    assert "NaN" in str(refusal(median, f32([1, np.nan, 0]), error=ValueError))
    assert "initial value" in str(refusal(product, f32([1]), error=TypeError))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sorted(x)", "must be a constant"),
        ("sorted(range(65))", "at most 64 items"),
        ("list(filter(None, (x[0], x[1])))", "number of items must be a constant"),
        ("map(abs, 3)", "cannot iterate"),
        ("min(1, 2, default=3)", "goes with one iterable"),
        ("reversed(3)", "has no length"),
    ],
)
def test_refused(line, words, import_source):
    error = refusal(import_source(f"{HEADER}def bad(x):\n    {line}\n").bad, np.zeros(4, f32))
    assert words in str(error)
    assert error.lines == [5]
