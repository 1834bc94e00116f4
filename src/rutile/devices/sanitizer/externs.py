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
        else:
            externs.check_number(extern, name, wanted, type_of_class(type(given)))
        arguments.append(given if isinstance(wanted, Pointer) else converter(wanted)(given))
    result = resolved(extern._body)(*arguments)
    return signature.return_annotation and converter(signature.return_annotation)(result)


def _is_contiguous(view: View) -> bool:
    def offset(at: int) -> int:
        if not (host := view.array.host):
            return at * view.itemsize
        return int(np.dot(np.unravel_index(at, view.array.shape), host.values.strides))

    return not view.size or (
        not isinstance(view.array, Flattened)
        and all(
            offset(view.offset + stride) - offset(view.offset) == math.prod(view.shape[axis + 1 :]) * view.itemsize
            for axis, stride in enumerate(view.strides)
            if view.shape[axis] > 1
        )
    )
