"""Random expression trees, each of which can be built as a term or worked out on Python's integers."""

import functools
import operator

from rutile.ir.types import Scalar
from rutile.prove.algebra import integers, logic
from rutile.prove.algebra.terms import constant

INTEGER_TYPES = [type for type in Scalar if type.is_integer]
SMALL_NUMBERS = [-8, -3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 16]
ALL_NUMBERS = [*SMALL_NUMBERS * 2, -256, 31, 32, 63, 64, 65, 255, 256, 2**31, 2**32 - 1, -(2**63), 2**63, 2**64 - 1]


def _floordiv(a, b):
    return a // b if b else 0


def _wrapping(type):
    return lambda a: integers.wrap(integers.unwrapped(a, type), type), type.wrap


# Each is how to build a term, and what that term should mean.
UNARY = {
    "neg": (operator.neg, operator.neg),
    "abs": (lambda a: logic.choice(logic.nonnegative(a), a, -a), abs),
    "not": (lambda a: logic.negate(logic.truth(a)), lambda a: int(not a)),
    "power": (integers.power, lambda a: 1 << a if 0 <= a < 64 else 0),
    **{str(type): _wrapping(type) for type in INTEGER_TYPES},
}
BINARY = {
    "add": (operator.add, operator.add),
    "sub": (lambda a, b: integers.with_remainders(a - b), operator.sub),
    "mul": (operator.mul, operator.mul),
    "div": (integers.floordiv, _floordiv),
    "mod": (integers.mod, lambda a, b: a % b if b else 0),
    "rest": (
        lambda a, b: integers.with_remainders(a - integers.floordiv(a, b) * b),
        lambda a, b: a - _floordiv(a, b) * b,
    ),
    "shr": (integers.shift_right, lambda a, b: a >> b if 0 <= b < 64 else -(a < 0)),
    "low_bits": (
        lambda a, b: integers.bitwise("and", a, integers.power(b) - 1),
        lambda a, b: a % (1 << b) if 0 <= b < 64 else a,
    ),
    "and": (functools.partial(integers.bitwise, "and"), operator.and_),
    "or": (functools.partial(integers.bitwise, "or"), operator.or_),
    "xor": (functools.partial(integers.bitwise, "xor"), operator.xor),
    "min": (lambda a, b: logic.choice(logic.less(b, a), b, a), min),
    "max": (lambda a, b: logic.choice(logic.at_least(a, b), a, b), max),
    "less": (logic.less, lambda a, b: int(a < b)),
    "equal": (logic.equal, lambda a, b: int(a == b)),
    "within": (logic.within, lambda a, b: int(0 <= a < b)),
    "both": (lambda *parts: logic.all_of(map(logic.truth, parts)), lambda *parts: int(all(parts))),
    "either": (lambda *parts: logic.any_of(map(logic.truth, parts)), lambda *parts: int(any(parts))),
}
TERNARY = {"select": (lambda test, a, b: logic.choice(logic.truth(test), a, b), lambda test, a, b: a if test else b)}
OPERATIONS = UNARY | BINARY | TERNARY

COMMON = ["add", "add", "sub", "mul", "mul", "div", "mod", "xor", "less", "select"]


def random_tree(random, names, depth, numbers=ALL_NUMBERS, operations=(*OPERATIONS, *COMMON * 3)):
    """A name, a number, or an operation and its operands. Subtrees recur, since most rewrites need them to."""
    made = []

    def grow(depth):
        if made and random.random() < 0.2:
            return random.choice(made)
        if not depth or random.random() < 0.15:
            return random.choice(names if random.random() < 0.65 else numbers)
        operation = random.choice(operations)
        count = 1 if operation in UNARY else 2 if operation in BINARY else 3
        made.append((operation, grow(depth - 1), *(grow(random.randrange(depth)) for _ in range(count - 1))))
        return made[-1]

    return grow(depth)


def term_of(tree, symbols):
    if isinstance(tree, tuple):
        return OPERATIONS[tree[0]][0](*(term_of(operand, symbols) for operand in tree[1:]))
    return symbols[tree] if isinstance(tree, str) else constant(tree)


def value_of(tree, values):
    if isinstance(tree, tuple):
        return OPERATIONS[tree[0]][1](*(value_of(operand, values) for operand in tree[1:]))
    return values[tree] if isinstance(tree, str) else tree


def random_range(random, numbers=ALL_NUMBERS):
    low, high = sorted(random.sample(sorted(set(numbers)), 2))
    return (0, high) if high > 0 and random.random() < 0.4 else (low, high)


def random_number(random, low, high):
    """Often an end of the range, or near 0."""
    return min(max(random.choice([low, high, random.randint(low, high), random.randint(-4, 9)]), low), high)
