import itertools

import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, i32, thread
from tests.support import HEADER, assert_like_python, marked_line, name_of, refusal, run_once

SMALL = i32([-3, 0, 1, 2, 7])
TABLE = i32([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]])


def collatz(n):
    while n > 1:
        yield n
        n = 3 * n + 1 if n % 2 else n // 2


def winding(n, m=2):
    yield -1
    for i in range(n):
        if i == m:
            continue
        if i % 2:
            yield i
            yield 10 * i
        elif i > 4 + m:
            return
        else:
            yield from TABLE[i % 3, :2]
        if i + m == 4:
            break
    else:
        yield 99


def hashed(items):
    total = 0
    for item in items:
        total = (total * 31 + int(item) + 7) % 1000003
    return total


def consumers(n, m):
    return (
        hashed(winding(n, m)),
        sum(collatz(n)),
        max(collatz(n), default=m),
        min(winding(n), key=lambda v: abs(v - m)),
        any(v > 20 for v in collatz(n)),
        all(winding(n, m)),
        m in collatz(n),
        hashed(i * v for i, v in enumerate(winding(n), m)),
    )


def leaving_the_loop(n, m):
    total = 0
    for v in winding(n, m):
        if v == 3:
            continue
        if v == 10 * m:
            break
        if total > 40 + 10 * m:
            return -total
        total += v
    else:
        total += 1000
    return total + v


def order_of_effects(n, m):
    trace = 0

    def note(v):
        nonlocal trace
        trace = (trace * 7 + int(v) + 4) % 1000003
        return v

    def noisy(a, b):
        note(1)
        for i in range(a):
            yield note(i + b)
            note(2)
        note(3)

    items = noisy(note(n), note(m))
    noisy(n, m)
    note(5)
    for v in items:
        if note(v) == 3:
            break
    return m in noisy(n, 0), trace


def corners(depth, origin):
    if depth == 0:
        yield origin
    else:
        yield from corners(depth - 1, origin)
        yield from corners(depth - 1, origin + 2**depth)


def counted(n):
    yield from range(n)
    return n * 2


def delegating(n):
    yield (yield from counted(n))


class Grid:
    width = 3

    def cells(self, rows):
        for row in range(rows):
            for column in range(self.width):
                yield row, column


GRID = Grid()


def nested_and_recursive(n, m):
    pair = lambda a: ((yield a), (yield m))  # noqa: E731
    return hashed(corners(3, n)), hashed(delegating(n)), hashed(r * m + c for r, c in GRID.cells(n)), hashed(pair(n))


def either_order(a, b):
    if a < b:
        yield from (a, b)
    else:
        yield b
        yield a


def powers(x):
    value = 1
    while True:
        yield value
        value *= x


def constant_counts(n, m):
    low, high = either_order(n, m)
    squares = [i * n for i in range(3) for _ in range(i)]
    return low, high, *corners(2, m), *itertools.islice(powers(n), 3), *squares, squares == [n, 2 * n, 2 * n]


def mixed(n):
    yield 0.5
    yield 2**60 + n


def each_yield_has_its_own_types(n, m):
    last = 0
    for v in mixed(int(n)):
        total = 0
        for _ in range(3):
            total += v
        last = int(total) % 1000
    return last


@pytest.mark.parametrize(
    "function",
    [
        consumers,
        leaving_the_loop,
        order_of_effects,
        nested_and_recursive,
        constant_counts,
        each_yield_has_its_own_types,
    ],
    ids=name_of,
)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_nested_loops_do_not_multiply_the_passes(import_source, monkeypatch):
    loops = "".join(f"{' ' * depth}for i{depth}, v in enumerate(x[:1]):\n" for depth in range(1, 15))
    monkeypatch.setattr("rutile.frontend.context.MOST_STEPS", 50_000)
    x = i32([3])
    run_once(import_source(f"def deep(x):\n{loops}{' ' * 15}x[0] = v + 1\n").deep, x)
    assert x[0] == 4


def test_the_variable_of_a_loop_that_was_empty_faults():
    def last(x):
        for v in collatz(x[0]):  # noqa: B007
            pass
        x[0] = v

    assert "`v` is unset" in str(refusal(last, i32([1]), error=UnboundLocalError))


