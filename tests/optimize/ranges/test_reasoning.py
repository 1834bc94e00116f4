import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import Parameter
from rutile.optimize.polynomials import Atom, Polynomial
from rutile.optimize.premises import Premises
from rutile.optimize.ranges.reasoning import Reasoner

N = Parameter(Scalar.I64, "n")
KERNEL = ops.Kernel("k", None, (1, 1, 1), [], [N], ops.Region())
RANGES = [(0, 4), (-2, 3), (0, 3)]
terms = st.tuples(st.integers(-4, 4), st.lists(st.integers(0, 3), max_size=2))
recipes = st.lists(terms, min_size=1, max_size=4)


def build(recipe, variables, one=1):
    return sum((math.prod([variables[at] for at in places], start=one) * factor for factor, places in recipe), one * 0)


@given(st.lists(recipes, max_size=3), st.lists(recipes, min_size=8, max_size=8), st.integers(-3, 6))
def test_what_is_shown_holds_in_every_launch_that_passes_the_test(facts, claims, n):
    premises = Premises(KERNEL, (1, 1, 1, n))
    variables = [premises.parameter(N), *(Polynomial.of(Atom(*ends)) for ends in RANGES)]
    reasoner, one = Reasoner(premises, 10_000, 7), Polynomial.of(1)
    for fact in facts:
        reasoner.assume(build(fact, variables, one))
    # A fact and a little more is a claim that is often true, and often only just false.
    claims += [[*fact, *claim[:1]] for fact in facts for claim in claims]
    shown = [claim for claim in claims if reasoner.shows(build(claim, variables, one))]
    alike = [other for other in range(-3, 7) if premises.test().holds((1, 1, 1, other))]
    assert n in alike
    for point in itertools.product(alike, *(range(low, high + 1) for low, high in RANGES)):
        if all(build(fact, point) >= 0 for fact in facts):
            assert all(build(claim, point) >= 0 for claim in shown)


def test_a_guard_on_each_axis_bounds_a_flat_index():
    premises = Premises(KERNEL, (1, 1, 1, 5))
    n, row, col = premises.parameter(N), *(Polynomial.of(Atom(0, 2**40)) for _ in "rc")
    reasoner = Reasoner(premises, 1000, 7)
    reasoner.assume(n - row - 1)
    reasoner.assume(n - col - 1)
    assert reasoner.always(n * n - 1 - (row * n + col))
    assert not reasoner.shows(n * n - 2 - (row * n + col))
