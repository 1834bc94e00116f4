"""Runs kernels on an NVIDIA GPU, in the primary context that PyTorch and CuPy use too."""

import ctypes
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import ARCHITECTURES, OLDEST, Architecture
from rutile.compiler import pipeline
from rutile.compiler.program import Program, Specialisation
from rutile.devices.base import Device, Executable, Memory
from rutile.devices.cuda_faults import FaultInbox
from rutile.devices.driver import bindings, checked, reported_as
from rutile.diagnostics.errors import DeviceError, LaunchError
from rutile.ir.ops import Dim3

_PARAMETER_BUFFER, _PARAMETER_BUFFER_SIZE, _END = 1, 2, 0  # keys of cuLaunchKernel's `extra`


class CudaDevice(Device):
    architecture: Architecture

    def __init__(self, ordinal: int) -> None:
        driver = self._driver = bindings()
        if ordinal >= (count := checked(driver.cuDeviceGetCount)):
            raise DeviceError(f"there is no cuda:{ordinal}: this machine has {count} GPU{'s' * (count != 1)}")
        with reported_as("cuda.core.Device"):
            from cuda import core

            self._core, self._device = core, core.Device(ordinal)
        major, minor = self._device.compute_capability
        self.name, self.description = f"cuda:{ordinal}", f"{self._device.name} (sm_{major}{minor})"
        self._exact = Architecture(f"sm_{major}{minor}", 10 * major + minor, 0)
        usable = [arch for arch in ARCHITECTURES.values() if arch.runs_on(self._exact) and not arch.name.endswith("a")]
        if not usable:
            raise DeviceError(f"{self.description} is too old: Rutile needs {OLDEST.name} or later")
        self.architecture = max(usable, key=lambda arch: arch.capability)
        self._context = checked(driver.cuDevicePrimaryCtxRetain, checked(driver.cuDeviceGet, ordinal))
        self._kernels: list[object] = []  # never unloaded, as a queued launch or a captured graph may need the code
        with self._current():
            with reported_as("cuda.core.Device.set_current"):
                self._device.set_current()
            self._faults = FaultInbox()

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Leaves the thread's own context as it was, since that is also its frameworks' current device."""
        checked(self._driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def allocate(self, size: int) -> Memory:
        with self._current(), reported_as(f"allocating {size:,} bytes on {self.name}"):
            # Whole words, because an atomic on a byte swaps the word around it.
            buffer = self._device.allocate(max(size + -size % 4, 4), stream=self._core.LEGACY_DEFAULT_STREAM)
        return Memory(int(buffer.handle), buffer)

    @contextmanager
    def scratch(self, size: int, stream: int) -> Iterator[int]:
        """On a stream that is being captured, the three calls become nodes of the graph."""
        with self._current():
            address = checked(self._driver.cuMemAllocAsync, size, stream)
            try:
                checked(self._driver.cuMemsetD8Async, address, 0, size, stream)
                yield int(address)
            finally:
                checked(self._driver.cuMemFreeAsync, address, stream)

    def copy(self, destination: int, source: int, size: int) -> None:
        with self._current():
            checked(self._driver.cuMemcpy, destination, source, size)

    def synchronize(self) -> None:
        with self._current():
            checked(self._driver.cuCtxSynchronize)
        self.raise_known_fault()

    def raise_known_fault(self) -> None:
        if self._faults.has_news():
            with self._current():
                self._faults.raise_news()

    def load(self, program: Program, facts: Specialisation, tuning: Tuning, arch: Architecture | None) -> Executable:
        arch = arch or self.architecture
        if not arch.runs_on(self._exact):
            raise LaunchError(f'`{program.kernel.name}` has `arch="{arch.name}"`, which {self.description} cannot run')
        code = pipeline.compile_for_gpu(program, facts, tuning, arch)
        cubin, _ = code.assemble(arch if arch.name.endswith("a") else self._exact)
        with self._current(), reported_as(f"loading `{program.kernel.name}`"):
            kernel = self._core.ObjectCode.from_cubin(cubin).get_kernel(code.symbol)
        self._kernels.append(kernel)
        number = self._faults.register(program.kernel.name, code.sites)
        function, block, layout = self._driver.CUfunction(int(kernel.handle)), program.kernel.block, program.layout

        def launch(grid: Dim3, arguments: Sequence[object], stream: int, others: Collection[int]) -> None:
            with self._faults.lock:
                self._launch(
                    function, (*grid, *block), layout.pack(*self._faults.channel(number), *arguments), stream, others
                )

        return launch

    def _launch(
        self, function: Any, shape: Sequence[int], arguments: bytes, stream: int, others: Collection[int]
    ) -> None:
        packed, size = ctypes.create_string_buffer(arguments), ctypes.c_size_t(len(arguments))
        extra = (ctypes.c_void_p * 5)(
            _PARAMETER_BUFFER, ctypes.addressof(packed), _PARAMETER_BUFFER_SIZE, ctypes.addressof(size), _END
        )
        with self._current():
            for other in others:
                self._order(other, stream)
            checked(self._driver.cuLaunchKernel, function, *shape, 0, stream, 0, ctypes.addressof(extra))
            # This also keeps their allocators from reusing an argument's memory too soon.
            for other in others:
                self._order(stream, other)

    def _order(self, earlier: int, later: int) -> None:
        driver = self._driver
        event = checked(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        try:
            checked(driver.cuEventRecord, event, earlier)
            checked(driver.cuStreamWaitEvent, later, event, 0)
        finally:
            driver.cuEventDestroy(event)
