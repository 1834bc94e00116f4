"""What coarsening asks about a launch."""

import functools
import math

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import Parameter
from rutile.optimize.coarsening.terms import Term
from rutile.optimize.polynomials import Polynomial
from rutile.optimize.premises import Premises

FAR_FROM_WRAPPING = 2**62
MANY_THREADS = 2**20
"""Enough to fill a GPU even in groups. A launch with fewer is over in microseconds, unless its threads loop."""

_LONG_RUN = 256
_HIGHEST_DEGREE = 6


class Questions:
    def __init__(self, kernel: ops.Kernel, premises: Premises) -> None:
        self.premises, self._block = premises, kernel.block
        self._is_whole_multiple = functools.cache(self._find_whole_multiple)  # repeated squaring would take for ever

    def has_threads(self, count: int) -> bool:
        blocks = functools.reduce(Polynomial.__mul__, map(self.premises.blocks, range(3)))
        return self.premises.holds(blocks * math.prod(self._block) - count)

    def has_blocks(self, axis: int, count: int) -> bool:
        return self.premises.holds(self.premises.blocks(axis) - count)

    def is_long(self, run: Term) -> bool:
        """Whether the borders of so many positions cost little."""
        return not self.has_threads(MANY_THREADS) or self.is_between(_LONG_RUN, run)

    def is_long_axis(self, axis: int) -> bool:
        return not self.has_threads(MANY_THREADS) or self.has_blocks(axis, -(-_LONG_RUN // self._block[axis]))

    def is_between(self, low: int, term: Term, high: int = FAR_FROM_WRAPPING) -> bool:
        """False also for a term that is not the same throughout the launch, unless its range settles it."""
        if low <= term.low and term.high <= high:
            return True
        number = self._polynomial(term)
        return number is not None and self.premises.holds(number - low) and self.premises.holds(-number + high)

    def small_value(self, parameter: Parameter, most: int) -> int | None:
        """The value, if it is from 0 to `most`. The result then serves that value alone."""
        number = self.premises.parameter(parameter)
        if not (self.premises.holds(-number + most) and self.premises.holds(number)):
            return None
        value = self.premises.value(number)
        return value if self.premises.holds(number - value) and self.premises.holds(-number + value) else None

    def is_multiple(self, term: Term, of: int) -> bool:
        """For a power of two, which wrapping leaves a divisor."""
        parts = ((part, of // math.gcd(factor, of)) for part, factor in term.parts)
        return term.offset % of == 0 and all(rest == 1 or self._is_whole_multiple(part, rest) for part, rest in parts)

    def _find_whole_multiple(self, part: Term, of: int) -> bool:
        if isinstance(part.value, Parameter):
            return part.type.is_integer and self.premises.divides(of, self.premises.parameter(part.value))
        is_conversion = isinstance(part.op, ops.Convert) and part.operands[0].type.is_integer
        return (is_conversion or part.is_result_of("mul")) and any(self.is_multiple(a, of) for a in part.operands)

    def _polynomial(self, term: Term) -> Polynomial | None:
        """One that equals an i64 term but for wrapping."""
        if term.type is not Scalar.I64:
            return None
        total = Polynomial.of(term.offset)
        for part, factor in term.parts:
            source = part.operands[0] if isinstance(part.op, ops.Convert) else part
            if isinstance(source.value, Parameter) and source.type.is_integer:
                total += self.premises.parameter(source.value) * factor
                continue
            if not part.is_result_of("mul") or (a := self._polynomial(part.operands[0])) is None:
                return None
            if (b := self._polynomial(part.operands[1])) is None:
                return None
            total += a * b * factor
        return total if all(len(monomial) <= _HIGHEST_DEGREE for monomial in total.terms) else None
