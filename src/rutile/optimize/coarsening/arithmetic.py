"""What an op with no effects gives in each lane."""

import math
from collections.abc import Sequence

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import Const
from rutile.optimize.coarsening.assumptions import Runs
from rutile.optimize.coarsening.questions import Questions
from rutile.optimize.coarsening.terms import Lanes, Term, Terms, is_uniform

_CHEAP_MATH = ("neg", "fabs", "floor", "ceil", "trunc", "rint", "fmin", "fmax", "copysign", "fma")
_SHORTEST_RUN = 64


def is_slow(op: ops.Op) -> bool:
    """Whether the op takes many instructions, so that a lane should not run it for nothing."""
    if isinstance(op, ops.Binary):
        return op.kind == "div" or (op.kind in ("floordiv", "mod") and not isinstance(op.operands[1], Const))
    return isinstance(op, ops.Math) and op.name not in _CHEAP_MATH


class Arithmetic:
    def __init__(self, terms: Terms, questions: Questions, runs: Runs, columns: int) -> None:
        self._terms, self._questions, self._runs, self._columns = terms, questions, runs, columns

    def apply(self, op: ops.Op, operands: Sequence[Lanes]) -> Lanes:
        rows = list(zip(*operands, strict=True))
        is_split = _differ_by_constants(operands[0]) and all(map(is_uniform, operands[1:]))
        results = {row: (is_split and self._in_runs(op, *row)) or self._plain(op, row) for row in dict.fromkeys(rows)}
        return tuple(map(results.__getitem__, rows))

    def _plain(self, op: ops.Op, operands: Sequence[Term]) -> Term:
        terms, type = self._terms, op.results[0].scalar_type
        match op:
            case ops.Binary():
                return terms.binary(op.kind, *operands)
            case ops.Compare():
                return terms.compare(op.kind, *operands)
            case ops.Convert():
                return terms.convert(operands[0], type)
            case ops.Select():
                return terms.select(*operands)
            case ops.Math():
                return terms.applied(op, ("math", op.name), type, operands)
        return terms.applied(op, "bitcast" if isinstance(op, ops.Bitcast) else op, type, operands)

    def _in_runs(self, op: ops.Op, number: Term, *others: Term) -> Term | None:
        """A division or a conversion keeps adjacent numbers adjacent, within a run that starts at a multiple."""
        terms, type = self._terms, op.results[0].scalar_type
        divisor = _divisor(op, *others) if isinstance(op, ops.Binary) else None
        if divisor is None and not (isinstance(op, ops.Convert) and type.is_signed):
            return None
        run = math.gcd(self._columns, divisor if isinstance(divisor, int) else 0)
        if not self._questions.is_multiple(number.base, run):
            return None
        if isinstance(divisor, Term) and not self._is_positive_multiple(divisor, run):
            return None
        rest = number.offset % run
        result = self._plain(op, [terms.plus(number, -rest), *others])
        if isinstance(op, ops.Binary) and op.kind in ("floordiv", "shr"):
            return result
        result = terms.as_multiple(result, run)
        if result.parts and any(part in self._runs for part, _ in number.parts):
            self._note_run(result.parts[0][0], number, divisor)
        return terms.plus(result, rest)

    def _is_positive_multiple(self, divisor: Term, of: int) -> bool:
        return self._questions.is_between(1, divisor) and self._questions.is_multiple(divisor, of)

    def _note_run(self, part: Term, number: Term, divisor: Term | int | None) -> None:
        if divisor is None:
            self._runs[part] = next(self._runs[old] for old, _ in number.parts if old in self._runs)
        elif isinstance(divisor, Term):
            self._runs[part] = lambda: self._questions.is_long(divisor)
        elif divisor >= _SHORTEST_RUN:
            self._runs[part] = lambda: self._questions.is_long(self._terms.constant(divisor))


def _differ_by_constants(lanes: Lanes) -> bool:
    first = lanes[0]
    is_index = first.type.is_signed and first.is_positional and bool(first.parts)
    return is_index and not is_uniform(lanes) and all(term.base is first.base for term in lanes)


def _divisor(op: ops.Binary, operand: Term) -> Term | int | None:
    """What the op divides by, for a quotient or a remainder, unless that is known not to be positive."""
    if (number := operand.literal) is None:
        return operand if op.kind in ("floordiv", "mod") and operand.type is Scalar.I64 else None
    if op.kind == "shr":
        return 1 << number if 0 <= number < operand.type.bits else None
    if op.kind == "and":
        return number + 1 if number > 0 and (number + 1).bit_count() == 1 else None
    return number if op.kind in ("floordiv", "mod") and number > 0 else None
