"""What stands in for NumPy's functions of numbers that are not ufuncs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rutile.language import signatures
from rutile.language.declare import replaces
from rutile.language.numbers import NumberType
from rutile.language.prelude import rounding
from rutile.language.primitives import require
from rutile.language.reflection import of_types


def _class_by(rule: Callable[..., NumberType]) -> Callable[..., type]:
    return lambda *types: rule(*types).python_class


_common_class, _clip_class = _class_by(signatures.common_type), _class_by(signatures.clip_type)


def _strong(x: Any) -> Any:
    return of_types(_common_class, x)(x)


@replaces(np.where)
def _where(condition: Any, x: Any, y: Any, /) -> Any:
    cls = of_types(_common_class, x, y)
    return cls(x) if _strong(condition) else cls(y)


@replaces(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    is_given_once = (a_min is None and a_max is None) or (min is None and max is None)
    require(is_given_once, "`np.clip` takes `a_min` and `a_max`, or `min` and `max`, but not both")
    return clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    cls = of_types(_clip_class, x, *(bound for bound in (min, max) if bound is not None))
    x = _strong(x)
    # A Python `int` beyond the range of an integer does not bound it, and so does not wrap.
    is_integer, result = isinstance(x, np.integer), cls(x)
    if min is not None and not (is_integer and type(min) is int and min <= np.iinfo(x.dtype).min):
        result = np.maximum(result, cls(min))
    if max is not None and not (is_integer and type(max) is int and max >= np.iinfo(x.dtype).max):
        result = np.minimum(result, cls(max))
    return result


@replaces(np.around)
@replaces(np.round)
def round(a: Any, decimals: Any = 0) -> Any:
    return rounding.as_numpy_does(_strong(a), decimals)


@replaces(np.real)
def _real(val: Any) -> Any:
    _strong(val)
    return val.real


@replaces(np.imag)
def _imag(val: Any) -> Any:
    _strong(val)
    return val.imag


@replaces(np.isreal)
def _isreal(x: Any) -> Any:
    return np.imag(x) == 0


@replaces(np.iscomplex)
def _iscomplex(x: Any) -> Any:
    return _strong(x).imag != 0


@replaces(np.isposinf)
def _isposinf(x: Any) -> Any:
    return np.isinf(x) & ~np.signbit(x)


@replaces(np.isneginf)
def _isneginf(x: Any) -> Any:
    return np.isinf(x) & np.signbit(x)


@replaces(np.angle)
def _angle(z: Any, deg: Any = False) -> Any:
    z = _strong(z)
    angle = np.arctan2(z.imag, z.real) if isinstance(z, np.complexfloating) else np.arctan2(0, z)
    return angle * (180 / math.pi) if deg else angle


@replaces(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    b = b * 1.0 if isinstance(b, (int, np.integer, np.bool_)) else b
    is_near = np.less_equal(abs(a - b), atol + rtol * abs(b)) & np.isfinite(b)
    return is_near | (a == b) | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


@replaces(np.sinc)
def _sinc(x: Any) -> Any:
    angle = math.pi * _strong(x)
    return np.sin(angle) / angle if angle else type(angle)(1)


@replaces(np.nan_to_num)
def _nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = _strong(x)
    cls = type(x)
    if isinstance(x, np.complexfloating):
        return cls(_nan_to_num(x.real, copy, nan, posinf, neginf), _nan_to_num(x.imag, copy, nan, posinf, neginf))
    if isinstance(x, (np.integer, np.bool_)):
        return x
    require(isinstance(x, np.floating), "`np.nan_to_num` leaves ml_dtypes' floats as they are: convert with `f32(...)`")
    if x == math.inf:
        return cls(np.finfo(cls).max if posinf is None else posinf)
    if x == -math.inf:
        return cls(np.finfo(cls).min if neginf is None else neginf)
    return x if x == x else cls(nan)
