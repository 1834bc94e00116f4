"""Finishes a shortcut that takes any grid, shapes and strides for which the plan's proof and code will do.

It is several times slower than an exact one, and serves launches whose shapes do not come twice.
"""

import functools
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rutile.devices.script import Script
from rutile.ir.types import LARGEST_EXTENT, LARGEST_GRID
from rutile.optimize.layouts import WIDEST_ACCESS, layout_of
from rutile.runtime.arrays import footprint
from rutile.runtime.overlap import are_same_view
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.arguments import Unsupported
from rutile.runtime.shortcuts.arrays import Given, bump_versions, find
from rutile.runtime.shortcuts.queueing import queueing
from rutile.runtime.shortcuts.scalars import Scalar, require_covered


class _Placed(NamedTuple):
    """The script's variables for an array."""

    address: str
    extents: list[str]
    strides: str
    low: str
    high: str


def finish(script: Script, plan: Plan, grid: str, given: Sequence[Given], scalars: Sequence[Scalar]) -> None:
    program, form = plan.variant.program, plan.tailored(plan.device)
    if program.is_cooperative or program.tensor_maps:  # whose contracts ask more of the grid and the arrays
        raise Unsupported
    if program.takes_contiguous_arrays and any(len(array.info.shape) > 1 for array in given):
        raise Unsupported
    placed = [_place(script, array) for array in given]
    _require_separation(script, given, placed)
    most_blocks = [most if axis in (0, *program.grid_axes) else 1 for axis, most in enumerate(LARGEST_GRID)]
    numbers = [
        *(Scalar(blocks, range(1, most + 1)) for blocks, most in zip(script.unpack(grid, 3), most_blocks, strict=True)),
        *(Scalar(extent, range(1, LARGEST_EXTENT + 1)) for array in placed for extent in array.extents),
        *scalars,
    ]
    for blocks, size in zip(numbers, program.kernel.cluster, strict=False):
        if size > 1:
            script.require(f"not {blocks.variable} % {size}")
    require_covered(script, plan, form.test, dict(enumerate(numbers)), widens=True)

    real_grid, last_scalars = script.unpack(f"{script.constant(form.program.kernel.real_grid)}({grid})", 2)
    arguments = [part for array in placed for part in (array.address, *array.extents, f"*{array.strides}")]
    arguments += (
        *(scalar.variable for scalar in scalars),
        f"*{script.constant(plan.shared.extents)}",
        f"*{last_scalars}",
    )
    executable, shared_bytes = map(script.constant, (plan.executable(plan.device, form.program), plan.shared.size))
    bump_versions(script, given)
    with queueing(script, plan.device, given) as stream:
        script.act(f"{executable}({real_grid}, {shared_bytes}, [{', '.join(arguments)}], {stream})")


@functools.lru_cache(maxsize=1024)
def _survey(offset: int, shape: tuple[int, ...], strides: tuple[int, ...], item_size: int) -> tuple[Hashable, int, int]:
    """All that the contract and the choice of code make of an array's form, and its range of bytes."""
    low, high, step, is_nested = footprint(shape, strides, item_size)
    return (layout_of(offset, shape, strides, item_size), math.gcd(offset, step, WIDEST_ACCESS), is_nested), low, high


def _place(script: Script, array: Given) -> _Placed:
    info, size = array.info, array.info.dtype.itemsize
    if info.is_empty or (array.is_mutable and not info.footprint().is_nested):
        raise Unsupported
    address, shape, strides, room = find(script, array)
    extents, strides = script.unpack(shape, len(info.shape)), script.let(strides)
    form = f"{address} % {WIDEST_ACCESS}, ({''.join(f'{extent}, ' for extent in extents)}), {strides}"
    traits, low, high = script.unpack(f"{script.constant(_survey)}({form}, {script.constant(size)})", 3)
    expected = _survey(info.address % WIDEST_ACCESS, info.shape, info.strides, size)[0]
    script.require(f"{traits} == {script.constant(expected)}", *([f"{high} <= {room}"] if room else []))
    return _Placed(address, extents, strides, low, high)


def _require_separation(script: Script, given: Sequence[Given], placed: Sequence[_Placed]) -> None:
    """Merged arrays must stay the very same view, and the ranges of bytes of any others must not meet."""
    for (first, a), (second, b) in itertools.combinations(zip(given, placed, strict=True), 2):
        if not (first.is_mutable or second.is_mutable):
            continue
        if are_same_view(first.info, second.info):
            pairs = zip((a.address, a.strides, *a.extents), (b.address, b.strides, *b.extents), strict=True)
            script.require(*(f"{one} == {other}" for one, other in pairs))
        else:
            script.require(f"not {b.low} - {a.high} < {a.address} - {b.address} < {b.high} - {a.low}")
