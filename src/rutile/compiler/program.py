"""A kernel after the phases that are the same for every device, and its contract as data."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from rutile.frontend.host import CapturedArray, Guard
from rutile.ir import ops


@dataclass(frozen=True, eq=False)
class Program:
    kernel: ops.Kernel
    guards: list[Guard]  # it is right for as long as these hold
    captured: list[CapturedArray]  # the arrays that follow those among the arguments
    written: frozenset[int]  # positions of the arrays that it may write
    grid_axes: frozenset[int]  # along which it tells blocks apart
    layout: struct.Struct


class Specialisation(NamedTuple):
    """Facts about one launch's arrays, by position, that its machine code may rely on."""

    dense: frozenset[int]  # those whose last axis is contiguous
    merged: tuple[tuple[int, int], ...]  # each that is the very same view as an earlier one, with that one
