"""What the pure ops compute, on Python numbers. The back ends must agree with this file."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rutile.ir.ops import BinaryKind, Comparison
from rutile.ir.types import Scalar
from rutile.ir.values import Literal

ODD_BITS = 16
"""Rounded to odd at this precision, a number fits an f32, and then rounds to bf16 or less as it would have at once."""

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "shl": lambda a, b: a << b if 0 <= b < 64 else 0,
    "shr": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "within": lambda a, b: 0 <= a < b,
}

_MATH_BY_OTHER_NAMES: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "logb": lambda x: math.frexp(x)[1] - 1 if x and math.isfinite(x) else math.log(abs(x)),
    "tgamma": math.gamma,
}


def binary(kind: BinaryKind, type: Scalar, a: Literal, b: Literal) -> Literal:
    if not type.is_float:
        return convert(type, _OPERATORS[kind](a, b))
    with np.errstate(all="ignore"):
        return float(_OPERATORS[kind](type.numpy(a), type.numpy(b)))


def compare(kind: Comparison, a: Literal, b: Literal) -> bool:
    return bool(_OPERATORS[kind](a, b))


def convert(type: Scalar, number: Literal) -> Literal:
    """Also takes integers of any size."""
    if type is Scalar.BOOL:
        return bool(number)
    if type.is_integer:
        if not isinstance(number, float):
            return type.wrap(int(number))
        return 0 if math.isnan(number) else int(min(max(number, type.limits.start), type.limits.stop - 1))
    with np.errstate(all="ignore"):
        if type.is_from_ml_dtypes:  # which rounds twice in its older releases
            number = _round_to_odd(number, ODD_BITS)
        elif type is not Scalar.F64 and not isinstance(number, float):
            number = _round_to_odd(number, 53)
        return float(type.numpy(number))


def _round_to_odd(number: Literal, bits: int) -> float:
    """A float of so many bits, which rounds to a narrower one as the number itself would."""
    if not math.isfinite(number):
        return number
    numerator, denominator = abs(number).as_integer_ratio()
    spare = max(numerator.bit_length() - bits, 0)
    kept, lost = divmod(numerator, 1 << spare)
    return math.copysign(((kept | bool(lost)) << spare) / denominator, number)


def bitcast(source: Scalar, type: Scalar, number: Literal) -> Literal | None:
    """None for a NaN, whose bits a Python float would not keep."""
    result: Literal = np.array(number, source.numpy).view(type.numpy).item()
    return None if result != result else result


def call(name: str, type: Scalar, numbers: Sequence[Literal]) -> Literal | None:
    """None where Python has no such function or would raise: the device then gives the infinity or NaN."""
    if name in ("nextafter", "fma") and type is not Scalar.F64:  # rounding the f64 answer would be wrong
        return None
    function = _MATH_BY_OTHER_NAMES.get(name) or getattr(math, name, None)
    try:
        return convert(type, float(function(*numbers))) if function else None
    except (ValueError, OverflowError):
        return None
