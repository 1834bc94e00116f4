"""The methods that need no solver, held against brute force on small queries."""

import itertools
from collections import Counter, defaultdict
from random import Random

import pytest

from rutile.prove.algebra import logic, terms
from rutile.prove.algebra.limits import Limits
from rutile.prove.algebra.rewriting import evaluate
from rutile.prove.algebra.terms import ZERO, Unknown
from rutile.prove.decide import enumeration
from rutile.prove.decide.digits import Digits
from rutile.prove.decide.query import Query, Side
from rutile.prove.premises import is_of_the_launch
from tests.prove.expressions import COMMON, SMALL_NUMBERS, random_tree, term_of, value_of

OPERATIONS = [*COMMON, "div", "mod", "and", "or", "min", "max", "rest", "neg", "i8", "u8"]


def random_digit(random):
    name, radix = random.choice("xyk"), random.choice([2, 2, 3, 4, "n"])
    other = random_tree(random, "xykn", 2, SMALL_NUMBERS, OPERATIONS)
    return random.choice([name] * 4 + [(random.choice(["div", "mod", "xor"]), name, radix)] * 2 + [other])


def random_index(random):
    """Mostly a mixed-radix number, whose radices may or may not be large enough."""
    index = random_digit(random)
    for _ in range(random.randrange(3)):
        radix = random.choice([2, 3, 4, 4, 5, 8, 64, -4, "n", "n", ("add", "n", 1)])
        index = random.choice(["add", "add", "add", "sub", "xor"]), ("mul", index, radix), random_digit(random)
    return ("u8", index) if random.random() < 0.1 else index


def random_conditions(random):
    def condition():
        pair = [random_digit(random), random.choice([0, 1, 2, 3, "n", "n", random_digit(random)])]
        return random.choice(["less", "less", "less", "equal"]), *pair[:: random.choice([1, 1, -1])]

    return [condition() for _ in range(random.randrange(3))]


class Example:
    """Two threads, each with its own `x`, `y` and turn `k`, in a launch that gives `n`. The turn may be below `n`."""

    def __init__(self, random):
        terms.start_afresh()
        least = random.choice([-2, 0, 1, 1])
        n = Unknown("n", "parameter", least, least + 3)()
        self.is_below_n = least == 1 and random.random() < 0.5
        self.symbols = {
            "n": n,
            "x": Unknown("x", "varying", 0, random.choice([1, 3, 4]))(),
            "y": Unknown("y", "varying", random.choice([0, 0, -1]), random.choice([1, 2]))(),
            "k": Unknown("k", "varying", 0, 3, (ZERO, n - 1) if self.is_below_n else ())(),
        }
        conditions = random_conditions(random)
        self.conditions = conditions, conditions if random.random() < 0.6 else random_conditions(random)
        self.equations = []
        for _ in range(random.choice([1, 1, 2])):
            index = random_index(random)
            shifted = "add", index, random.choice([-1, 1, 2, 4, "n"])
            self.equations.append((index, random.choice([index, index, index, shifted, random_index(random)])))
        self.identity = random.choice([["x"], ["x"], ["x", "y"], [("div", "x", 2)]])
        first, second = (Side(self.path(side)) for side in self.conditions)
        self.query = Query(first, second, tuple(map(self.terms, self.equations)), self.terms(self.identity))

    def terms(self, trees):
        return tuple(term_of(tree, self.symbols) for tree in trees)

    def path(self, conditions):
        return tuple(part for condition in self.terms(conditions) for part in logic.conjuncts(condition))

    def launches(self, assumed=()):
        n = self.symbols["n"]
        return [number for number in range(n.low, n.high + 1) if all(evaluate(x, {n: number}) >= 0 for x in assumed)]

    def threads(self, n, side):
        for x, y, k in itertools.product(*(range(term.low, term.high + 1) for term in self.terms("xyk"))):
            point = {"n": n, "x": x, "y": y, "k": k}
            if (k < n or not self.is_below_n) and all(value_of(test, point) for test in self.conditions[side]):
                yield point

    def valuation(self, point):
        return {symbol: point[name] for name, symbol in self.symbols.items()}

    def solution(self, assumed=()):
        for n in self.launches(assumed):
            identities = defaultdict(set), defaultdict(set)
            for side in 0, 1:
                for point in self.threads(n, side):
                    key = tuple(value_of(pair[side], point) for pair in self.equations)
                    identities[side][key].add(tuple(value_of(tree, point) for tree in self.identity))
            for key, firsts in identities[0].items():
                if identities[1][key] and len(firsts | identities[1][key]) > 1:
                    return n, firsts, identities[1][key]
        return None


def check_query(random):
    """Gives what settled it."""
    example = Example(random)
    solution, digits = example.solution(), Digits(example.query)
    if digits.refutes():
        assert not solution, vars(example)
        return "digits"
    if enumeration.search(example.query, digits).is_refuted:
        assert not solution, vars(example)
        return "enumeration"
    is_refuted = digits.refutes(lambda slacks: random.choice(slacks) if slacks else None)
    if is_refuted or enumeration.search(example.query, digits).is_refuted:
        assert not example.solution(digits.assumed), vars(example)
        return "premises"
    return "solvable" if solution else "open"


def check_ceilings(random):
    example = Example(random)
    tree, conditions = random_index(random), example.query.first.conditions
    (term,), kept = example.terms([tree]), terms.mentioned(example.terms(random.choice(["", "x", "y"])))
    ceilings = Limits(conditions).ceilings(term, lambda part: not part.varies & ~kept)
    assert all(not ceiling.varies & ~kept for ceiling in ceilings)
    ceilings += Limits(conditions).ceilings(term, is_of_the_launch)
    for n in example.launches():
        for point in example.threads(n, 0):
            values = example.valuation(point)
            assert value_of(tree, point) <= min(evaluate(x, values) for x in ceilings), (tree, point, vars(example))


@pytest.mark.parametrize("seed", range(3))
def test_only_queries_with_no_solution_are_refuted(seed):
    counts = Counter(check_query(Random(f"{seed} {number}")) for number in range(250))
    assert counts["digits"] > counts["open"]
    assert counts["solvable"] > 40
    assert counts["enumeration"]
    assert counts["premises"]


@pytest.mark.parametrize("seed", range(3))
def test_a_ceiling_holds_wherever_the_conditions_do(seed):
    for number in range(80):
        check_ceilings(Random(f"{seed} {number}"))
