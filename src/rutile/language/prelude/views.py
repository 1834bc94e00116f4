"""Filling and reshaping arrays, and slicing ranges."""

import math
from typing import Any

from rutile.language.numbers import f32
from rutile.language.primitives import check, is_constant


def fill(view: Any, element: Any) -> None:
    for position in range(len(view)):
        view[position] = element


def part_of_range(whole: range, first: int, count: int, stride: int) -> range:
    """The slice that has `count` items, from the one at `first`."""
    start, step = whole.start + first * whole.step, whole.step * stride
    reach = abs(f32(whole.start)) + abs(f32(whole.step)) * (abs(f32(first)) + abs(f32(stride)) * f32(count + 1))
    check(reach < 2.0**62, OverflowError, "the bounds of this slice of a range may need more than 64 bits")
    return range(start, start + count * step, step)


def new_shape(size: int, shape: tuple[int, ...], unknown: int | None, message: str) -> tuple[tuple[int, ...], bool]:
    """The shape with the extent at `unknown` filled in, and whether it has `size` elements."""
    known = shape if unknown is None else shape[:unknown] + shape[unknown + 1 :]
    product = math.prod(known)
    fits = True
    for extent in known:
        fits &= extent >= 0
    if len(known) > 1:  # a product that has wrapped could equal the size
        fits &= bool(math.prod(f32(extent) for extent in known) < 2.0**62)
    if unknown is None:
        fits &= product == size
        complete = shape
    elif is_constant(product) and product == 1:
        complete = (*shape[:unknown], size, *shape[unknown + 1 :])
    else:
        extent = size // max(product, 1)
        fits &= (product > 0) & (extent * product == size)
        complete = (*shape[:unknown], extent, *shape[unknown + 1 :])
    check(fits, ValueError, message, size, *shape[:7])
    return complete, fits
