"""Checks that a launch's numbers still fit their types, its proof, its optimised code and its shared memory.

With the numbers that a shortcut fixes put in, most of what is left of a test is a range for each integer.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rutile.devices.script import Script
from rutile.optimize.launch_test import OPERATIONS, LaunchTest, Operation, Sum
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.constants import require_same


class Scalar(NamedTuple):
    variable: str
    limits: range | None = None  # for a Python integer, which has yet to be checked against them


def require_covered(
    script: Script, plan: Plan, test: LaunchTest, changing: Mapping[int, Scalar], *, widens: bool
) -> None:
    """`changing` goes by position among the launch's numbers.

    Finding how far a proof reaches takes milliseconds. Unless `widens`, the numbers that it reads are fixed.
    """
    proof, numbers, free = plan.proved.proof, plan.numbers, dict(changing)
    fixed = {*plan.variant.program.shared.inputs, *(() if widens else proof.positions)}
    fixed.update(at for at in (*proof.positions, *test.inputs) if at in free and free[at].limits is None)
    for at in sorted(fixed & free.keys()):
        variable, limits = free.pop(at)
        if limits is None:
            require_same(script, variable, numbers[at])
        else:
            script.require(f"{variable} == {script.constant(int(numbers[at]))}")
    variables = {at: scalar.variable for at, scalar in free.items()}
    ranges = {scalar.variable: scalar.limits for scalar in free.values() if scalar.limits}
    Residue(script, ranges).require(test, [variables.get(at, number) for at, number in enumerate(numbers)])
    if not free.keys().isdisjoint(proof.positions):
        box = " and ".join(_within(script, variables[at], *ends) for at, ends in proof.reach(numbers, free).items())
        given = ", ".join(variables.get(at) or script.constant(number) for at, number in enumerate(numbers))
        script.require(f"{box} or {script.constant(proof.cover)}([{given}])")


def _within(script: Script, variable: str, least: int, most: int) -> str:
    return f"{script.constant(least)} <= {variable} <= {script.constant(most)}"


_Polynomial = dict[tuple[str, ...], int]
"""The factor of each product of the script's variables."""


class Residue:
    """Writes what is left of a launch test once the fixed numbers are put in, and keeps each integer in its range."""

    def __init__(self, script: Script, ranges: dict[str, range]) -> None:
        self._script, self._ranges = script, ranges
        self._registers: list[int | str] = []

    def require(self, test: LaunchTest, numbers: Sequence[int | str]) -> None:
        """A slack that is linear in one integer only narrows that one's range."""
        for register in test.registers:
            self._registers.append(self._input(numbers[register]) if isinstance(register, int) else self._op(*register))
        for slack in map(self._folded, test.slacks):
            match [(product, factor) for product, factor in slack.items() if product]:
                case []:
                    pass
                case [((variable,), factor)] if variable in self._ranges:
                    known, room = self._ranges[variable], slack.get((), 0) // abs(factor)
                    self._ranges[variable] = (
                        range(max(known.start, -room), known.stop)
                        if factor > 0
                        else range(known.start, min(known.stop, room + 1))
                    )
                case _:
                    self._script.require(f"{self._written(slack)} >= 0")
        for variable, limits in self._ranges.items():
            self._script.require(_within(self._script, variable, limits.start, limits.stop - 1))

    def _input(self, number: int | str) -> int | str:
        return number if isinstance(number, str) else int(number)

    def _op(self, operation: Operation, *operands: Sum) -> int | str:
        function, folded = OPERATIONS[operation], [self._folded(operand) for operand in operands]
        if not any(product for each in folded for product in each):
            return function(*[each.get((), 0) for each in folded])
        return self._script.let(f"{self._script.constant(function)}({', '.join(map(self._written, folded))})")

    def _folded(self, terms: Sum) -> _Polynomial:
        folded: _Polynomial = {}
        for factor, registers in terms:
            variables = []
            for value in (self._registers[register] for register in registers):
                if isinstance(value, str):
                    variables.append(value)
                else:
                    factor *= value
            product = tuple(sorted(variables))
            folded[product] = folded.get(product, 0) + factor
        return {product: factor for product, factor in folded.items() if factor}

    def _written(self, polynomial: _Polynomial) -> str:
        terms = (
            " * ".join([*product, *[self._script.constant(factor)] * (factor != 1 or not product)])
            for product, factor in polynomial.items()
        )
        return " + ".join(terms) or "0"
