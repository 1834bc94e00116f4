"""Runs the Python function that stands for an `rt.extern`."""

import math
from typing import Any

import numpy as np

from rutile.devices.sanitizer.conversions import converter, type_of_class
from rutile.devices.sanitizer.protocols import resolved
from rutile.devices.sanitizer.threads import current_worker
from rutile.devices.sanitizer.views import Flattened, View
from rutile.diagnostics.errors import CompileError
from rutile.language import externs
from rutile.language.externs import Extern, Pointer


def call(extern: Extern, /, *args: Any, **kwargs: Any) -> Any:
    signature = extern._signature
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise CompileError(f"wrong arguments for `{extern.__name__}`: {error}") from None
    externs.check_waiver(extern, bool(current_worker().thread.unsafe_depth))
    if extern._body is None:
        raise externs.needs_a_gpu(extern.__name__)
    arguments = []
    for name, parameter in signature.parameters.items():
        wanted, given = parameter.annotation, bound.get(name, parameter.default)
        if isinstance(wanted, Pointer):
            externs.check_array(extern, name, wanted, given.array.type if type(given) is View else None)
            if not _is_contiguous(given):
                raise ValueError(externs.NOT_CONTIGUOUS.format(name=extern.__name__, parameter=name))
            size = wanted.element.element.size if wanted.element and given.size else 1
            if size > 1 and _address(given, given.offset) % size:
                raise ValueError(externs.NOT_ALIGNED.format(name=extern.__name__, parameter=name, size=size))
        else:
            externs.check_number(extern, name, wanted, type_of_class(type(given)))
        arguments.append(given if isinstance(wanted, Pointer) else converter(wanted)(given))
    result = resolved(extern._body)(*arguments)
    return signature.return_annotation and converter(signature.return_annotation)(result)


def _address(view: View, at: int) -> int:
    """Shared and local arrays are taken to start at 0."""
    if not (host := view.array.host):
        return at * view.itemsize
    return host.values.ctypes.data + int(np.dot(np.unravel_index(at, view.array.shape), host.values.strides))


def _is_contiguous(view: View) -> bool:
    return not view.size or (
        not isinstance(view.array, Flattened)
        and all(
            _address(view, view.offset + stride) - _address(view, view.offset)
            == math.prod(view.shape[axis + 1 :]) * view.itemsize
            for axis, stride in enumerate(view.strides)
            if view.shape[axis] > 1
        )
    )
