"""Every rewrite is an identity, and every range holds."""

from random import Random

import numpy as np
import pytest

from rutile.prove.algebra import integers, terms
from rutile.prove.algebra.rewriting import Substitution, evaluate, evaluate_all
from rutile.prove.algebra.terms import ZERO, Unknown, constant
from rutile.prove.premises import Bounds, Entry, Given
from tests.prove.expressions import SMALL_NUMBERS, random_number, random_range, random_tree, term_of, value_of

seeds = pytest.mark.parametrize("seed", range(3))


def examples(seed, count):
    for number in range(count):
        terms.start_afresh()
        yield Random(f"{seed} {number}")


def random_symbols(random, *numbers):
    return {name: Unknown(name, "varying", *random_range(random, *numbers))() for name in "xyz"}


def random_point(random, symbols):
    return {name: random_number(random, symbol.low, symbol.high) for name, symbol in symbols.items()}


def valuation(symbols, point):
    return {symbol: point[name] for name, symbol in symbols.items()}


@seeds
def test_a_term_means_what_its_tree_does_and_keeps_to_its_range(seed):
    for random in examples(seed, 500):
        symbols, tree = random_symbols(random), random_tree(random, "xyz", 4)
        term = term_of(tree, symbols)
        for _ in range(8):
            point = random_point(random, symbols)
            values = valuation(symbols, point)
            assert evaluate(term, values) == value_of(tree, point), (tree, point)
            assert all(part.low <= value <= part.high for part, value in values.items()), (tree, point)


@seeds
def test_numpy_agrees_with_python_or_declines(seed):
    evaluated = 0
    for random in examples(seed, 200):
        symbols, tree = random_symbols(random, [*SMALL_NUMBERS, 64, 2**31, -(2**40)]), random_tree(random, "xyz", 3)
        points = [random_point(random, symbols) for _ in range(8)]
        columns = {symbol: np.array([point[name] for point in points]) for name, symbol in symbols.items()}
        if (values := evaluate_all(term_of(tree, symbols), columns, len(points))) is not None:
            assert values.tolist() == [value_of(tree, point) for point in points], tree
            evaluated += 1
    assert evaluated > 100


@seeds
def test_substitution_replaces_all_symbols_at_once(seed):
    for random in examples(seed, 200):
        symbols, tree = random_symbols(random), random_tree(random, "xyz", 3)
        replacements = {name: random_tree(random, "xyz", 1) for name in random.sample("xyz", 2)}
        substitution = Substitution({symbols[name]: term_of(new, symbols) for name, new in replacements.items()})
        term = substitution(term_of(tree, symbols))
        for _ in range(8):
            point = random_point(random, symbols)
            moved = point | {name: value_of(new, point) for name, new in replacements.items()}
            if all(symbol.low <= moved[name] <= symbol.high for name, symbol in symbols.items()):
                assert evaluate(term, valuation(symbols, point)) == value_of(tree, moved), (tree, replacements, point)


@seeds
def test_polynomial_division_adds_up(seed):
    for random in examples(seed, 200):
        symbols = random_symbols(random)
        trees = [random_tree(random, "xyz", depth, SMALL_NUMBERS, ["add", "sub", "mul"]) for depth in (3, 2)]
        term, divisor = (term_of(tree, symbols) for tree in trees)
        if divisor is not ZERO:
            quotient, rest = integers.divide(term, divisor)
            assert quotient * divisor + rest is term, trees


@seeds
def test_the_bounds_of_a_launch_hold_in_it(seed):
    for random in examples(seed, 300):
        low, high = random_range(random)
        n = Unknown("n", "parameter", low, high, meaning=Given(0))()
        last = term_of(last_tree := random_tree(random, "n", 2), {"n": n})
        symbols = {
            "n": n,
            "k": Unknown("k", "varying", min(last.low, 0), max(last.high, 1), (ZERO, last))(),
            "e": Unknown("e", "input", -(2**31), 2**31 - 1, meaning=Entry("distinct", constant(1)))(ZERO),
        }
        term = term_of(tree := random_tree(random, "nke", 3), symbols)
        number, limit = random_number(random, low, high), random.choice([None, 1024])
        least, most = Bounds([number], limit)[term]
        turns = sorted([0, value_of(last_tree, {"n": number})])
        entries = (-limit, limit) if limit else (-(2**31), 2**31 - 1)
        for _ in range(8):
            point = {"n": number, "k": random_number(random, *turns), "e": random_number(random, *entries)}
            assert least <= value_of(tree, point) <= most, (tree, last_tree, point)


def test_an_extreme_that_has_one_value_can_be_compared():
    terms.start_afresh()
    symbols, tree = {name: Unknown(name, "varying", 0, 100)() for name in "xy"}, ("less", ("min", "x", 0), "y")
    assert evaluate(term_of(tree, symbols), valuation(symbols, {"x": 5, "y": 1})) == 1
