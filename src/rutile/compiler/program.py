"""A kernel after the phases that are the same for every device, and its contract as data."""

import functools
import math
import struct
from dataclasses import dataclass, field

from rutile.codegen import abi
from rutile.compiler.shared_memory import SharedMemory
from rutile.frontend.host import CapturedArray, Guard
from rutile.ir import analysis, hardware, ops
from rutile.optimize.devices import has_two_forms

Merged = tuple[tuple[int, int], ...]
"""The position of each array that is the very same view as an earlier one, with the position of that one."""


@dataclass(frozen=True, eq=False)
class Program:
    kernel: ops.Kernel
    as_written: ops.Kernel  # before any optimisation, which is what is proved
    guards: list[Guard]  # it is right for as long as these hold
    captured: list[CapturedArray]  # the arrays that follow those among the arguments
    written: frozenset[int]  # positions of the arrays that it may write
    grid_axes: frozenset[int]  # along which it tells blocks apart
    shared: SharedMemory
    is_partitioned: bool = field(default=False, kw_only=True)  # it is a tile kernel's, and so needs no proof
    takes_contiguous_arrays: bool = field(default=False, kw_only=True)  # whose elements it reads as one row

    @functools.cached_property
    def layout(self) -> struct.Struct:
        return abi.argument_layout(self.kernel)

    @functools.cached_property
    def tensor_maps(self) -> list[abi.TensorMap]:
        """Before tailoring, all that its contract covers; afterwards, those that a launch passes."""
        return abi.tensor_maps(self.kernel)

    @functools.cached_property
    def is_cooperative(self) -> bool:
        """Whether all its blocks must run at once."""
        return analysis.syncs_grid(self.kernel)

    @functools.cached_property
    def has_two_forms(self) -> bool:
        """Whether a GPU runs other ops than other devices do."""
        return has_two_forms(self.kernel)

    @functools.cached_property
    def has_pipelines(self) -> bool:
        return any(isinstance(op, hardware.Open) for op in self.kernel.body.walk())

    @functools.cached_property
    def prints(self) -> bool:
        return analysis.prints(self.kernel)

    @property
    def block_size(self) -> int:
        return math.prod(self.kernel.block)

    @functools.cached_property
    def cluster_size(self) -> int:
        return math.prod(self.kernel.cluster)
