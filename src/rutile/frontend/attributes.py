"""Attributes of arrays, numbers, ranges, modules and host objects."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
from rutile.frontend import indexing
from rutile.frontend.arithmetic import complex_parts
from rutile.frontend.casts import type_of
from rutile.frontend.context import Context
from rutile.frontend.host import MISSING
from rutile.frontend.values import Constant, Method, Range, Slice, Tuple, Value, View
from rutile.language.coordinates import Coordinates
from rutile.language.prelude import methods

_Attributes = dict[str, Callable[[Context, Any], Value]]

_OF_VIEWS: _Attributes = {
    "shape": lambda cx, view: Tuple(view.shape, shape_of=view),
    "ndim": lambda cx, view: Constant(len(view.shape)),
    "size": lambda cx, view: cx.call(math.prod, Tuple(view.shape)),
    "dtype": lambda cx, view: Constant(np.dtype(view.dtype.python_class)),
    "T": lambda cx, view: indexing.transpose(view),
}
_OF_NUMBERS: _Attributes = {
    "real": lambda cx, number: complex_parts(cx, number).items[0],
    "imag": lambda cx, number: complex_parts(cx, number).items[1],
}
_OF_NUMPY_NUMBERS: _Attributes = _OF_NUMBERS | {
    "dtype": lambda cx, number: Constant(np.dtype(type_of(number).python_class))
}
_OF_RANGES: _Attributes = {
    "start": lambda cx, range: range.start,
    "stop": lambda cx, range: range.stop,
    "step": lambda cx, range: range.step,
}

# Nobody rebinds these modules' members, so launches need not look at them again.
_SETTLED_PACKAGES = ("builtins", "math", "ml_dtypes", "numpy", "operator", "rutile")


def get_attribute(cx: Context, value: Value, name: str) -> Value:
    attributes: _Attributes = {}
    if isinstance(value, View):
        attributes = _OF_VIEWS
    elif isinstance(value, Range | Slice):
        attributes = _OF_RANGES
    elif value.number_type:
        if method := methods.methods_of(value.number_type).get(name):
            return Method(Constant(method), value)
        attributes = _OF_NUMBERS if value.number_type.weak else _OF_NUMPY_NUMBERS
    if name in attributes:
        return attributes[name](cx, value)
    if isinstance(value, Constant):
        return _of_host_object(cx, value, name)
    help = None if hasattr(np.ndarray, name) else did_you_mean(name, attributes)
    if isinstance(value, Tuple) and hasattr(list, name):
        help = "a kernel has no heap: use a tuple, or `thread.local(shape, dtype)`"
    elif attributes and not help:
        help = "it has " + ", ".join(f"`.{attribute}`" for attribute in attributes)
    raise CompileError(f"in a kernel, {value} has no attribute `{name}`", help=help)


def _of_host_object(cx: Context, value: Constant, name: str) -> Value:
    owner = value.object
    if isinstance(owner, Coordinates) and isinstance(member := getattr(Coordinates, name, None), property):
        return cx.call(member.fget, value)
    package = owner.__name__.partition(".")[0] if isinstance(owner, ModuleType) else None
    settled = (
        cx.frame.is_library
        or package in _SETTLED_PACKAGES
        or type(owner) in (int, str)
        or isinstance(owner, np.dtype | np.finfo)
    )
    try:
        found = cx.host.read(owner, name, name, lambda: getattr(owner, name, MISSING), guard=not settled)
    except CompileError:
        raise
    except Exception as error:  # a property runs the user's own code
        raise CompileError(f"reading `{name}` on the host raised {type(error).__name__}: {error}") from None
    if found:
        return found
    members = getattr(owner, "__all__", None) if package == "rutile" else None
    help = did_you_mean(name, members or dir(owner))
    if members and not help:
        help = "it has " + ", ".join(f"`{member}`" for member in members)
    raise CompileError(f"{value} has no attribute `{name}`", help=help)
