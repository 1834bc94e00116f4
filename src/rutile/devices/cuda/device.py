"""Runs kernels on an NVIDIA GPU, in the primary context that PyTorch and CuPy use too."""

import atexit
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from rutile.codegen.abi import GRID_STATE_BYTES, PrintChannel, PrintSite, Tuning
from rutile.codegen.architectures import ARCHITECTURES, OLDEST, Architecture
from rutile.compiler import pipeline
from rutile.compiler.program import Program
from rutile.devices import launcher
from rutile.devices.base import ALARMS, DEFAULT_STREAM, Call, Device, Executable, Memory
from rutile.devices.cuda.driver import bindings, checked
from rutile.devices.cuda.faults import FaultInbox
from rutile.devices.cuda.kernel import CudaKernel
from rutile.devices.cuda.printouts import PrintInbox
from rutile.devices.cuda.timing import seconds_between_events
from rutile.devices.script import Script
from rutile.diagnostics.errors import DeviceError, LaunchError

_ALREADY_CURRENT = nullcontext()
_LONGEST_NAME = 256
_BYTES_KEPT_WHEN_FREED = 1 << 30  # more would be lost to other frameworks and processes


class _Lease:
    """Stands for an allocation, which is freed once nothing refers to this."""


class CudaDevice(Device):
    architecture: Architecture

    def __init__(self, ordinal: int) -> None:
        driver = self._driver = bindings()
        if ordinal >= (count := checked(driver.cuDeviceGetCount)):
            raise DeviceError(f"there is no cuda:{ordinal}: this machine has {count} GPU{'s' * (count != 1)}")
        handle = checked(driver.cuDeviceGet, ordinal)

        def attribute(name: str) -> int:
            which = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(checked(driver.cuDeviceGetAttribute, which, handle))

        major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        model = checked(driver.cuDeviceGetName, _LONGEST_NAME, handle).partition(b"\0")[0].decode()
        self.name, self.description = f"cuda:{ordinal}", f"{model} (sm_{major}{minor})"
        self._exact = Architecture(f"sm_{major}{minor}", 10 * major + minor, 0)
        usable = [arch for arch in ARCHITECTURES.values() if arch.runs_on(self._exact) and not arch.name.endswith("a")]
        if not usable:
            raise DeviceError(f"{self.description} is too old: Rutile needs {OLDEST.name} or later")
        self.architecture = max(usable, key=lambda arch: arch.capability)
        self.multiprocessors = attribute("MULTIPROCESSOR_COUNT")
        self.shared_bytes = attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._is_first = ordinal == 0
        atexit.register(launcher.is_ready)  # for later processes, which may find all else in the cache and load no LLVM
        self._context = checked(driver.cuDevicePrimaryCtxRetain, handle)
        self._prints: PrintInbox | None = None  # until a kernel prints
        self._grid_states: dict[int, int] = {}  # by the stream's unique number
        self._dropped: list[int] = []  # allocations that are yet to be freed
        with self.current():
            self.faults = FaultInbox()
            # Otherwise each wait would hand all freed memory back to the system, and allocating again would be slow.
            pool = checked(driver.cuDeviceGetMemPool, handle)
            threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
            if not int(checked(driver.cuMemPoolGetAttribute, pool, threshold)):
                checked(driver.cuMemPoolSetAttribute, pool, threshold, driver.cuuint64_t(_BYTES_KEPT_WHEN_FREED))

    def current(self) -> AbstractContextManager[None]:
        """Leaves the thread's own context as it was, since that is also its frameworks' current device.

        To them, no context means the first GPU's. So that one may stay, which spares later calls the switch.
        """
        found = int(checked(self._driver.cuCtxGetCurrent))
        if not found and self._is_first:
            checked(self._driver.cuCtxSetCurrent, self._context)
        elif found != int(self._context):
            return self._pushed()
        return _ALREADY_CURRENT

    @contextmanager
    def _pushed(self) -> Iterator[None]:
        checked(self._driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def allocate(self, size: int) -> Memory:
        if self._dropped:
            self._free()
        # Whole words, because an atomic on a byte swaps the word around it.
        rounded = min(max(size + -size % 4, 4), 2**62)
        try:
            with self.current():
                address = int(checked(self._driver.cuMemAllocAsync, rounded, DEFAULT_STREAM))
        except DeviceError as error:
            message = f"cannot allocate {size:,} bytes on {self.name}: {error}"
            raise DeviceError(message, call=error.call, status=error.status) from None
        weakref.finalize(lease := _Lease(), self._free, address).atexit = False
        return Memory(address, lease)

    def _free(self, *addresses: int) -> None:
        """The garbage collector may call this while some graph is being captured, which a plain free would ruin."""
        driver = self._driver
        self._dropped += addresses
        with suppress(DeviceError, IndexError), self.current():
            checked(driver.cuStreamIsCapturing, DEFAULT_STREAM)  # fails while a stream that waits for this one is
            relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            mode = checked(driver.cuThreadExchangeStreamCaptureMode, relaxed)
            try:
                while self._dropped:
                    checked(driver.cuMemFreeAsync, self._dropped.pop(), DEFAULT_STREAM)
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

    def time(self, work: Callable[[], None]) -> float:
        with self.current():
            return seconds_between_events(work)

    def is_capturing(self, stream: int) -> bool:
        with self.current():  # for the default stream, the call fails while one that waits for it is capturing
            status, capture = self._driver.cuStreamIsCapturing(stream)
        return bool(status or capture)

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
            if not self._prints:
                self._prints = PrintInbox()
                ALARMS.append(True)  # news of prints has no one place to show up in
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
        with self.current():
            # It is never unloaded, as a queued launch or a captured graph may need the code.
            module = checked(self._driver.cuModuleLoadData, cubin)
            function = checked(self._driver.cuModuleGetFunction, module, code.module.symbol.encode())
        return CudaKernel(self, program, code, function)

    def reads_tensors(self, executable: Executable) -> bool:
        return isinstance(executable, CudaKernel) and executable.is_one_call and launcher.is_ready()

    def write_call(self, script: Script, call: Call) -> None:
        if isinstance(call.executable, CudaKernel) and self.reads_tensors(call.executable):
            call.executable.write_call(script, call, int(self._context))
        else:
            super().write_call(script, call)
