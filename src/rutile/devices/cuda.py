"""Runs kernels on an NVIDIA GPU, in the primary context that PyTorch and CuPy use too."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rutile.codegen.abi import GRID_STATE_BYTES, PrintChannel, PrintSite, Tuning
from rutile.codegen.architectures import ARCHITECTURES, OLDEST, Architecture
from rutile.compiler import pipeline
from rutile.compiler.program import Program
from rutile.devices.base import DEFAULT_STREAM, Device, Executable, Memory
from rutile.devices.cuda_faults import FaultInbox
from rutile.devices.cuda_kernel import CudaKernel
from rutile.devices.cuda_printouts import PrintInbox
from rutile.devices.driver import bindings, checked, reported_as
from rutile.diagnostics.errors import DeviceError, LaunchError


class _Lease:
    """Stands for an allocation, which is freed once nothing refers to this."""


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
        handle, attributes = checked(driver.cuDeviceGet, ordinal), driver.CUdevice_attribute
        self.multiprocessors, self.shared_bytes = (
            int(checked(driver.cuDeviceGetAttribute, attribute, handle))
            for attribute in (
                attributes.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                attributes.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )
        )
        self._context = checked(driver.cuDevicePrimaryCtxRetain, handle)
        self._prints: PrintInbox | None = None  # until a kernel prints
        self._grid_states: dict[int, int] = {}  # by the stream's unique number
        self._dropped: list[Any] = []  # buffers that are yet to be freed
        self._kernels: list[object] = []  # never unloaded, as a queued launch or a captured graph may need the code
        with self.current():
            with reported_as("cuda.core.Device.set_current"):
                self._device.set_current()
            self.faults = FaultInbox()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Leaves the thread's own context as it was, since that is also its frameworks' current device."""
        checked(self._driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def allocate(self, size: int) -> Memory:
        if self._dropped:
            self._free()
        with self.current(), reported_as(f"allocating {size:,} bytes on {self.name}"):
            # Whole words, because an atomic on a byte swaps the word around it.
            buffer = self._device.allocate(max(size + -size % 4, 4), stream=self._core.LEGACY_DEFAULT_STREAM)
        weakref.finalize(lease := _Lease(), self._free, buffer).atexit = False
        return Memory(int(buffer.handle), lease)

    def _free(self, *buffers: Any) -> None:
        """The garbage collector may call this while some graph is being captured, which a plain free would ruin."""
        driver = self._driver
        self._dropped += buffers
        with suppress(DeviceError, IndexError), self.current():
            checked(driver.cuStreamIsCapturing, DEFAULT_STREAM)  # fails while a stream that waits for this one is
            relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            mode = checked(driver.cuThreadExchangeStreamCaptureMode, relaxed)
            try:
                while self._dropped:
                    self._dropped.pop().close()
            finally:
                driver.cuThreadExchangeStreamCaptureMode(mode)

    @contextmanager
    def scratch(self, size: int, stream: int) -> Iterator[int]:
        """On a stream that is being captured, the three calls become nodes of the graph."""
        with self.current():
            address = checked(self._driver.cuMemAllocAsync, size, stream)
            try:
                checked(self._driver.cuMemsetD8Async, address, 0, size, stream)
                yield int(address)
            finally:
                checked(self._driver.cuMemFreeAsync, address, stream)

    @contextmanager
    def grid_state(self, stream: int) -> Iterator[int]:
        """Zeroed memory for the barriers of one cooperative launch. Call it with the context current and the lock held.

        The launches on a stream take turns, so they can share theirs. A graph can be replayed on any, and has its own.
        """
        driver = self._driver
        if checked(driver.cuStreamIsCapturing, stream):
            with self.scratch(GRID_STATE_BYTES, stream) as address:
                yield address
            return
        if (number := int(checked(driver.cuStreamGetId, stream))) not in self._grid_states:
            self._grid_states[number] = int(checked(driver.cuMemAlloc, GRID_STATE_BYTES))
        checked(driver.cuMemsetD8Async, self._grid_states[number], 0, GRID_STATE_BYTES, stream)
        yield self._grid_states[number]

    def copy(self, destination: int, source: int, size: int) -> None:
        with self.current():
            checked(self._driver.cuMemcpy, destination, source, size)

    def synchronize(self) -> None:
        with self.current():
            checked(self._driver.cuCtxSynchronize)
            self._empty_prints()
        self.raise_known_fault()

    def raise_known_fault(self) -> None:
        if self._prints and self._prints.has_news():
            with self.faults.lock:
                self._prints.show_news()
        if self.faults.has_news():
            with self.current():
                try:
                    self.faults.raise_news()
                finally:
                    self._empty_prints()

    def print_channel(self, sites: list[PrintSite]) -> PrintChannel:
        with self.faults.lock, self.current():
            self._prints = self._prints or PrintInbox()
            return self._prints.register(sites)

    def make_room_for_prints(self, stream: int) -> None:
        """For a program that waits only through another framework, and so would never have the buffer emptied."""
        if self._prints and self._prints.is_filling() and not checked(self._driver.cuStreamIsCapturing, stream):
            self._empty_prints()

    def _empty_prints(self) -> None:
        if self._prints and self._prints.is_used():
            with self.faults.lock:
                self._prints.empty()

    def load(self, program: Program, tuning: Tuning, arch: Architecture | None) -> Executable:
        arch = arch or self.architecture
        if not arch.runs_on(self._exact):
            raise LaunchError(f'`{program.kernel.name}` has `arch="{arch.name}"`, which {self.description} cannot run')
        code = pipeline.compile_for_gpu(program, tuning, arch)
        cubin, _ = code.assemble(arch if arch.name.endswith("a") else self._exact)
        with self.current(), reported_as(f"loading `{program.kernel.name}`"):
            kernel = self._core.ObjectCode.from_cubin(cubin).get_kernel(code.module.symbol)
        self._kernels.append(kernel)
        return CudaKernel(self, program, code, int(kernel.handle))