def both_ways(t):
    yield t
    yield 63 - t


def test_an_allocation_in_the_consumer_is_one_array():
    @rt.kernel(block=64)
    def exchange(out):
        t = thread.idx.x
        for turn, at in enumerate(both_ways(t)):
            tile = block.shared(64, i32)
            if turn == 0:
                tile[at] = t
            else:
                out[t] = tile[at]
            block.sync()

    out = np.zeros(64, i32)
    exchange[1](out)
    np.testing.assert_array_equal(out, np.arange(64)[::-1])


def by_parity(t):
    if t % 2:
        yield 1
    else:
        yield 2


def test_a_barrier_that_threads_reach_from_different_yields_is_refused():
    @rt.kernel(block=64)
    def proved():
        for _ in by_parity(thread.idx.x):
            block.sync()

    @rt.kernel(block=64)
    def waived():
        for _ in by_parity(thread.idx.x):
            with rt.unsafe("every thread takes one turn"):
                block.sync()  # here

    with pytest.raises(rt.DivergenceError):
        proved[1].check()
    with pytest.raises(rt.CompileError, match="once for each `yield`") as caught:
        waived[1].check()
    assert caught.value.lines == [marked_line(waived)]


def test_unsafe_covers_only_the_side_that_it_is_written_on():
    def waiving(x):
        with rt.unsafe("every thread stores the same"):
            yield 1
            x[0] = 1

    def racing(x):
        yield 1
        x[0] = thread.idx.x

    @rt.kernel(block=64)
    def in_the_consumer(x):
        for _ in waiving(x):
            x[1] = thread.idx.x

    @rt.kernel(block=64)
    def in_the_generator(x):
        for _ in racing(x):
            with rt.unsafe("every thread stores the same"):
                x[1] = 1

    x = np.zeros(2, i32)
    assert rt.kernel(block=64)(lambda x: sum(waiving(x)) and None)[1].check(x)["races"].status == "assumed"
    for kernel in in_the_consumer, in_the_generator:
        with pytest.raises(rt.RaceError):
            kernel[1].check(x)


def test_writes_through_a_generators_indices_are_proved():
    def mine(n):
        yield from range(thread.idx.x, n, block.dim.x)

    @rt.kernel(block=32)
    def double(x):
        for i in mine(len(x)):
            x[i] *= 2

    x = np.arange(100, dtype=f32)
    double[1](x)
    np.testing.assert_array_equal(x, 2 * np.arange(100))


def test_an_error_in_a_generator_shows_the_call_that_made_it():
    def broken(x):
        yield x.shap  # here

    def user(x):
        items = broken(x)  # here
        x[0] = sum(items)

    assert refusal(user, i32([0])).lines == [marked_line(broken), marked_line(user)]


def test_a_closure_that_is_yielded_sees_the_generators_variables():
    def adders():
        for step in (1, 2):
            yield lambda v: v + step  # noqa: B023

    def apply(x):
        for add in adders():
            x[0] = add(x[0] * 10)
        x[1] = tuple(adders())[-2](0)

    x = i32([1, 0])
    run_once(apply, x)
    assert x.tolist() == [112, 2]


GENERATORS = """
def up_to(n):
    yield from range(n)
def endless(n):
    yield n
    yield from endless(n + 1)
def halves(n):
    while n:
        yield n
        n //= 2
def stops(x):
    yield 1
    if x[0]: return
    yield 2
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("yield 1", "a kernel cannot be a generator"),
        ("up_to(3).send(1)", "no attribute `send`"),
        ("g = up_to(3); x[0] = sum(g) + sum(g)", "consumed already"),
        ("x[0] = sum(endless(0))", "recursion must be bounded"),
        ("y = tuple(up_to(len(x)))", "must be a constant"),
        ("y = list(halves(len(x)))", "condition must be a constant"),
        ("a, *b = stops(x)", "number of items must be a constant"),
        ("y = [v for v in x]", "takes a generator of any length"),
        ("y = [1 for _ in range(2)]; y[0] = 2", "cannot assign"),
    ],
)
def test_refused(line, words, import_source):
    error = refusal(import_source(f"{HEADER}def bad(x):\n    {line}\n{GENERATORS}").bad, np.zeros(4, f32))
    assert words in str(error)
    assert 5 in error.lines
