"""Division, bitwise operations and wrapping on terms, with Python's meanings. Division by 0 gives 0, as in the IR."""

import operator
from collections.abc import Iterator

from rutile.ir.types import Scalar
from rutile.prove.algebra import intervals, logic
from rutile.prove.algebra.terms import WRAPS, ZERO, Term, combination, constant, in_order, monomial, node, polynomial

_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def divide(term: Term, divisor: Term) -> tuple[Term, Term]:
    """Polynomial division: (q, r) such that `term` is `q * divisor + r`. The constant stays in `r`."""
    offset, parts = divisor.linear()
    if not parts:
        multiples = {part: factor // offset for part, factor in term.linear()[1].items() if factor % offset == 0}
        quotient = polynomial(0, multiples)
        return quotient, term - quotient * offset
    lead, quotient = max(parts, key=_precedence), ZERO
    while True:  # each round leaves only monomials of lower precedence in place of those that it takes out
        rests = ((_without(part.atoms(), lead.atoms()), n) for part, n in term.linear()[1].items())
        pieces = [(monomial(rest), n // parts[lead]) for rest, n in rests if rest is not None and n % parts[lead] == 0]
        if not pieces:
            return quotient, term
        quotient, term = quotient + combination(pieces), term - combination(pieces) * divisor


def _precedence(part: Term) -> tuple[int, list[int]]:
    return len(part.atoms()), [atom.serial for atom in reversed(part.atoms())]


def _without(atoms: tuple[Term, ...], unwanted: tuple[Term, ...]) -> list[Term] | None:
    rest = list(atoms)
    for atom in unwanted:
        if atom not in rest:
            return None
        rest.remove(atom)
    return rest


def _reduced(a: Term, divisor: int) -> tuple[Term, Term]:
    """(q, r) such that `a` is `q * divisor + r`, with all that can be moved into `q`."""
    quotient, rest = divide(a, constant(divisor))
    whole = rest.low // divisor if rest.low // divisor == rest.high // divisor else rest.linear()[0] // divisor
    return quotient + whole, rest - whole * divisor


def floordiv(a: Term, b: Term) -> Term:
    if a is ZERO or b is ZERO:
        return ZERO
    if b.high < 0:
        return floordiv(-a, -b)
    quotient = ZERO
    if b.value is not None:
        quotient, a = _reduced(a, b.value)
    if a.op == "div" and b.low >= 0:
        return quotient + floordiv(a.args[0], a.args[1] * b)
    return quotient + node("div", (a, b))


def mod(a: Term, b: Term) -> Term:
    if a is ZERO or b is ZERO:
        return ZERO
    if b.high < 0:
        return -mod(-a, -b)
    offset, factors = a.linear()
    if b.low > 0 and any(_is_remainder_by_multiple(part, b) for part in factors):
        pairs = [(part.args[0] if _is_remainder_by_multiple(part, b) else part, n) for part, n in factors.items()]
        return mod(combination(pairs, offset), b)
    if b.value is not None:
        a = _reduced(a, b.value)[1]
    return a if a.low >= 0 and a.high < b.low else node("mod", (a, b))


def _is_remainder_by_multiple(term: Term, divisor: Term) -> bool:
    if term.op != "mod" or term.args[1].low <= 0:
        return False
    modulus = term.args[1]
    return modulus.low % divisor.low == 0 if modulus.value and divisor.value else divide(modulus, divisor)[1] is ZERO


def with_remainders(term: Term) -> Term:
    """Writes `i - i // n * n` as `i % n`, whose range is known."""
    for quotient in [atom for part in term.linear()[1] for atom in part.atoms() if atom.op == "div"]:
        a, b = quotient.args
        rest = term - (a - quotient * b)
        if b.low > 0 and len(rest.linear()[1]) < len(term.linear()[1]) - 1:
            term = rest + mod(a, b)
    return term


def power(exponent: Term) -> Term:
    """`2 ** exponent` for an exponent from 0 to 63, and otherwise 0."""
    return ZERO if exponent.high < 0 or exponent.low > 63 else node("power", (exponent,))


def shift_right(a: Term, count: Term) -> Term:
    return logic.choice(logic.within(count, constant(64)), floordiv(a, power(count)), -logic.less(a, 0))


def bit_runs(mask: int) -> Iterator[tuple[int, int | None]]:
    """The position and the length of each run of ones. That of a negative number's sign has no length."""
    position = 0
    while mask:
        skipped = (mask & -mask).bit_length() - 1
        mask, position = mask >> skipped, position + skipped
        if mask == -1:
            yield position, None
            return
        length = (~mask & mask + 1).bit_length() - 1
        yield position, length
        mask, position = mask >> length, position + length


def masked(a: Term, mask: int) -> Term:
    """`a & mask`."""
    fields = []
    for position, length in bit_runs(mask):
        shifted = floordiv(a, constant(1 << position))
        fields.append((mod(shifted, constant(1 << length)) if length else shifted, 1 << position))
    return combination(fields)


def bitwise(op: str, a: Term, b: Term) -> Term:
    if a.value is not None and b.value is not None:
        return constant(_BITWISE[op](a.value, b.value))
    if a is b:
        return ZERO if op == "xor" else a
    for x, y in (a, b), (b, a):
        if op == "and" and y.value is not None:
            return masked(x, y.value)
        if op == "and" and (y + 1).op == "power" and y.low >= 0:
            return mod(x, y + 1)
        if op == "xor" and y.value == -1:
            return -x - 1
        if op == "xor" and x.op == "xor" and y in x.args:
            return x.args[x.args[0] is y]
        if y.low >= 0:  # the bits of `x` above all those of `y` pass through
            size = 1 << y.high.bit_length()
            upper, lower = _reduced(x, size)
            if upper is not ZERO or lower is ZERO:
                low_bits = bitwise(op, lower, y) if lower is not ZERO else ZERO if op == "and" else y
                return low_bits if op == "and" else upper * size + low_bits
    return node(op, in_order([a, b]))


def wrap(term: Term, type: Scalar) -> Term:
    if term.value is not None:
        return constant(type.wrap(term.value))
    if intervals.fits((term.low, term.high), type.limits):
        return term
    offset, factors = term.linear()
    size = 1 << type.bits
    if any(abs(number) >= size for number in (offset, *factors.values())):
        small = {part: factor % (size if factor > 0 else -size) for part, factor in factors.items()}
        return wrap(polynomial(offset % size, small), type)
    return node("wrap", (term,), type)


def unwrapped(term: Term, type: Scalar) -> Term:
    """A term that wraps to the same `type` as this one, with fewer wraps inside."""
    if not term.mentions & WRAPS:
        return term
    offset, factors = term.linear()
    pairs = []
    for part, factor in factors.items():
        if part.op == "wrap" and part.data.bits >= type.bits:
            part = part.args[0]
        pairs.append((part, factor))
    return combination(pairs, offset)
