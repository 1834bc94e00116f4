"""Substitution, evaluation and printing."""

import functools
import operator
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from rutile.prove.algebra import integers, logic, meanings
from rutile.prove.algebra.lookups import lookup
from rutile.prove.algebra.terms import Term, combination, subterms

_BUILDERS: dict[str, Callable[..., Term]] = {
    "product": lambda *atoms: functools.reduce(operator.mul, atoms),
    "div": integers.floordiv,
    "mod": integers.mod,
    "power": integers.power,
    **{op: functools.partial(integers.bitwise, op) for op in ("and", "or", "xor")},
    "choice": logic.choice,
    "nonnegative": logic.nonnegative,
    "zero": logic.is_zero,
    "nonzero": lambda term: logic.negate(logic.is_zero(term)),
    "all": lambda *parts: logic.all_of(parts),
    "any": lambda *parts: logic.any_of(parts),
}


class Substitution:
    """Replaces varying symbols, all at once."""

    def __init__(self, replacements: Mapping[Term, Term]) -> None:
        self._done = {old: new for old, new in replacements.items() if old.varies and old is not new}
        self._bits = functools.reduce(operator.or_, (symbol.varies for symbol in self._done), 0)

    def __call__(self, root: Term) -> Term:
        done, bits = self._done, self._bits
        for term in subterms([root], lambda term: term.varies & bits and term not in done):
            done[term] = _rebuilt(term, [done.get(operand, operand) for operand in term.args])
        return done.get(root, root)

    def each(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(map(self, terms))


def _rebuilt(term: Term, operands: Sequence[Term]) -> Term:
    if term.op == "sum":
        return combination(zip(operands, term.data[1], strict=True), term.data[0])
    if term.op == "wrap":
        return integers.wrap(operands[0], term.data)
    if term.op == "lookup":
        return lookup(term.data, operands[0])
    build: Callable[..., Term] = term.data if term.op == "apply" else _BUILDERS[term.op]
    return build(*operands)


_LARGEST_IN_NUMPY = 2**56


def evaluate(root: Term, values: MutableMapping[Term, Any]) -> Any:
    """`values` has a value for every unknown in the term, and gains one for each subterm."""
    for term in subterms([root], lambda term: term not in values):
        values[term] = meanings.of(term.op, term.data, [values[operand] for operand in term.args])
    return values[root]


def evaluate_all(root: Term, values: MutableMapping[Term, Any], size: int) -> np.ndarray[Any, Any] | None:
    """The same on arrays of that size. None if the term has other unknowns, or if int64 may not hold it."""
    for term in subterms([root], lambda term: term not in values):
        if term.op == "apply" or max(-term.low, term.high) > _LARGEST_IN_NUMPY:
            return None
    return np.broadcast_to(evaluate(root, values), size)


_DEEPEST_SHOWN = 4
_SYMBOLS = {"div": "//", "mod": "%", "and": "&", "or": "|", "xor": "^", "product": "*", "all": "and", "any": "or"}


def show(term: Term, depth: int = _DEEPEST_SHOWN) -> str:
    """As Python would write it. A term that shares its parts could be written out for ever, so deep ones are cut."""
    if term.op == "apply":
        return str(term.data.name)
    if not depth and term.value is None:
        return "..."

    def nested(part: Term) -> str:
        text = show(part, depth - 1)
        return text if part.op in ("apply", "wrap", "product") or part.value is not None else f"({text})"

    if term.op == "sum":
        offset, factors = term.linear()
        words = [("-" if n < 0 else "+", f"{abs(n)} * " * (abs(n) != 1) + nested(x)) for x, n in factors.items()]
        words += [("-" if offset < 0 else "+", str(abs(offset)))] * bool(offset or not factors)
        return " ".join(word for pair in sorted(words, key=lambda pair: pair[0]) for word in pair).removeprefix("+ ")
    if term.op in ("nonnegative", "zero", "nonzero"):
        offset, factors = term.args[0].linear()
        right = combination([(part, -n) for part, n in factors.items() if n < 0], -offset)
        sign = {"nonnegative": ">=", "zero": "==", "nonzero": "!="}[term.op]
        if (left := term.args[0] + right).value == 0:
            return f"{show(right + offset, depth)} {sign.replace('>', '<')} {offset}"
        return f"{show(left, depth)} {sign} {show(right, depth)}"
    if term.op == "choice":
        return "{1} if {0} else {2}".format(*map(nested, term.args))
    if term.op == "lookup":
        return f"table[{show(term.args[0], depth - 1)}]"
    if term.op in ("wrap", "power"):
        return f"{term.data}({show(term.args[0], depth - 1)})" if term.op == "wrap" else f"2**{nested(term.args[0])}"
    return f" {_SYMBOLS[term.op]} ".join(map(nested, term.args))
