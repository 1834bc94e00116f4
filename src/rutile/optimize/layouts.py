"""What a launch finds out about the place of each array in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rutile.ir.types import OFFSET_MARGIN, offset_unit

WIDEST_ACCESS = 16
_LONGEST_SHORT_ROW = 32  # bytes


class Layout(NamedTuple):
    is_dense: bool = False  # its last axis is contiguous
    alignment: int = 1  # a power of two that divides its address, and each stride but a dense one
    is_compact: bool = False  # an i32 holds every index, and the offset of every element in `offset_unit`s
    short_row: int = 0  # the length of its last axis, if that is short and each row starts where the last one ends
    flat_alignment: int = 1  # like `alignment`, with short rows taken as one long one


def layout_of(address: int, shape: Sequence[int], strides: Sequence[int], itemsize: int) -> Layout:
    """An axis of one element or none has no stride that matters: frameworks put any number there.

    An array is compact if its strides are whole `offset_unit`s, and all its axes together reach fewer than 2**31 of
    them, less the margin. So no part of an offset overflows, in any order or with any signs. An axis of stride 0 is
    taken to step by one unit, which makes every index fit too.
    """
    is_dense = bool(shape) and (strides[-1] == itemsize or shape[-1] <= 1)
    axes, unit = [*zip(shape, strides, strict=True)], offset_unit(itemsize)
    reach = sum((size - 1) * (abs(step) or unit) for size, step in axes if size > 1)
    is_compact = reach < unit * (2**31 - OFFSET_MARGIN) and not any(step % unit for size, step in axes if size > 1)
    is_flat = is_dense and len(shape) > 1 and 0 < strides[-2] == shape[-1] * itemsize <= _LONGEST_SHORT_ROW

    def alignment(contiguous_axes: int) -> int:
        others = axes[: len(axes) - contiguous_axes]
        return math.gcd(WIDEST_ACCESS, address, *[step for size, step in others if size > 1])

    return Layout(is_dense, alignment(is_dense), is_compact, shape[-1] if is_flat else 0, alignment(is_dense + is_flat))
