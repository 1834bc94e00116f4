"""A launch of a kernel in CUDA C++ or PTX that has met its contract."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rutile.cuda import variables
from rutile.cuda.builds import needs_gpu
from rutile.cuda.functions import Function
from rutile.cuda.library import Library
from rutile.cuda.parameters import Bound
from rutile.devices.base import Device, Executable
from rutile.diagnostics.errors import LaunchError
from rutile.ir.ops import Dim3
from rutile.runtime import contract
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.buffer import Buffer
from rutile.runtime.work import Work


class ForeignPlan(NamedTuple):
    library: Library
    function: Function
    bound: Bound
    device: Device
    grid: Dim3
    block: Dim3
    shared_bytes: int

    def executable(self) -> Executable:
        function, device, block = self.function, self.device, self.block
        if not device.is_gpu:
            raise needs_gpu(function.name, device)
        if (executable := function.loaded.get((device, block))) is None:
            with self.library.lock:
                module, layout = function.build.on(device), function.parameters.layout
            loaded = module.kernel(function.entry.symbol, block, layout, is_cooperative=function.is_cooperative)
            if math.prod(block) > loaded.most_threads:
                raise LaunchError(
                    f"`block` is {block}, but `{function.name}` takes so many registers that a block can have only "
                    f"{loaded.most_threads} threads: use fewer, or give it `__launch_bounds__({math.prod(block)})`"
                )
            if function.prints:
                loaded.expect_prints()
            executable = function.loaded[device, block] = loaded
        return executable

    def variables(self) -> list[tuple[Buffer, bool]]:
        """Those that the kernel uses, each with whether it may write it."""
        function, device = self.function, self.device
        return [
            (variables.bytes_of(self.library, function.build, each.slot, device), each.space == "global")
            for each in function.variables
        ]

    def work(self) -> Work:
        executable, bound = self.executable(), self.bound
        if self.function.is_cooperative:
            resident = executable.resident_blocks(self.shared_bytes)
            contract.check_grid_is_resident(self.function.name, self.grid, resident, self.device)
        arrays, mutable = [array.info for array in bound.arrays], bound.mutable
        for buffer, is_written in self.variables():
            mutable += [len(arrays)] * is_written
            arrays.append(buffer._info())

        def enqueue(arrays: Sequence[ArrayInfo], stream: int) -> None:
            executable(self.grid, self.shared_bytes, bound.with_addresses(arrays), stream)

        return Work(self.device, arrays, mutable, enqueue, prints=self.function.prints)
