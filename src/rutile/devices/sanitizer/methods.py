"""The methods of numbers that a kernel computes differently."""

import functools
from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any

import numpy as np

from rutile.devices.sanitizer.conversions import converter, wrap
from rutile.devices.sanitizer.ufuncs import clip
from rutile.diagnostics.errors import CompileError
from rutile.language import numbers


def _astype(x: Any, /, dtype: Any) -> Any:
    if type := numbers.of_dtype(np.dtype(dtype)):
        return converter(type)(x)
    raise CompileError(f"kernels do not support {np.dtype(dtype)}")


def _item(x: Any, /) -> Any:
    return wrap(x.item()) if isinstance(x, np.integer) else x.item()


_METHODS: dict[str, Callable[..., Any]] = {"astype": _astype, "clip": clip, "item": _item}


def number_method(callee: object) -> Callable[..., Any] | None:
    """What stands in for a bound method such as `x.astype`, if anything does."""
    if isinstance(callee, BuiltinMethodType) and isinstance(callee.__self__, np.generic):
        method = _METHODS.get(callee.__name__)
        return method and functools.partial(method, callee.__self__)
    return None
