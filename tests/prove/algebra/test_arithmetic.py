"""The terms for integer ops agree with `ir/fold.py`, in every launch that a proof covers."""

from random import Random
from types import SimpleNamespace

import pytest

from rutile.ir import fold, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Parameter, Value
from rutile.prove.algebra import terms
from rutile.prove.algebra.rewriting import evaluate
from rutile.prove.algebra.terms import HAVOC, Unknown, constant
from rutile.prove.premises import Premises
from rutile.prove.recording import record
from rutile.prove.trace.arithmetic import Arithmetic, compare, range_of
from tests.prove.expressions import ALL_NUMBERS, INTEGER_TYPES, random_number

KINDS = ["add", "sub", "mul", "floordiv", "mod", "shl", "shr", "and", "or", "xor"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge", "within"]


def result(arithmetic, op_class, source, target, operands, conditions=(), **kind):
    op = op_class(span=None, operands=[Value(source) for _ in operands], results=[Value(target)], **kind)
    return arithmetic.result(op, operands, conditions)


def random_program(random, type):
    """Steps that each name two earlier values, of which two scalars, an index, a load and two constants are first."""
    kinds = [*KINDS, "add", "sub", "mul", "convert", "choose"]
    return [
        (random.choice(kinds), random.randrange(at), random.randrange(at), random.choice(COMPARISONS), other)
        for at, other in enumerate(random.choices([other for other in INTEGER_TYPES if other is not type], k=6), 6)
    ]


def run_on_numbers(program, type, values):
    for kind, left, right, comparison, other in program:
        a, b = values[left], values[right]
        if kind == "convert":
            values.append(fold.convert(type, fold.convert(other, a)))
        elif kind == "choose":
            values.append(a if fold.compare(comparison, a, b) else b)
        else:
            values.append(fold.binary(kind, type, a, b))
    return values


def run_on_terms(program, type, values, arithmetic, conditions):
    for kind, left, right, comparison, other in program:
        a, b = values[left], values[right]
        if kind == "convert":
            converted = result(arithmetic, ops.Convert, type, other, [a], conditions)
            values.append(result(arithmetic, ops.Convert, other, type, [converted], conditions))
        elif kind == "choose":
            test = result(arithmetic, ops.Compare, type, Scalar.BOOL, [a, b], kind=comparison)
            values.append(result(arithmetic, ops.Select, type, type, [test, a, b]))
        else:
            values.append(result(arithmetic, ops.Binary, type, type, [a, b], conditions, kind=kind))
    return values


def random_launch(random, type):
    return [1, 1, 1, *(type.numpy(random_number(random, *range_of(type))) for _ in range(2))]


def check_program(random, type):
    """Gives how many other launches the proof covered."""
    terms.start_afresh()
    scalars, own = [Parameter(type, name) for name in "mn"], random_launch(random, type)
    premises = Premises(SimpleNamespace(arrays=[], scalars=scalars), own, frozenset(), False)
    m, n = (premises.parameter(scalar, range_of(type)) for scalar in scalars)
    index, load = Unknown("i", "varying", 0, 15)(), Unknown("x", "input", *range_of(type))()
    conditions = [compare("ge", load, constant(0)), compare("lt", load, n)][: random.choice([0, 2])]
    constants = [type.wrap(number) for number in random.choices(ALL_NUMBERS, k=2)]
    program = random_program(random, type)
    leaves = [m, n, index, load, *map(constant, constants)]
    results = run_on_terms(program, type, leaves, Arithmetic(premises), conditions)
    proof = record(premises, [])
    assert proof.cover(own), program
    others = list(filter(proof.cover, (random_launch(random, type) for _ in range(8))))
    for launch in [own] * 3 + others:
        numbers = [int(launch[3]), int(launch[4]), random.randrange(16), random_number(random, *range_of(type))]
        values = dict(zip([m, n, index, load], numbers, strict=True))
        if all(evaluate(condition, values) for condition in conditions):
            for term, expected in zip(results, run_on_numbers(program, type, numbers + constants), strict=True):
                assert term.low <= expected <= term.high, (program, numbers, constants)
                assert term.mentions & HAVOC or evaluate(term, values) == expected, (program, numbers, constants)
    return len(others)


@pytest.mark.parametrize("type", INTEGER_TYPES, ids=str)
def test_chains_of_ops_agree_with_folding(type):
    assert sum(check_program(Random(f"{type} {seed}"), type) for seed in range(120)) > 100


@pytest.mark.parametrize("type", INTEGER_TYPES, ids=str)
def test_each_op_agrees_with_folding_at_the_edges(type):
    terms.start_afresh()
    arithmetic = Arithmetic(Premises(SimpleNamespace(arrays=[], scalars=[]), [1, 1, 1], frozenset(), False))
    x, y = (Unknown(name, "input", *range_of(type))() for name in "xy")
    edges = {*range_of(type), *(type.wrap(number) for number in (-3, -1, 0, 1, 2, type.bits - 1, type.bits, 63, 64))}
    for kind in KINDS:
        for b in edges:
            for right in y, constant(b):
                term = result(arithmetic, ops.Binary, type, type, [x, right], kind=kind)
                for a in edges:
                    assert evaluate(term, {x: a, y: b}) == fold.binary(kind, type, a, b), (kind, a, b)


@pytest.mark.parametrize("kind", ["and", "or", "xor"])
def test_ops_on_flags_agree_with_folding(kind):
    terms.start_afresh()
    x, y = (Unknown(name, "input", 0, 1)() for name in "xy")
    term = result(Arithmetic(None), ops.Binary, Scalar.BOOL, Scalar.BOOL, [x, y], kind=kind)
    for a, b in (0, 0), (0, 1), (1, 0), (1, 1):
        assert evaluate(term, {x: a, y: b}) == fold.binary(kind, Scalar.BOOL, a, b)
