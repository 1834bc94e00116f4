"""The types that NumPy's functions compute in, for given types of arguments."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.language import numbers
from rutile.language.numbers import BOOL, F32, I64, Kind, NumberType

COMPARISONS = np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal
_LOGICAL = np.logical_and, np.logical_or, np.logical_xor, np.logical_not
_ORDERING = *COMPARISONS[2:], np.minimum, np.maximum, np.fmin, np.fmax


class Signature(NamedTuple):
    inputs: tuple[NumberType, ...]
    outputs: tuple[NumberType, ...]


def check_arguments(ufunc: np.ufunc, count: int, keywords: Collection[str]) -> None:
    if count != ufunc.nin or keywords:
        raise CompileError(
            f"in a kernel, `np.{ufunc.__name__}` takes {ufunc.nin} positional argument{'s' * (ufunc.nin > 1)}",
            help="it gives a number: assign that in place of `out`, and convert the arguments in place of `dtype`",
        )


@functools.cache
def signature(ufunc: np.ufunc, *given: NumberType) -> Signature:
    name, kind = f"`np.{ufunc.__name__}`", max(type.kind for type in given)
    if ufunc in _LOGICAL:
        return Signature((BOOL,) * len(given), (BOOL,))
    if ufunc in COMPARISONS and kind <= Kind.INTEGER:  # these are exact
        return Signature(given, (BOOL,))
    if ufunc in _ORDERING and kind is Kind.COMPLEX:
        raise CompileError("complex numbers have no order", help="compare their `abs()`, `.real` or `.imag`")
    if ufunc is np.add and kind is Kind.BOOL:
        raise CompileError(f"{name} of two bools is `True`, never 2", help="convert one with `int(...)`, or use `|`")
    types = _settled(given)
    if ufunc is not np.ldexp and any(type.part.is_from_ml_dtypes for type in types):
        types = [common_type(*types) if type.weak else type for type in types]  # where its releases disagree
    try:
        found = ufunc.resolve_dtypes((*map(_as_dtype, types), *[None] * ufunc.nout))
    except TypeError:
        found = ()
    resolved = [type for dtype in found if (type := numbers.of_dtype(dtype))]
    if len(resolved) != ufunc.nargs:
        listed = " and ".join(f"`{type}`" for type in given)
        raise CompileError(f"{name} is not defined for {listed}", help="convert to a type that NumPy takes here")
    if ufunc is np.ldexp:  # an exponent must not wrap
        resolved[1] = I64
    return Signature(tuple(resolved[: ufunc.nin]), tuple(resolved[ufunc.nin :]))


def _as_dtype(type: NumberType) -> Any:
    return type.python_class if type.weak and type.kind is not Kind.BOOL else np.dtype(type.python_class)


def _settled(types: Sequence[NumberType]) -> list[NumberType]:
    """Python's numbers are weak only beside one of NumPy's. One of `WIDENED` is narrow only there."""
    if any(not (type.weak or type.narrow or type.kind is Kind.BOOL) for type in types):
        return [type.narrow or type for type in types]
    return [strong(type) for type in types]


def strong(type: NumberType) -> NumberType:
    """The type of `np.asarray(number)`."""
    return numbers.of_dtype(type.python_class) or type


def common_type(*types: NumberType) -> NumberType:
    """`np.result_type`. The floats go first, since i8 and u8 each fit an f16 although together they make an i16."""
    ordered = sorted(_settled(types), key=lambda type: (type.weak, -type.kind))
    return strong(functools.reduce(numbers.promote, ordered))


def clip_type(x: NumberType, *bounds: NumberType) -> NumberType:
    type = common_type(strong(x), *bounds)
    if type.kind is Kind.COMPLEX:
        raise CompileError("complex numbers have no order", help="clip the `.real` and the `.imag`")
    return F32 if type.part.is_from_ml_dtypes and len(bounds) == 2 else type


def is_single(*types: NumberType) -> bool:
    """Whether `math` and `cmath` compute with these in 32 bits."""
    sizes = [type.part.size for type in types if type.kind >= Kind.FLOAT and not type.weak]
    return bool(sizes) and max(sizes) < 8
