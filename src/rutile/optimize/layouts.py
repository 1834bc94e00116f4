"""What a launch finds out about the place of each array in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

WIDEST_ACCESS = 16


class Layout(NamedTuple):
    is_dense: bool = False  # its last axis is contiguous
    alignment: int = 1  # a power of two that divides its address, and each stride but a dense one
    is_compact: bool = False  # 32 bits hold the offset of every element


def layout_of(address: int, shape: Sequence[int], strides: Sequence[int], itemsize: int) -> Layout:
    is_dense = bool(shape) and (strides[-1] == itemsize or shape[-1] <= 1)
    axes = [*zip(shape, strides, strict=True)]
    alignment = math.gcd(WIDEST_ACCESS, address, *[step for size, step in axes[: len(axes) - is_dense] if size > 1])
    reach = sum((size - 1) * abs(step) for size, step in axes if size > 1)
    return Layout(is_dense, alignment, reach + itemsize < 2**31)
