"""Terms as SMT-LIB text over the integers. Writing text is several times quicker than building z3's objects.

Large tables, and products and bitwise operations with no linear form, become uninterpreted functions with a few lemmas.
A model of that may be no model of the terms, and `is_exact` says so.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from rutile.prove.algebra import integers
from rutile.prove.algebra.lookups import Table
from rutile.prove.algebra.terms import ZERO, Term, combination, monomial, polynomial, subterms

_WIDEST_EXACT_OPERAND = 12  # bits
_MOST_EXACT_ENTRIES = 256  # of a table


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Encoding:
    """With `is_nonlinear`, products are left to the solver, which may then never find out."""

    def __init__(self, is_nonlinear: bool) -> None:
        self.is_exact = True
        self._is_nonlinear = is_nonlinear
        self._lines = [f"(declare-fun {name}_of (Int Int) Int)" for name in ("product", "div", "mod", "and")]
        self._names: dict[Term, str] = {}
        self._declared: set[int] = set()
        self._tables: dict[Table, int] = {}
        self._products: dict[str, dict[str, str]] = defaultdict(dict)  # by one factor, then the other
        self._xors: list[tuple[str, str, str]] = []

    def text(self, assertions: Iterable[Term], wanted: Sequence[Term]) -> str:
        """Each of `wanted` is also the constant `wanted0`, `wanted1` and so on."""
        for assertion in assertions:
            self._assert(self.condition(assertion))
        for position, term in enumerate(wanted):
            self._lines.append(f"(declare-const wanted{position} Int)")
            self._assert(f"(= wanted{position} {self.integer(term)})")
        self._add_lemmas()
        return "\n".join(self._lines)

    def _assert(self, formula: str) -> None:
        self._lines.append(f"(assert {formula})")

    def integer(self, term: Term) -> str:
        if term.value is not None:
            return _number(term.value)
        return f"(ite {self._name(term)} 1 0)" if term.is_condition else self._name(term)

    def condition(self, term: Term) -> str:
        return self._name(term) if term.value is None else str(term is not ZERO).lower()

    def _name(self, root: Term) -> str:
        """Sums name their own products, so those are passed over."""
        if root not in self._names:
            for term in subterms([root], lambda term: term not in self._names and term.value is None):
                if term not in self._names and (term.op != "product" or term is root):
                    body, name = self._definition(term), f"t{len(self._names)}"
                    self._names[term] = name
                    self._lines.append(f"(define-fun {name} () {'Bool' if term.is_condition else 'Int'} {body})")
                    if term.op in ("apply", "lookup", "wrap", "and", "or", "xor"):
                        self._assert(f"(<= {_number(term.low)} {name} {_number(term.high)})")
        return self._names[root]

    def _definition(self, term: Term) -> str:
        op, args = term.op, term.args
        if op in ("sum", "product"):
            return self._polynomial(term)
        if op in ("all", "any"):
            return f"({'and' if op == 'all' else 'or'} {' '.join(map(self.condition, args))})"
        if op == "choice":
            return f"(ite {self.condition(args[0])} {self.integer(args[1])} {self.integer(args[2])})"
        if op in ("and", "or", "xor"):
            return self._bitwise(op, *args)
        operands = " ".join(map(self.integer, args))
        if op == "apply":
            name = f"u{term.data.bit.bit_length()}"
            if term.data.bit not in self._declared:
                self._declared.add(term.data.bit)
                self._lines.append(f"(declare-fun {name} ({'Int ' * len(args)}) Int)")
            return f"({name} {operands})" if args else name
        if op in ("div", "mod"):  # for a positive divisor, SMT-LIB rounds as Python does
            return f"({op} {operands})" if args[1].value is not None else self._division(op, *args)
        if op == "lookup":
            return self._lookup(term.data, args[0])
        if op == "wrap":
            least = _number(term.data.limits.start)
            return f"(+ (mod (- {operands} {least}) {1 << term.data.bits}) {least})"
        if op == "power":
            exponents = range(max(args[0].low, 0), min(args[0].high, 63) + 1)
            return "".join(f"(ite (= {operands} {n}) {1 << n} " for n in exponents) + "0" + ")" * len(exponents)
        return {"nonnegative": "(>= {} 0)", "zero": "(= {} 0)", "nonzero": "(distinct {} 0)"}[op].format(operands)

    def _lookup(self, table: Table, position: Term) -> str:
        index = self.integer(position)

        def among(low: int, high: int) -> str:
            if low == high:
                return _number(table.entries[low])
            middle = (low + high) // 2
            return f"(ite (<= {index} {middle}) {among(low, middle)} {among(middle + 1, high)})"

        if table not in self._tables:
            number = self._tables[table] = len(self._tables)
            self._lines += [f"(declare-fun {name}{number} (Int) Int)" for name in ("entry", "position")]
        entry = f"(entry{self._tables[table]} {index})"
        if position.high - position.low < _MOST_EXACT_ENTRIES:
            self._assert(f"(= {entry} {among(position.low, position.high)})")
        else:
            self.is_exact = False
        if table.is_distinct:
            self._assert(f"(= (position{self._tables[table]} {entry}) {index})")
        return entry

    def _polynomial(self, term: Term) -> str:
        offset, factors = term.linear()
        uses = Counter(atom for part in factors if part.op == "product" for atom in dict.fromkeys(part.args))
        if not uses:
            return (
                f"(+ {_number(offset)} {' '.join(f'(* {_number(n)} {self.integer(x)})' for x, n in factors.items())})"
            )
        # All the multiples of one size make one product, so that `row * n` is one however `row` is made up.
        size = min(uses, key=lambda atom: (not atom.is_condition, bool(atom.varies), -uses[atom], atom.serial))
        multiples = {part: n for part, n in factors.items() if size in part.atoms() and part is not size}
        count = combination((monomial(_without_one(part.args, size)), n) for part, n in multiples.items())
        scale = math.gcd(*multiples.values()) * (1 if next(iter(multiples.values())) > 0 else -1)
        offset, factors = count.linear()
        product = self._product(polynomial(offset // scale, {x: n // scale for x, n in factors.items()}), size)
        return f"(+ (* {_number(scale)} {product}) {self.integer(term - polynomial(0, multiples))})"

    def _product(self, count: Term, size: Term) -> str:
        if size.is_condition:
            return f"(ite {self.condition(size)} {self.integer(count)} 0)"
        return self._times(self.integer(count), self.integer(size))

    def _times(self, count: str, size: str) -> str:
        if self._is_nonlinear:
            return f"(* {count} {size})"
        self.is_exact = False
        return self._products[size].setdefault(count, f"(product_of {count} {size})")

    def _division(self, op: str, dividend: Term, divisor: Term) -> str:
        a, b = self.integer(dividend), self.integer(divisor)
        quotient, rest = f"(div_of {a} {b})", f"(mod_of {a} {b})"
        is_rest = f"(ite (> {b} 0) (< (- 1) {rest} {b}) (< {b} {rest} 1))"
        adds_up = f"(= {a} (+ {self._times(quotient, b)} {rest}))"
        self._assert(f"(ite (= {b} 0) (= {quotient} {rest} 0) (and {adds_up} {is_rest}))")
        return quotient if op == "div" else rest

    def _bitwise(self, op: str, x: Term, y: Term) -> str:
        """Each is written with `and`, as `a + b` is `(a | b) + (a & b)` and `(a ^ b) + 2 * (a & b)`."""
        x, y = sorted([x, y], key=lambda term: (term.value is not None, term.low >= 0, -term.high))
        a, b = self.integer(x), self.integer(y)
        if y.value is not None:
            both = self.integer(integers.masked(x, y.value))
        elif y.low >= 0 and y.high.bit_length() <= _WIDEST_EXACT_OPERAND:
            bits = (1 << position for position in range(y.high.bit_length()))
            both = f"(+ 0 {' '.join(f'(ite (= 1 (mod (div {a} {n}) 2) (mod (div {b} {n}) 2)) {n} 0)' for n in bits)})"
        else:
            self.is_exact, both = False, f"(and_of {a} {b})"
            self._assert(f"(and (= {both} (and_of {b} {a})) (= (= {a} {b}) (= {a} {b} {both})))")
            self._assert(f"(and (=> (>= {a} 0) (<= 0 {both} {a})) (=> (>= {b} 0) (<= 0 {both} {b})))")
        result = both if op == "and" else f"(- (+ {a} {b}) (* {1 if op == 'or' else 2} {both}))"
        if op == "xor" and y.value is None:
            self._xors.append((a, b, result))
        return result

    def _add_lemmas(self) -> None:
        for size, products in self._products.items():
            for (x, p), (y, q) in itertools.permutations([("0", "0"), *products.items()], 2):
                self._assert(f"(=> (= {x} {y}) (= {p} {q}))")
                self._assert(f"(=> (= (+ {x} 1) {y}) (= (+ {p} {size}) {q}))")
                rises, falls = f"(<= (+ {p} {size}) {q})", f"(>= (+ {p} {size}) {q})"
                self._assert(f"(=> (< {x} {y}) (and (=> (>= {size} 0) {rises}) (=> (<= {size} 0) {falls})))")
        # Any two of `a`, `b` and `a ^ b` give the third.
        for first, second in itertools.combinations(self._xors, 2):
            for order in itertools.permutations(second):
                same = [f"(= {x} {y})" for x, y in zip(first, order, strict=True)]
                self._assert(f"(distinct 2 (+ {' '.join(f'(ite {flag} 1 0)' for flag in same)}))")


def _without_one(atoms: Sequence[Term], unwanted: Term) -> list[Term]:
    rest = list(atoms)
    rest.remove(unwanted)
    return rest
