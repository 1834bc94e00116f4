"""What a launch's numbers must meet for an optimised kernel to serve it, as plain data.

A launch's numbers are its grid, then the extents of its arrays, then its scalars. All arithmetic here is unbounded.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

Sum = tuple[tuple[int, tuple[int, ...]], ...]
"""Terms, each a factor and the registers that it multiplies."""

Operation = Literal["floordiv", "min", "max"]

OPERATIONS: dict[Operation, Callable[[int, int], int]] = {
    "floordiv": lambda a, b: a // b if b else 0,
    "min": min,
    "max": max,
}

Register = int | tuple[Operation, Sum, Sum]
"""The position of one of the launch's numbers, or an operation on earlier registers."""


class LaunchTest(NamedTuple):
    registers: tuple[Register, ...] = ()
    slacks: tuple[Sum, ...] = ()  # none may be negative

    @property
    def inputs(self) -> list[int]:
        """The positions of the numbers that it reads."""
        return [register for register in self.registers if isinstance(register, int)]

    def holds(self, numbers: Sequence[Any]) -> bool:
        values: list[int] = []
        for register in self.registers:
            if isinstance(register, int):
                values.append(operator.index(numbers[register]))
            else:
                operation, a, b = register
                values.append(OPERATIONS[operation](_value(a, values), _value(b, values)))
        return all(_value(slack, values) >= 0 for slack in self.slacks)


def _value(terms: Sum, values: Sequence[int]) -> int:
    total = 0
    for product, registers in terms:
        for register in registers:
            product *= values[register]
        total += product
    return total
