"""`.reshape` and `.ravel`, which always give views."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rutile.diagnostics.errors import CompileError
from rutile.frontend import host, merge
from rutile.frontend.arithmetic import MUL, binary
from rutile.frontend.casts import as_int, known_integer
from rutile.frontend.context import Context
from rutile.frontend.values import NONE, Constant, Tuple, Value, View
from rutile.language.prelude import views

_ZERO, _ONE = Constant(0), Constant(1)


def ravel(cx: Context, view: View, /) -> Value:
    return reshape(cx, view, Constant(-1))


def reshape(cx: Context, view: View, shape: Value, /, *more: Value) -> Value:
    written = shape.items if isinstance(shape, Tuple) and not more else (shape, *more)
    extents = [as_int(cx.builder, extent, "an extent") for extent in written]
    constants = [known_integer(host.machine_sized(known_integer(extent) or 0)) or 0 for extent in extents]
    unknown = [position for position, extent in enumerate(constants) if extent < 0]
    if len(unknown) > 1 or min(constants, default=0) < -1:
        raise CompileError("a shape can have one extent of -1, and no other negative one")
    # Leading axes that stay as they are keep simple indices, and so simple proofs.
    kept = 0
    while kept < min(len(extents), len(view.shape)) - 1 and merge.same(extents[kept], view.shape[kept]):
        kept += 1
    rest = extents[kept:]
    shown = ", ".join(["{}"] * min(len(rest), 7) + ["..."] * (len(rest) > 7))
    message = Constant(f"cannot reshape {{}} elements into ({shown})" + " after the leading axes" * bool(kept))
    size = cx.call(math.prod, Tuple(view.shape[kept:]))
    position = Constant(unknown[0] - kept) if unknown else NONE
    complete, fits = cx.call(views.new_shape, size, Tuple(tuple(rest)), position, message).parts
    new_shape = (*view.shape[:kept], *complete.parts)
    if len(view.shape) == kept + 1:  # one axis is split, which takes no division
        axes = view.axes[:kept] + view.axes[kept:] * len(rest)
        steps = view.steps[:kept] + _dense_steps(cx, complete.parts, view.steps[kept])
        reshaped = replace(view, axes=axes, steps=steps, shape=new_shape)
    else:
        steps = _dense_steps(cx, new_shape, _ONE)
        reshaped = replace(view, axes=(0,) * len(steps), origin=(_ZERO,), steps=steps, shape=new_shape, within=view)
    return merge.invalidate_unless(cx.builder, reshaped, fits)


def _dense_steps(cx: Context, shape: Sequence[Value], last: Value) -> tuple[Value, ...]:
    steps = [last]
    for extent in reversed(shape[1:]):
        steps.insert(0, binary(cx, MUL, steps[0], extent))
    return tuple(steps[: len(shape)])
