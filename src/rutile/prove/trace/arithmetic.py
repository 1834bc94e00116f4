"""The term for the result of each pure op. A float is a term that stands for its bits, and is never computed with."""

import struct
from collections.abc import Hashable, Sequence

from rutile.ir import ops
from rutile.ir.types import ArrayType, Scalar, Type
from rutile.prove.algebra import integers, logic
from rutile.prove.algebra.intervals import Interval
from rutile.prove.algebra.terms import HAVOC, Role, Term, Unknown, constant, subterms
from rutile.prove.premises import Premises
from rutile.prove.trace.divisors import as_positive

_MOST_MONOMIALS = 200
_HIGHEST_DEGREE = 8
_MOST_WIDE_XORS, _WIDE = 8, 1 << 24


def range_of(type: Type) -> Interval:
    limits = Scalar.U64.limits if isinstance(type, ArrayType) or type.is_float else type.limits
    return limits[0], limits[-1]


def float_constant(number: float) -> Term:
    return constant(int.from_bytes(struct.pack("d", number)))


class Arithmetic:
    def __init__(self, premises: Premises) -> None:
        self._premises = premises
        self._functions: dict[Hashable, Unknown] = {}

    def result(self, op: ops.Op, operands: Sequence[Term], conditions: Sequence[Term]) -> Term:
        """The result where the conditions hold, which is wherever it is used."""
        if isinstance(op, ops.Select):
            return logic.choice(logic.truth(operands[0]), *operands[1:])
        source, type = op.operands[0].scalar_type, op.results[0].scalar_type
        if source.is_float or type.is_float:
            return self._opaque(op, operands)
        if isinstance(op, ops.Compare):
            return compare(op.kind, *operands)
        if isinstance(op, ops.Convert | ops.Bitcast):
            return self._premises.fit(operands[0], type, conditions)
        if not isinstance(op, ops.Binary):
            raise NotImplementedError(f"the prover knows no {op.__class__.__name__}")
        if type is Scalar.BOOL:
            a, b = map(logic.truth, operands)
            if op.kind == "xor":
                return logic.choice(a, logic.negate(b), b)
            return (logic.all_of if op.kind == "and" else logic.any_of)([a, b])
        return self._on_integers(op, type, operands[0], operands[1], conditions)

    def _on_integers(self, op: ops.Binary, type: Scalar, a: Term, b: Term, conditions: Sequence[Term]) -> Term:
        if op.kind in ("floordiv", "mod"):
            self._premises.assume_positive(b)
            b = as_positive(b, conditions, self._premises)
        match op.kind:
            case "add":
                exact = a + b
            case "sub":
                exact = integers.with_remainders(a - b)
            case "mul" | "shl":
                factor = b if op.kind == "mul" else integers.power(b)
                if _is_too_large(a, factor):
                    return self._opaque(op, [a, b])
                exact = a * factor
            case "floordiv":
                exact = integers.floordiv(a, b)
            case "mod":
                return integers.mod(a, b)
            case "shr":
                return integers.shift_right(a, b)
            case "xor" if (inputs := _inputs_of_hash(a, b)) is not None:
                return Unknown("a hash", "havoc", *range_of(type), meaning=_HASH)(*inputs)
            case _:
                return integers.bitwise(op.kind, a, b)
        return self._premises.fit(exact, type, conditions)

    def _opaque(self, op: ops.Op, operands: Sequence[Term]) -> Term:
        """Some function of the operands. Two ops share one only if rounding cannot differ, as it can by fusing."""
        type = op.results[0].scalar_type
        if isinstance(op, ops.Compare | ops.Convert | ops.Bitcast):
            key: Hashable = op.__class__.__name__, getattr(op, "kind", None), op.operands[0].type, type
            if key not in self._functions:
                role: Role = "havoc" if type.is_integer else "input"
                self._functions[key] = Unknown("a float's value", role, *range_of(type))
            result = self._functions[key](*operands)
            return logic.truth(result) if type is Scalar.BOOL else result
        parts = (part for term in operands for part in (term.args if _is_computed(term) else [term]))
        is_data = type.is_float and not any(term.mentions & HAVOC for term in operands)
        unknown = Unknown("a computed value", "input" if is_data else "havoc", *range_of(type), meaning=_COMPUTED)
        return unknown(*dict.fromkeys(part for part in parts if part.varies))


_COMPUTED, _HASH = object(), object()


def _is_computed(term: Term) -> bool:
    return term.op == "apply" and term.data.meaning is _COMPUTED


def _inputs_of_hash(a: Term, b: Term) -> list[Term] | None:
    """What `a ^ b` is mixed from, if it is as deep as a random number generator, which no method could follow."""
    if max(a.high, b.high) < _WIDE:
        return None
    terms = subterms([a, b], lambda term: term.op != "apply" or term.data.meaning is _HASH)
    has_hash = any(term.op == "apply" for term in terms)
    if not has_hash and sum(term.op == "xor" and term.high >= _WIDE for term in terms) < _MOST_WIDE_XORS:
        return None
    mixed: dict[Term, None] = {}
    for term in terms:
        if term.op in ("xor", "apply") or any(operand in mixed for operand in term.args):
            mixed[term] = None
    parts = dict.fromkeys([a, b, *(operand for term in mixed for operand in term.args)])
    return [part for part in parts if part.varies and part not in mixed]


def _is_too_large(a: Term, b: Term) -> bool:
    left, right = a.linear()[1], b.linear()[1]
    degree = sum(max((len(part.atoms()) for part in parts), default=0) for parts in (left, right))
    return len(left) * len(right) > _MOST_MONOMIALS or degree > _HIGHEST_DEGREE


def compare(kind: ops.Comparison, a: Term, b: Term) -> Term:
    if kind == "within":
        return logic.within(a, b)
    holds = logic.equal(a, b) if kind in ("eq", "ne") else logic.less(*((a, b) if kind in ("lt", "ge") else (b, a)))
    return holds if kind in ("eq", "lt", "gt") else logic.negate(holds)
