"""A kernel that is loaded on a GPU."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from rutile.codegen import abi
from rutile.compiler.compiled import GpuCode
from rutile.compiler.program import Program
from rutile.devices.driver import bindings, checked
from rutile.ir.ops import Dim3

if TYPE_CHECKING:
    from rutile.devices.cuda import CudaDevice

_PARAMETER_BUFFER, _PARAMETER_BUFFER_SIZE, _END = 1, 2, 0  # keys of cuLaunchKernel's `extra`


class CudaKernel:
    def __init__(self, device: CudaDevice, program: Program, code: GpuCode, handle: int) -> None:
        driver = self._driver = bindings()
        self._device, self._program, self._code = device, program, code
        self._number = device.faults.register(program.kernel.name, code.module.sites)
        self._print_channel = device.print_channel(code.module.print_sites) if program.prints else ()
        self._offsets = abi.argument_offsets(program.layout) if program.is_cooperative else []
        self.resident_blocks = functools.lru_cache(self._count_resident_blocks)
        with device.current():
            self._function = checked(driver.cuKernelGetFunction, driver.CUkernel(handle))
            if code.has_shared_segment:
                attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                checked(driver.cuFuncSetAttribute, self._function, attribute, code.segment_bytes(device.shared_bytes))

    def _count_resident_blocks(self, shared_bytes: int) -> int:
        count = self._driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
        threads, segment = self._program.block_size, self._code.segment_bytes(shared_bytes)
        with self._device.current():
            return int(checked(count, self._function, threads, segment)) * self._device.multiprocessors

    def __call__(
        self, grid: Dim3, shared_bytes: int, arguments: Sequence[object], stream: int, others: Collection[int]
    ) -> None:
        device, segment = self._device, self._code.segment_bytes(shared_bytes)
        with device.faults.lock, device.current():
            if self._print_channel:
                device.make_room_for_prints(stream)
            for other in others:
                self._order(other, stream)
            arguments = [*device.faults.channel(self._number), *arguments, *self._print_channel]
            if self._program.is_cooperative:
                with device.grid_state(stream) as state:
                    self._launch(grid, segment, [*arguments, state], stream)
            else:
                self._launch(grid, segment, arguments, stream)
            # This also keeps their allocators from reusing an argument's memory too soon.
            for other in others:
                self._order(stream, other)

    def _launch(self, grid: Dim3, segment: int, arguments: Sequence[object], stream: int) -> None:
        driver, program = self._driver, self._program
        packed = ctypes.create_string_buffer(program.layout.pack(*arguments))
        start, where = ctypes.addressof(packed), (*grid, *program.kernel.block, segment, stream)
        if program.is_cooperative:  # this call takes only a pointer to each argument
            pointers = (ctypes.c_void_p * len(self._offsets))(*[start + offset for offset in self._offsets])
            checked(driver.cuLaunchCooperativeKernel, self._function, *where, ctypes.addressof(pointers))
        else:
            size = ctypes.c_size_t(program.layout.size)
            extra = (ctypes.c_void_p * 5)(
                _PARAMETER_BUFFER, start, _PARAMETER_BUFFER_SIZE, ctypes.addressof(size), _END
            )
            checked(driver.cuLaunchKernel, self._function, *where, 0, ctypes.addressof(extra))

    def _order(self, earlier: int, later: int) -> None:
        driver = self._driver
        event = checked(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        try:
            checked(driver.cuEventRecord, event, earlier)
            checked(driver.cuStreamWaitEvent, later, event, 0)
        finally:
            driver.cuEventDestroy(event)
