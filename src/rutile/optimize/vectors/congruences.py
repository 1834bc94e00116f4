"""Values as polynomials, up to wrapping.

Wrapping keeps sums and products congruent, so nothing here depends on a range. That is enough for indices: two that
are in bounds and congruent are equal, and one is a multiple of a power of two if anything congruent to it is.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rutile.ir import analysis, fold, ops
from rutile.ir.types import SHARED_SPACES, Scalar
from rutile.ir.values import Const, Fixed, Parameter, Value
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.optimize.polynomials import Atom, Monomial, Polynomial
from rutile.optimize.premises import Premises

_MOST_TERMS, _MOST_FACTORS = 16, 4


class Form(NamedTuple):
    exact: Polynomial  # congruent in all the bits of its type, so values of one type that share it are equal
    low: Polynomial  # congruent in 32 bits, which also sees through conversions


def _is_integer(value: Value) -> bool:
    return isinstance(value.type, Scalar) and value.type.is_integer


def _is_wide(value: Value) -> bool:
    return _is_integer(value) and value.scalar_type.size >= 4


def _is_small(number: Polynomial) -> bool:
    terms = number.terms
    return len(terms) <= _MOST_TERMS and all(len(term) <= _MOST_FACTORS and abs(terms[term]) < 2**64 for term in terms)


def _combined(kind: ops.BinaryKind, type: Scalar, a: Polynomial, b: Polynomial) -> Polynomial | None:
    if kind in ("add", "sub", "mul"):
        result = a + b if kind == "add" else a - b if kind == "sub" else a * b
        return result if _is_small(result) else None
    if kind == "shl" and b.is_constant and 0 <= b.offset < type.bits:
        return _combined("mul", type, a, Polynomial.of(1 << b.offset))
    return None


class Congruences:
    def __init__(self, kernel: ops.Kernel, premises: Premises, origins: analysis.Origins) -> None:
        self._premises, self._origins, self._written = premises, origins, analysis.may_change(kernel)
        self._definitions: dict[Value, ops.Op] = {}
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        for op in kernel.body.walk():
            if isinstance(op, ops.For):
                self._definitions[op.regions[0].parameters[0]] = op
            elif self._is_pure(op):
                self._definitions[op.results[0]] = op
            if not isinstance(op, ops.Leave) or not isinstance(op.target, ops.Foreign):
                for source, destination in analysis.flows(op):
                    self._sources[destination].append(source)
        self._forms: dict[Value, Form] = {}
        self._atoms: dict[Hashable, Atom] = {}
        self._meanings: dict[Atom, Value] = {}
        self._multiples: dict[Atom, int] = {}

    def _is_pure(self, op: ops.Op) -> bool:
        """Whether its result depends on its operands alone."""
        if isinstance(op, ops.Load):
            return op.array.array_type.space not in SHARED_SPACES and self._written.isdisjoint(self._origins[op.array])
        is_exact = isinstance(op, ops.Binary) and not op.results[0].scalar_type.is_float  # floats may fuse, or not
        return is_exact or isinstance(op, ops.Compare | ops.Convert | ops.Select | ops.Coordinate)

    def choices(self, atom: Atom) -> list[Polynomial]:
        """What branches and loops may pass on as this."""
        sources = self._sources.get(self._meanings[atom], ()) if atom in self._meanings else ()
        return [self[source].exact for source in sources]

    def turn(self, loop: ops.For) -> Atom:
        """How many turns it has made."""
        return self._atom(loop)

    def __getitem__(self, root: Value) -> Form:
        pending = [root]
        while pending:
            op = self._definitions.get(value := pending[-1])
            inputs = [] if op is None else op.operands[0:3:2] if isinstance(op, ops.For) else op.operands
            if missing := [operand for operand in inputs if operand not in self._forms]:
                pending += missing
            elif pending.pop() not in self._forms:
                forms = [self._forms[operand] for operand in inputs]
                self._forms[value] = self._result(op, forms) if op else self._given(value)
        return self._forms[root]

    def _atom(self, key: Hashable) -> Atom:
        if key not in self._atoms:
            self._atoms[key] = Atom(-(2**64), 2**64)
        return self._atoms[key]

    def _opaque(self, key: Hashable, value: Value) -> Polynomial:
        self._meanings.setdefault(atom := self._atom(key), value)
        return Polynomial.of(atom)

    def _given(self, value: Value) -> Form:
        if isinstance(value, Const) and not isinstance(value.literal, float):
            number = Polynomial.of(int(value.literal))
        elif isinstance(value, Parameter) and _is_integer(value):
            number = self._premises.parameter(value)
        else:
            number = self._opaque(value, value)
        return Form(number, number)

    def _result(self, op: ops.Op, inputs: Sequence[Form]) -> Form:
        if isinstance(op, ops.For):
            turn, (start, step) = Polynomial.of(self.turn(op)), inputs
            return Form(start.exact + step.exact * turn, start.low + step.low * turn)
        value, exact, low = op.results[0], None, None
        if isinstance(op, ops.Binary):
            exact, low = self._arithmetic(op, *inputs)
        elif isinstance(op, ops.Convert) and _is_wide(value) and _is_wide(op.operands[0]):
            sizes = op.operands[0].scalar_type.size, value.scalar_type.size
            exact, low = inputs[0].exact if sizes[0] >= sizes[1] else None, inputs[0].low
        if exact is None:
            details = [getattr(op, name, None) for name in ("kind", "field", "register", "axis")]
            operands = [(operand.type, form.exact) for operand, form in zip(op.operands, inputs, strict=True)]
            exact = self._opaque((type(op).__name__, value.type, *details, *operands), value)
        return Form(exact, low or exact)

    def _arithmetic(self, op: ops.Binary, a: Form, b: Form) -> tuple[Polynomial | None, Polynomial | None]:
        type = op.results[0].scalar_type
        if a.exact.is_constant and b.exact.is_constant:
            numbers = (fold.convert(type, side.exact.offset) for side in (a, b))
            return Polynomial.of(int(fold.binary(op.kind, type, *numbers))), None
        if type is Scalar.BOOL and op.kind == "and":
            return a.exact if b.exact in (a.exact, Polynomial.of(1)) else b.exact if a.exact.offset else None, None
        if not _is_wide(op.results[0]):
            return None, None
        exact = _combined(op.kind, type, a.exact, b.exact)
        if a.low is a.exact and b.low is b.exact:
            return exact, None
        return exact, _combined(op.kind, type, a.low, b.exact if op.kind == "shl" else b.low)

    def divides(self, divisor: int, numbers: Sequence[Polynomial]) -> bool:
        """Whether all are multiples of a power of two. The launch is asked only if its answer decides that."""
        factors: dict[tuple[int, Monomial], list[tuple[Monomial, int]]] = defaultdict(list)
        for position, number in enumerate(numbers):
            for monomial, factor in number.terms.items():
                given = sum(atom < 0 for atom in monomial)
                factors[position, monomial[given:]].append((monomial[:given], factor))
        questions = []
        for (_, atoms), terms in factors.items():
            rest = divisor // math.gcd(divisor, *(factor for _, factor in terms))
            if rest > 1 and (known := math.gcd(divisor, math.prod(map(self._multiple, atoms)))) % rest:
                questions.append((divisor // known, Polynomial.summed(terms)))
        if any(number.is_constant for _, number in questions):
            return False
        questions.sort(key=lambda question: self._premises.value(question[1]) % question[0] == 0)  # one no is enough
        return all(self._premises.divides(*question) for question in questions)

    def _multiple(self, root: Atom) -> int:
        """A power of two that always divides it. Round a loop, guesses start high and fall until they agree."""
        inputs: dict[Atom, list[Polynomial]] = {}
        pending = [root]
        while pending:
            if (atom := pending.pop()) not in self._multiples:
                inputs[atom] = [self[value].exact for value in self._low_bits_come_from(self._meanings.get(atom))]
                self._multiples[atom] = WIDEST_ACCESS if inputs[atom] else 1
                pending += [part for number in inputs[atom] for part in number.atoms()]
        unsettled = sorted((atom for atom in inputs if inputs[atom]), key=lambda atom: self._meanings[atom].serial)
        while unsettled:
            before = [self._multiples[atom] for atom in unsettled]
            for atom in unsettled:
                op = self._definitions.get(self._meanings[atom])
                is_mask = isinstance(op, ops.Binary) and op.kind == "and"
                self._multiples[atom] = (max if is_mask else min)(map(self._known_multiple, inputs[atom]))
            if before == [self._multiples[atom] for atom in unsettled]:
                break
        return self._multiples[root]

    def _known_multiple(self, number: Polynomial) -> int:
        terms = (math.prod([self._multiples[atom] for atom in term], start=n) for term, n in number.terms.items())
        return math.gcd(WIDEST_ACCESS, *terms)

    def _low_bits_come_from(self, value: Value | None) -> Sequence[Value]:
        """Values whose low bits, where they are all clear, are clear in this one too."""
        if value is None or isinstance(value, Fixed) or not _is_integer(value):
            return ()
        op = self._definitions.get(value)
        if isinstance(op, ops.Binary):
            return () if op.kind in ("floordiv", "shr") else op.operands[: 1 if op.kind == "shl" else 2]
        if isinstance(op, ops.Convert):
            return op.operands if _is_integer(op.operands[0]) else ()
        return self._sources.get(value, ())
