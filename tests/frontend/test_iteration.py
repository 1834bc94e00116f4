import math

import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, i32, thread
from tests.support import HEADER, assert_like_python, marked_line, name_of, refusal, run_once

SMALL = i32([-3, 0, 1, 2, 7])
TABLE = i32([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]])
k = 1000


def clauses(n, m):
    pairs = sum(i * m + j for i in range(n) if i != 1 if i != m for j in range(i, 4) if (i + j) % 3)
    return pairs, math.prod((v for row in TABLE for v in row if v > m + 4), start=n), sum((v for v in (n, m)), 5)


def nested(n, m):
    inner = sum(max((TABLE[i % 3, j] for j in range(i % 5)), default=m) for i in range(n))
    return inner, sum(2 * v for v in (i + m for i in range(n) if i % 2))


def extremes(n, m):
    nearest = min((abs(v - m), j) for j in range(4) for v in TABLE[:, j])
    last = max((v for v in range(n) if v % 3 == m), default=-1)
    first_of_equals = max((v for v in range(n)), key=lambda v: v % 3, default=m)
    widest = max((row for row in TABLE), key=lambda row: row[n % 4])
    return *nearest, last, first_of_equals, widest[1], min(v for v in rt.unroll(range(3)) if v >= min(n, 2))


def short_circuits(n, m):
    seen = 0
    found = any((seen := seen + 1) and i * j == m for i in range(n) for j in range(3))
    return found, seen, all(12 // (3 - i) < 12 for i in range(n))


def key_is_called_once_for_each(n, m):
    trace = 0

    def key(v):
        nonlocal trace
        trace = trace * 10 + v
        return (v + m) % 3

    return min(range(1, 5), key=key), max(4, 2, n % 5, key=key), trace


def scoping(n, m):
    i = 50
    scaled = (i * m for i in range(n))
    n, m = 100, m + 1
    return sum(scaled), i, k + sum(k for k in range(3)), sum(n for n in range(n))


def multiples(n, m):
    step = m + 1
    return (i * step for i in range(n))


def returned_and_passed_on(n, m):
    items = multiples(n, m)
    return sum(items) if n > 1 else max(items, default=9)


def as_a_loop(n, m):
    total = 0
    for i, j in ((a, b) for a in range(n) for b in range(a) if b != 1):
        if j == m:
            continue
        if i + j > 7 + m:
            break
        if total > 60:
            return -total
        total += i * j + 1
    else:
        total += 1000
    return total


def interleaved(n, m):
    limit = m
    for v in (i + limit for i in range(n) if i >= limit):
        limit += v % 2 + 1
    for v in rt.unroll(i + limit for i in range(3) if i != n):
        limit += v
    return limit


def tuples(n, m):
    squares = tuple(i * j + n for i in range(3) if i != 1 for j in (m, 2))
    a, b = (v + 1 for v in squares[2:])
    late = tuple(lambda: i for i in range(3))  # noqa: B023
    return *squares, a, b, late[0](), *(v * 2 for v in (n, m)), len(tuple(v for v in ()))


def pairings(n, m):
    total = 0
    for i, (a, b) in enumerate(zip(range(n), TABLE[1], strict=False), m):
        total = total * 3 + i * a - b
    for i, v in enumerate(reversed(TABLE[0, : max(n, 0)])):
        total += i * v
    for i, v in enumerate((n, 0.5)):
        total += (n, 0.5)[i] == v
    return total, sum(a * b for a, b in zip((n, m, 3), range(1, n), strict=False)), *reversed((n, m))


@pytest.mark.parametrize(
    "function",
    [
        clauses,
        nested,
        extremes,
        short_circuits,
        key_is_called_once_for_each,
        scoping,
        returned_and_passed_on,
        as_a_loop,
        interleaved,
        tuples,
        pairings,
    ],
    ids=name_of,
)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_nan_and_signed_zero_keep_their_order():
    def ends(a, b):
        return 1 / min(v for v in (a, b, a)), 1 / max((a, b)[i] for i in range(2))

    values = f32([np.nan, 0.0, -0.0, 1])
    assert_like_python(ends, values, values, dtype=f32)


def test_a_sum_accumulates_in_the_items_type():
    @rt.kernel(block=64)
    def row_sums(x, out):
        row, t = x[block.idx.x], thread.idx.x
        total = block.sum(sum(row[i] for i in range(t, len(row), block.dim.x)))
        largest = block.max(max((row[i] for i in range(t, len(row), block.dim.x)), default=-math.inf))
        if t == 0:
            out[block.idx.x] = total, largest

    for width in 10, 200:
        x, out = np.random.default_rng(0).integers(-9, 9, (3, width)).astype(f32), np.zeros((3, 2), f32)
        row_sums[3](x, out)
        np.testing.assert_array_equal(out.T, [x.sum(1), x.max(1)])
    assert "f64" not in row_sums[3].compile(x, out).ir


def test_faults():
    def least(x, stop):
        x[0] = min(x[i] for i in range(stop) if x[i] > 0)

    def nothing(x):
        x[0] = max(v for v in ())

    def uneven(x):
        x[0] = sum(a * b for a, b in zip(x, x[:1], strict=True))

    assert "at least one item" in str(refusal(least, i32([0, 0]), 2, error=ValueError))
    assert "index 2 is out of bounds" in str(refusal(least, i32([1, 0]), 3, error=IndexError))
    assert "at least one item" in str(refusal(nothing, i32([0]), error=ValueError))
    assert "zip() " in str(refusal(uneven, i32([0, 0]), error=ValueError))


def test_an_error_points_into_the_generator():
    def misspelt(x):
        x[0] = sum(
            v.rael  # here
            for v in x
        )

    assert refusal(misspelt, i32([0])).lines == [marked_line(misspelt)]


def test_nesting_does_not_multiply_the_passes(import_source):
    expression = "x[0]"
    for depth in range(16):
        expression = f"sum(({expression} for v{depth} in x), x[0] * 0)"
    x = i32([3])
    run_once(import_source(f"def deep(x):\n    x[0] = 1 + {expression}\n").deep, x)
    assert x[0] == 4


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("g = (v for v in x); x[0] = sum(g) + sum(g)", "consumed already"),
        ("g = (v for v in x); x[0] = sum(sum(g) for _ in x)", "consumed already"),
        ("g = (v for v in x); x[0] = sum(g) if x[1] else 0; x[1] = any(g)", "consumed already"),
        ("g = (v for v in x)\n    while x[0]: x[0] = sum(g)", "consumed already"),
        ("g = (v for v in x) if x[0] else (-v for v in x)", "not the same generator"),
        ("y = tuple(v for v in x)", "must be a constant"),
        ("y = tuple(v for v in range(3) if x[v])", "number of items must be a constant"),
        ("y = len(v for v in x)", "a generator has no length"),
        ("y = sum(v for v in 3)", "cannot iterate"),
        ("y = sum(v for v in x); x[0] = v", "`v` is not defined"),
        ("y = min(((v,) if v > 0 else (v, v) for v in x), key=lambda _: 0)", "on one path"),
        ("y = min((v for v in ((1,), (2, 3))), key=lambda _: x[0])", "on one path"),
        ("y = sum(x if x[0] else None)", "cannot iterate"),
        ("y = reversed(v for v in x)", "cannot be reversed"),
        ("y = (v async for v in x)", "coroutine"),
    ],
)
def test_refused(lines, words, import_source):
    error = refusal(import_source(f"{HEADER}def bad(x):\n    {lines}\n").bad, np.zeros(4, f32))
    assert words in str(error)
    assert error.lines[0] == 5 + lines.count("\n")
