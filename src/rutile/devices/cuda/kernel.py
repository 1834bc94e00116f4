"""A kernel that is loaded on a GPU."""

from __future__ import annotations

import functools
import struct
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rutile.codegen import abi
from rutile.compiler.compiled import GpuCode
from rutile.compiler.program import Program
from rutile.devices import launcher
from rutile.devices.base import Call
from rutile.devices.cuda.calls import driver_functions, lay_out
from rutile.devices.cuda.driver import bindings, checked
from rutile.devices.cuda.tensor_maps import MapEncoder
from rutile.devices.queues import LOCK
from rutile.devices.script import Script
from rutile.ir.ops import Dim3

if TYPE_CHECKING:
    from rutile.devices.cuda.device import CudaDevice

_PARAMETER_BUFFER, _PARAMETER_BUFFER_SIZE, _END = 1, 2, 0  # keys of cuLaunchKernel's `extra`


class CudaKernel:
    def __init__(self, device: CudaDevice, program: Program, code: GpuCode, function: Any) -> None:
        driver = self._driver = bindings()
        self._device, self._program, self._code, self._function = device, program, code, function
        self.is_one_call = not (program.prints or program.is_cooperative)  # a launch asks nothing else of the driver
        self._number = device.faults.register(program.kernel.name, code.module.sites)
        self._print_channel = device.print_channel(code.module.print_sites) if program.prints else ()
        self._maps = [MapEncoder(device.context, program, wanted, device.zeros) for wanted in program.tensor_maps]
        self._layout = struct.Struct(program.layout.format + f"{abi.TENSOR_MAP_BYTES}s" * len(self._maps))
        self._offsets = abi.argument_offsets(self._layout) if program.is_cooperative or self._maps else []
        self._size = array("Q", [program.layout.size])
        self.resident_blocks = functools.lru_cache(self._count_resident_blocks)
        if code.has_shared_segment:
            with device.current():
                names = driver.CUfunction_attribute
                fixed = checked(driver.cuFuncGetAttribute, names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
                most = min(code.segment_bytes(device.shared_bytes), device.shared_bytes - fixed)  # externs add theirs
                checked(
                    driver.cuFuncSetAttribute, function, names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most
                )

    def _count_resident_blocks(self, shared_bytes: int) -> int:
        count = self._driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
        threads, segment = self._program.block_size, self._code.segment_bytes(shared_bytes)
        with self._device.current():
            if self._program.kernel.has_clusters:
                return self._count_resident_clusters(segment) * self._program.cluster_size
            return int(checked(count, self._function, threads, segment)) * self._device.multiprocessors

    def _count_resident_clusters(self, segment: int) -> int:
        launch, kernel = self._driver.CUlaunchConfig(), self._program.kernel
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = kernel.cluster
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = kernel.block
        launch.sharedMemBytes = segment
        return int(checked(self._driver.cuOccupancyMaxActiveClusters, self._function, launch))

    def __call__(self, grid: Dim3, shared_bytes: int, arguments: Sequence[object], stream: int) -> None:
        device, segment = self._device, self._code.segment_bytes(shared_bytes)
        maps = [encoder.encode(arguments) for encoder in self._maps] if self._maps else ()
        with LOCK, device.current():
            if self._print_channel:
                device.make_room_for_prints(stream)
            arguments = [*device.faults.channel(self._number), *arguments, *self._print_channel]
            if self._program.is_cooperative:
                with device.grid_state(stream) as state:
                    self._launch(grid, segment, [*arguments, state, *maps], stream)
            else:
                self._launch(grid, segment, [*arguments, *maps], stream)

    def _launch(self, grid: Dim3, segment: int, arguments: Sequence[object], stream: int) -> None:
        driver, program = self._driver, self._program
        packed = array("B", self._layout.pack(*arguments))
        start, where = packed.buffer_info()[0], (*grid, *program.kernel.block, segment, stream)
        if not self._offsets:
            extra = array("Q", (_PARAMETER_BUFFER, start, _PARAMETER_BUFFER_SIZE, self._size.buffer_info()[0], _END))
            checked(driver.cuLaunchKernel, self._function, *where, 0, extra.buffer_info()[0])
            return
        pointers = array("Q", [start + offset for offset in self._offsets])
        if program.is_cooperative:  # this call takes only a pointer to each argument
            checked(driver.cuLaunchCooperativeKernel, self._function, *where, pointers.buffer_info()[0])
        else:
            checked(driver.cuLaunchKernel, self._function, *where, pointers.buffer_info()[0], 0)

    def write_call(self, script: Script, call: Call, context: int) -> None:
        """A kernel with no check left can report nothing, so all its launches share a ticket, and take no lock."""
        faults, constant, can_fail = self._device.faults, script.constant, bool(self._code.module.sites)
        with LOCK:
            arguments = [*faults.channel(self._number), *call.arguments]
        channel = abi.FaultChannel._fields
        changing = {channel.index(name): name for name in ("flag", "ticket") if can_fail}
        changing |= {len(channel) + at: expression for at, expression in call.changing.items()}
        for encoder in self._maps:
            changing[len(arguments)] = _write_map(script, call, encoder)
            arguments.append(b"")
        shape = call.grid, self._program.kernel.block, self._code.segment_bytes(call.shared_bytes)
        frame, pack = lay_out(shape, self._layout, arguments, changing)
        driver = launcher.Driver(*driver_functions(), context, int(self._function))
        tensors = {at: tensor for at, (_, tensor) in call.tensors.items()}
        launch = launcher.make(driver, frame._replace(first=len(channel)), tensors, call.conditions)
        changes = f"{constant(pack)}({', '.join([call.stream, *changing.values()])})"
        passed = ", ".join([changes, *(variable for variable, _ in call.tensors.values())])
        line = f"if {constant(launch)}({passed}): break"
        if can_fail:
            with script.nested(f"with {constant(LOCK)}:"):
                script.act(*faults.write_channel(script, self._number), line)
        else:
            script.act(line)


def _write_map(script: Script, call: Call, encoder: MapEncoder) -> str:
    """Gives the variable for the map. The launcher may yet refuse the array, but the call fixes all but its address."""
    if encoder.address_at in call.tensors:
        variable, tensor = call.tensors[encoder.address_at]
        script.require(f"type({variable}) is {script.constant(tensor.python_class)}")
        address = f"{variable}.data_ptr()"
    else:
        address = call.changing[encoder.address_at]
    return script.let(f"{script.constant(encoder.by_address(call.arguments))}({address})")
