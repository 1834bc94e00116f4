"""A kernel that is loaded on a GPU."""

from __future__ import annotations

import ctypes
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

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
        with device.current():
            self._function = checked(driver.cuKernelGetFunction, driver.CUkernel(handle))
            if code.has_shared_segment:
                attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                checked(driver.cuFuncSetAttribute, self._function, attribute, code.segment_bytes(device.shared_bytes))

    def resident_blocks(self, shared_bytes: int) -> int:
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
                with device.scratch(abi.GRID_STATE_BYTES, stream) as state:
                    self._launch(grid, segment, [*arguments, state], stream)
            else:
                self._launch(grid, segment, arguments, stream)
            # This also keeps their allocators from reusing an argument's memory too soon.
            for other in others:
                self._order(stream, other)

    def _launch(self, grid: Dim3, segment: int, arguments: Sequence[object], stream: int) -> None:
        driver, program = self._driver, self._program
        packed = ctypes.create_string_buffer(program.layout.pack(*arguments))
        size = ctypes.c_size_t(program.layout.size)
        extra = (ctypes.c_void_p * 5)(
            _PARAMETER_BUFFER, ctypes.addressof(packed), _PARAMETER_BUFFER_SIZE, ctypes.addressof(size), _END
        )
        if program.is_cooperative:
            config = self._cooperative(grid, segment, stream)
            checked(driver.cuLaunchKernelEx, config, self._function, 0, ctypes.addressof(extra))
        else:
            shape = *grid, *program.kernel.block
            checked(driver.cuLaunchKernel, self._function, *shape, segment, stream, 0, ctypes.addressof(extra))

    def _cooperative(self, grid: Dim3, segment: int, stream: int) -> Any:
        driver = self._driver
        attribute, config = driver.CUlaunchAttribute(), driver.CUlaunchConfig()
        attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        attribute.value.cooperative = 1
        config.gridDimX, config.gridDimY, config.gridDimZ = grid
        config.blockDimX, config.blockDimY, config.blockDimZ = self._program.kernel.block
        config.sharedMemBytes, config.hStream = segment, driver.CUstream(stream)
        config.attrs, config.numAttrs = [attribute], 1
        return config

    def _order(self, earlier: int, later: int) -> None:
        driver = self._driver
        event = checked(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        try:
            checked(driver.cuEventRecord, event, earlier)
            checked(driver.cuStreamWaitEvent, later, event, 0)
        finally:
            driver.cuEventDestroy(event)
