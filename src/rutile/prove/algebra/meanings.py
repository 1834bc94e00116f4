"""The value of each operation on terms, for Python's integers and for NumPy arrays of int64 alike."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

_MEANINGS: dict[str, Callable[..., Any]] = {
    "product": lambda *atoms: functools.reduce(operator.mul, atoms),
    "div": lambda a, b: a // (b + (b == 0)) * (b != 0),
    "mod": lambda a, b: a % (b + (b == 0)),
    "power": lambda exponent: (1 << exponent % 64) * ((exponent >= 0) & (exponent < 64)),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "choice": lambda condition, a, b: condition * a + (1 - condition) * b,
    "nonnegative": lambda a: (a >= 0) * 1,
    "zero": lambda a: (a == 0) * 1,
    "nonzero": lambda a: (a != 0) * 1,
    "all": lambda *parts: functools.reduce(operator.and_, parts),
    "any": lambda *parts: functools.reduce(operator.or_, parts),
}


def of(op: str, data: Any, operands: Sequence[Any]) -> Any:
    if op == "sum":
        return sum(map(operator.mul, data[1], operands), data[0])
    if op == "lookup":
        return data.at(operands[0])
    return data.wrap(operands[0]) if op == "wrap" else _MEANINGS[op](*operands)
