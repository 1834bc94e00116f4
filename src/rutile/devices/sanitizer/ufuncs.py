"""NumPy's functions of numbers: NumPy's own, on operands that are first converted as a kernel converts them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rutile.devices.sanitizer.conversions import is_strong, operand_conversion, type_of
from rutile.devices.sanitizer.protocols import resolved
from rutile.diagnostics.errors import CompileError
from rutile.language import numbers, signatures
from rutile.language.numbers import Kind, NumberType
from rutile.language.prelude.catalogue import SUBSTITUTES
from rutile.language.prelude.ufuncs import UFUNCS

_DIVISIONS = np.floor_divide, np.remainder, np.divmod, np.fmod, np.reciprocal


def _types(values: Sequence[Any]) -> list[NumberType]:
    found = [(type(value), type_of(value)) for value in values]
    return [signatures.strong(type) if is_strong(cls, type) else type for cls, type in found]


def _converted(value: Any, type: NumberType) -> Any:
    return operand_conversion(type_of(value), type)(value)


def _ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        signatures.check_arguments(ufunc, len(arguments), keywords)
        inputs, outputs = signatures.signature(ufunc, *_types(arguments))
        operands = list(map(_converted, arguments, inputs))
        if inputs[0].kind is Kind.INTEGER and ufunc in _DIVISIONS and operands[-1] == 0:
            raise ZeroDivisionError("integer division or modulo by zero")
        if inputs[0].kind is Kind.INTEGER and ufunc is np.power and operands[1] < 0:
            raise ValueError(f"an integer cannot be raised to the negative power {operands[1]}")
        result = ufunc(*operands)
        return outputs[0].python_class(result) if ufunc.nout == 1 else result  # older releases give other types

    return stand_in


def _where(condition: Any, x: Any, y: Any, /) -> Any:
    type_of(condition)
    return _converted(x if condition else y, signatures.common_type(*_types([x, y])))


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    own, *others = _types([x, *(bound for bound in (min, max) if bound is not None)])
    common = signatures.clip_type(own, *others)
    if own.kind is Kind.INTEGER:  # as from NumPy 2.1
        min = None if type(min) is int and min <= own.part.limits[0] else min
        max = None if type(max) is int and max >= own.part.limits[-1] else max
    x, min, max = (None if value is None else _converted(value, common) for value in (x, min, max))
    return x if min is None and max is None else np.clip(x, min, max)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    if any(type.part.is_from_ml_dtypes for type in _types([a, b])):  # older releases compute in f32
        return resolved(SUBSTITUTES[np.isclose])(a, b, rtol, atol, equal_nan)
    return np.bool_(np.isclose(a, b, rtol, atol, equal_nan))


def _sinc(x: Any) -> Any:
    """Older releases give NaN for an f16 zero, and an f32 for a bf16."""
    type = numbers.promote(signatures.strong(type_of(x)), numbers.PY_FLOAT)
    if x and type.part.is_from_ml_dtypes:
        angle = type.python_class(math.pi) * x
        return np.sin(angle) / angle
    return type.python_class(np.sinc(x) if x else 1)


def _nan_to_num(x: Any, *options: Any, **keywords: Any) -> Any:
    if type_of(x).part.is_from_ml_dtypes:
        raise CompileError("`np.nan_to_num` leaves ml_dtypes' floats as they are: convert with `f32(...)`")
    return np.nan_to_num(np.array(x), *options, **keywords)


def _on_a_number(function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        _types(arguments[:1])
        return function(*arguments, **keywords)

    return stand_in


_AS_THEY_ARE = np.angle, np.around, np.imag, np.iscomplex, np.isneginf, np.isposinf, np.isreal, np.real, np.round

NUMPY_FUNCTIONS: dict[object, Callable[..., Any]] = {
    **{ufunc: _ufunc(ufunc) for ufunc in UFUNCS},
    **{function: _on_a_number(function) for function in _AS_THEY_ARE},
    np.clip: _clip,
    np.isclose: _isclose,
    np.nan_to_num: _nan_to_num,
    np.sinc: _sinc,
    np.where: _where,
}
