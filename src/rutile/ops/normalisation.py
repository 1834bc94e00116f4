"""Softmax and layer normalisation, over the last axis."""

import math
import numbers
import operator
from typing import Any

import numpy as np

from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.language.annotations import Array, Const, MutArray
from rutile.ops import rows
from rutile.ops.calls import Call
from rutile.ops.dtypes import FLOATS
from rutile.runtime.kernel import kernel


@kernel
def _softmax(x: Array[Any], out: MutArray[Any], share: Const[rows.Share]) -> None:
    reduce, write = rows.open_row(x, out, share)
    peak = reduce(lambda value: value, np.fmax, share.real(-math.inf))
    scale = 1 / reduce(lambda value: math.exp(value - peak), operator.add, share.real(0))
    write(lambda value, _: math.exp(value - peak) * scale)


_softmax_of_halves = _softmax.options(fast_math=True)  # which errs far less than they round


@hides_frames
def softmax(x: Any, *, out: Any = None) -> Any:
    """`exp(x) / sum(exp(x))` over the last axis. A row that has a NaN or +inf, or only -inf, gives NaNs."""
    call = Call(out, x=x)
    source, result = rows.matrices(call, *call.inputs)
    if source.size:
        is_half = source.dtype.itemsize == 2
        launch, share = rows.plan(_softmax_of_halves if is_half else _softmax, source, result, per_thread=16)
        launch(source.array, result.array, share)
    return call.finish()


@kernel
def _layer_norm(
    x: Array[Any],
    weight: Array[Any] | None,
    bias: Array[Any] | None,
    out: MutArray[Any],
    eps: float,
    share: Const[rows.Share],
) -> None:
    """The second pass also finds what rounding did to the first one's mean, which matters if the mean is large."""
    reduce, write = rows.open_row(x, out, share)
    real = share.real
    zero, each = real(0), 1 / real(x.shape[1])
    centre = reduce(lambda value: value * each, operator.add, zero)
    offsets, squares = reduce(lambda value: (value - centre, (value - centre) * (value - centre)), _add, (zero, zero))
    error = offsets / real(x.shape[1])
    scale = 1 / math.sqrt(max(squares * each - error * error, zero) + real(eps))

    def normalised(value: Any, column: int) -> Any:
        value = (value - centre - error) * scale
        value = value if weight is None else value * real(weight[column])
        return value if bias is None else value + real(bias[column])

    write(normalised)


def _add(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1]


@hides_frames
def layer_norm(x: Any, weight: Any = None, bias: Any = None, *, eps: float = 1e-5, out: Any = None) -> Any:
    """`(x - mean) / sqrt(variance + eps) * weight + bias` over the last axis. `weight` and `bias` may be `None`."""
    if not isinstance(eps, numbers.Real) or not eps >= 0:
        raise LaunchError(f"`eps` must be a number that is at least 0, but it is {eps!r}")
    call = Call(out, x=x, **{name: each for name, each in (("weight", weight), ("bias", bias)) if each is not None})
    given, *factors = call.inputs
    source, result = rows.matrices(call, given)
    for factor in factors:
        factor.require_dtype(FLOATS)
        factor.require_shape(given.shape[-1:])
    if source.size:
        launch, share = rows.plan(_layer_norm, source, result, *factors)
        arrays = {factor.name: factor.array for factor in factors}
        launch(source.array, arrays.get("weight"), arrays.get("bias"), result.array, float(eps), share)
    return call.finish()
