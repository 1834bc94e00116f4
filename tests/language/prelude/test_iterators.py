import itertools as it
import operator

import numpy as np
import pytest

import rutile as rt
from rutile import f32, i32, thread
from tests.frontend.test_generators import SMALL, TABLE, collatz, hashed
from tests.support import HEADER, assert_like_python, name_of, refusal


def endless(n, m):
    return (
        hashed(it.takewhile(lambda v: v * v < 60, it.count(n, abs(m) + 1))),
        hashed(it.islice(it.count(), abs(n))),
        hashed(it.islice(collatz(n + 20), abs(m), abs(n) + 4, 3)),
        hashed(it.islice(TABLE[1], abs(m), None)),
        hashed(it.repeat(m, n)),
        *(a * b for a, b in zip((1, 2), it.repeat(n), strict=False)),
    )


def running(n, m):
    return (
        hashed(it.chain(range(n), (m, 4), collatz(m))),
        hashed(it.chain.from_iterable(TABLE[: abs(n)])),
        hashed(b - a for a, b in it.pairwise(collatz(n))),
        hashed(it.starmap(operator.sub, it.pairwise(range(m, n)))),
        hashed(it.accumulate(collatz(n))),
        hashed(it.accumulate(TABLE[0], max, initial=m)),
        hashed(it.dropwhile(lambda v: v > m + 9, collatz(n + 6))),
        *it.accumulate((n, m, 3), operator.mul),
    )


def combinatoric(n, m):
    return (
        hashed(a * 9 + b * c for a, b, c in it.product(range(n), (m, 2), range(m, 3))),
        hashed(a * 3 + b + n for a, b in it.product((v - 1 for v in range(3)), repeat=2)),
        hashed(a * 9 + b for a, b in it.combinations(range(m, n), 2)),
        hashed(a * 9 + b for a, b in it.combinations_with_replacement(range(n), 2)),
        *(a - b for a, b in it.combinations((n, m, 5), 2)),
        len(tuple(it.product())),
        hashed(a * 9 + b for a, b in it.permutations(range(n), 2)),
        hashed(a * 9 + b * 3 + c for a, b, c in it.permutations((n, m, 5))),
        hashed(a * 9 + b for a, b in np.ndindex(abs(n), 2)),
        hashed(a * 9 + b for a, b in np.ndindex((2, abs(m)))),
    )


@pytest.mark.parametrize("function", [endless, running, combinatoric], ids=name_of)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_writes_over_a_product_are_proved(compilations):
    @rt.kernel(block=4)
    def fill(out):
        for r, c in it.chain.from_iterable([it.product(range(out.shape[1]), range(out.shape[2]))]):
            out[thread.idx.x, r, c] = 10 * r + c

    out = np.zeros((4, 2, 3), i32)
    for _ in range(2):
        fill[1](out)
    assert (out == [[0, 1, 2], [10, 11, 12]]).all()
    assert len(compilations) == 1


def test_a_negative_bound_faults():
    def skip(x):
        x[0] = sum(it.islice(x, x[0]))

    assert "must not be negative" in str(refusal(skip, i32([-1]), error=ValueError))


def test_an_endless_tuple_is_refused(monkeypatch):
    monkeypatch.setattr("rutile.frontend.iteration.MOST_ITEMS", 50)
    assert "cannot unroll over 50 items" in str(refusal(lambda: tuple(it.count())))
    assert "has not ended after 50 turns" in str(refusal(lambda: tuple(v for v in it.count() if v < 0)))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("it.product(x, x)", "`range(len(x))`"),
        ("it.combinations((1, 2), len(x))", "must be a constant"),
        ("it.groupby(x)", "as a generator function"),
    ],
)
def test_refused(line, words, import_source):
    module = import_source(f"{HEADER}def bad(x):\n    {line}\nimport itertools as it\n")
    error = refusal(module.bad, np.zeros(4, f32))
    assert words in str(error)
    assert error.lines == [5]
