"""The text for z3 admits every true valuation, and where it says that it is exact, no other."""

from random import Random

import numpy as np
import pytest
import z3

import rutile as rt
from rutile import MutArray, i64, thread
from rutile.prove.algebra import terms
from rutile.prove.algebra.terms import Unknown
from rutile.prove.decide.encoding import Encoding
from tests.prove.expressions import (
    ALL_NUMBERS,
    COMMON,
    OPERATIONS,
    SMALL_NUMBERS,
    random_number,
    random_range,
    random_tree,
    term_of,
    value_of,
)
from tests.support import name_of

WITH_LEMMAS = ["add", "mul", "mul", "div", "mod", "xor", "xor", "and", "or"]


def outcome(text, facts):
    solver = z3.SimpleSolver()
    solver.set(rlimit=200_000)
    solver.from_string(text + "".join(f"(assert {fact})" for fact in facts))
    return solver.check()


def is_number(position, value):
    return f"(= wanted{position} {value if value >= 0 else f'(- {-value})'})"


def check_encoding(random, is_nonlinear, operations):
    """Gives whether z3 found the true valuation, as opposed to giving up."""
    terms.start_afresh()
    numbers = random.choice([SMALL_NUMBERS, ALL_NUMBERS])
    symbols = {name: Unknown(name, "varying", *random_range(random, numbers))() for name in "xyz"}
    trees = [*symbols, *(random_tree(random, "xyz", depth, numbers, operations) for depth in (1, 2, 2, 3))]
    encoding = Encoding(is_nonlinear)
    text = encoding.text([], [term_of(tree, symbols) for tree in trees])
    point = {name: random_number(random, symbol.low, symbol.high) for name, symbol in symbols.items()}
    facts = [is_number(position, value_of(tree, point)) for position, tree in enumerate(trees)]
    truth = outcome(text, facts)
    assert truth != z3.unsat, (trees, point)
    if encoding.is_exact:
        assert outcome(text, [*facts[:3], f"(not (and {' '.join(facts[3:])}))"]) != z3.sat, (trees, point)
    return truth == z3.sat


@pytest.mark.parametrize("operations", [[*OPERATIONS, *COMMON], WITH_LEMMAS], ids=["any", "lemmas"])
@pytest.mark.parametrize("is_nonlinear", [False, True], ids=["linear", "nonlinear"])
def test_the_encoding_means_what_the_terms_do(is_nonlinear, operations):
    assert sum(check_encoding(Random(seed), is_nonlinear, operations) for seed in range(50)) > 45


def by_extremes(out: MutArray[i64], n: int):
    i = thread.idx.x
    a, b = min(i + 2, 2), min(i + 3, 3)
    if n * i < n * a * b:
        out[0] = i


def by_divisors(out: MutArray[i64], n: int):
    i = thread.idx.x
    a, b = n % 2, n // 2 % 2
    out[1 + i // a + i // b] = 0
    if n * i <= n * a * b:
        out[0] = i


@pytest.mark.parametrize("function", [by_extremes, by_divisors], ids=name_of)
def test_factors_that_have_one_value_stay_in_a_product(function):
    with pytest.raises(rt.RaceError):
        rt.kernel(block=32)(function)[1].check(np.zeros(64, np.int64), 3)
