import itertools
import math

import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, i32, thread
from tests.frontend.test_generators import SMALL, TABLE, collatz, corners, hashed, winding
from tests.support import HEADER, assert_like_python, name_of, refusal, run_once


def random_numbers(seed):
    while True:
        seed = (seed * 1103515245 + 12345) % 2**31
        yield seed >> 8


def a_stream(n, m):
    stream = random_numbers(int(n) + 5)
    a, b = next(stream), next(stream)
    total = 0
    for i in range(m):
        total += next(stream) % 100 if i != n else 0
    return a, b, total, next(v for v in stream if v % 3 == 0), next(stream)


def first_items(n, m):
    items = iter(TABLE[1, : max(n, 0)])
    head, second = next(items, -1), next(items, -2)
    found = next((i * 10 + v for i, v in enumerate(TABLE[2]) if v > n + m), -1)
    mixed = iter((n, (m, 2), 3))
    return head, second, hashed(items), found, next(mixed), *next(mixed), *mixed


def every_statement(n, m):
    items, total = winding(n, m), 0
    for _ in range(12):
        total = (total * 31 + next(items, 77)) % 1000003
    return total


def rows(n):
    for r, row in enumerate(TABLE[: max(n, 0)]):
        inner = reversed(row)
        yield next(inner)
        yield from map(max, row, range(n))
        with rt.unsafe("nothing to waive"):
            yield from map(lambda v: v * r, inner)  # noqa: C417


def generators_within(n, m):
    pairs = zip(collatz(m), rows(n), (v + 1 for v in collatz(n + 5) if v % 2), strict=False)
    return hashed(a * b - c for a, b, c in pairs), hashed(
        map(max, itertools.count(n), itertools.chain(range(n), corners(1, m)))
    )


def order_of_effects(n, m):
    trace = 0

    def noisy(tag, count):
        nonlocal trace
        for i in range(count):
            trace = (trace * 7 + tag) % 1000003
            yield i
        trace = (trace * 7 + tag + 3) % 1000003

    second = noisy(2, m)
    count = sum(1 for _ in zip(range(n), noisy(1, 2), second, TABLE[0], strict=False))
    return count, next(second, -1), trace


def next_in_and_after_a_loop(n, m):
    items, total = collatz(n + 10), 0
    for v in items:
        if v == 5 + m:
            break
        total += v * next(items, m)
    return total, next(items, -1)


def by_cases(n):
    for i in range(n):
        match i % 3:
            case 0:
                yield i, 1
                yield None
            case other:
                yield other, i


def within_a_match(n, m):
    items = by_cases(n)
    return hashed(-1 if (pair := next(items, (m, m))) is None else pair[0] * pair[1] for _ in range(6))


@pytest.mark.parametrize(
    "function",
    [
        a_stream,
        next_in_and_after_a_loop,
        within_a_match,
        first_items,
        every_statement,
        generators_within,
        order_of_effects,
    ],
    ids=name_of,
)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_each_generator_has_its_own_local_array():
    def running(scale):
        kept = thread.local(1, i32)
        while True:
            kept[0] += scale
            yield kept[0]

    def pairs(x):
        for i, a, b in zip(range(len(x)), running(1), running(100), strict=False):
            x[i] = a + b

    x = np.zeros(3, i32)
    run_once(pairs, x)
    assert x.tolist() == [101, 202, 303]


def test_unpacking_checks_a_count_that_is_no_constant():
    @rt.kernel(block=1)
    def swap(x):
        calls = 0
        a, b = (10 * v + (calls := calls + 1) for v in x if v)
        x[:2] = b, a

    x = i32([1, 0, 2])
    swap[1](x)
    assert x.tolist() == [22, 11, 2]
    for items, found in ([1, 0], "1"), ([1, 2, 3], "more"):
        with pytest.raises(ValueError, match=f"expected 2 values to unpack, found {found}"):
            swap[1](i32(items))


def test_next_of_nothing_faults():
    def first(x):
        x[0] = next(collatz(x[0]))

    assert "no more items" in str(refusal(first, i32([1]), error=StopIteration))


def test_a_waived_barrier_after_different_yields_is_refused():
    def waits(t):
        if t % 2:
            yield 1
        else:
            yield 2
        with rt.unsafe("every thread comes here in its second step"):
            block.sync()

    @rt.kernel(block=64)
    def twice():
        items = waits(thread.idx.x)
        next(items)
        next(items, 0)

    with pytest.raises(rt.CompileError, match="once for each `yield`"):
        twice[1].check()


GENERATORS = """
def echo():
    got = yield 1
def adders(n):
    yield lambda v: v + n
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("next(x)", "needs an iterator"),
        ("next(iter(x), 1, 2)", "at most a default"),
        ("next(echo())", "a statement by itself"),
        ("next(adders(1))", "shares its variables"),
        ("g = iter(x); sum(g); next(g)", "consumed already"),
    ],
)
def test_refused(line, words, import_source):
    error = refusal(import_source(f"{HEADER}def bad(x):\n    {line}\n{GENERATORS}").bad, np.zeros(4, f32))
    assert words in str(error)
    assert 5 in error.lines


@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_a_generator_keeps_its_arrays_whoever_resumes_it(device):
    def delayed(items):
        for turn, item in enumerate(items):
            last = block.shared(1, i32)
            if turn:
                yield last[0]
            last[0] = item

    def totals(items):
        yield math.fsum(items) + 1

    def use(x):
        items = delayed(x)
        x[0], x[1] = next(items), next(items)
        total = 1.0, 2.0
        for _ in rt.unroll(range(2)):
            total = totals(total)
        x[2] = sum(total)

    x = i32([7, 8, 9])
    with rt.device(device):
        run_once(use, x)
    assert x.tolist() == [7, 8, 5]
