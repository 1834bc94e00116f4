"""What stands in for `cmath`. Its results are c64 where those of `math` would be f32."""

import cmath
import math
from collections.abc import Callable
from typing import Any

from rutile.language.declare import replaces
from rutile.language.numbers import c64
from rutile.language.prelude import elementary
from rutile.language.primitives import check
from rutile.language.reflection import of_types
from rutile.language.signatures import is_single

_FORWARD = "sqrt", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"
_INVERSE = "asin", "acos", "atan", "asinh", "acosh", "atanh"


def _complex(z: Any, *others: Any) -> Any:
    return c64(z) if of_types(is_single, z, *others) else complex(z)


def _apply(function: Callable[[Any, Any], elementary.Pair], z: Any) -> Any:
    z = _complex(z)
    return type(z)(*function(z.real, z.imag))


def _stand_in(function: Callable[[Any, Any], elementary.Pair]) -> Callable[[Any], Any]:
    def _cmath_function(z: Any, /) -> Any:
        return _apply(function, z)

    return _cmath_function


for _name in *_FORWARD, *_INVERSE:
    replaces(getattr(cmath, _name))(_stand_in(getattr(elementary, _name)))


@replaces(cmath.log)
def _log(z: Any, base: Any = None, /) -> Any:
    if base is None:
        return _apply(elementary.log, z)
    return cmath.log(_complex(z, base)) / cmath.log(_complex(base, z))


def scaled_log(z: Any, base: float) -> Any:
    logarithm: Any = cmath.log(z)
    return type(logarithm)(logarithm.real / math.log(base), logarithm.imag / math.log(base))


@replaces(cmath.log10)
def _log10(z: Any, /) -> Any:
    return scaled_log(z, 10)


@replaces(cmath.phase)
def _phase(z: Any, /) -> Any:
    z = _complex(z)
    return math.atan2(z.imag, z.real)


@replaces(cmath.polar)
def _polar(z: Any, /) -> tuple[Any, Any]:
    return abs(_complex(z)), cmath.phase(z)


@replaces(cmath.rect)
def _rect(r: Any, phi: Any, /) -> Any:
    cls = type(_complex(r, phi))
    length, angle = cls(r, phi).real, cls(r, phi).imag
    return cls(*elementary.turned(length, length, angle))


@replaces(cmath.isnan)
def _isnan(z: Any, /) -> bool:
    z = _complex(z)
    return math.isnan(z.real) or math.isnan(z.imag)


@replaces(cmath.isinf)
def _isinf(z: Any, /) -> bool:
    z = _complex(z)
    return math.isinf(z.real) or math.isinf(z.imag)


@replaces(cmath.isfinite)
def _isfinite(z: Any, /) -> bool:
    z = _complex(z)
    return math.isfinite(z.real) and math.isfinite(z.imag)


@replaces(cmath.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    check(rel_tol >= 0 and abs_tol >= 0, ValueError, "tolerances must not be negative")
    a, b = _complex(a, b), _complex(b, a)
    near = abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return bool(a == b or (near and cmath.isfinite(a) and cmath.isfinite(b)))
