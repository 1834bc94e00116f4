"""The CPU as a device."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import Architecture
from rutile.compiler.program import Program
from rutile.devices import inboxes
from rutile.devices.allocations import Allocation
from rutile.devices.base import ALARMS, Device, Executable
from rutile.devices.cpu.kernel import CORES, HostKernel
from rutile.devices.cpu.memory import aligned_memory
from rutile.devices.cpu.queues import CallersQueue, WorkerQueue
from rutile.devices.inboxes import Inbox
from rutile.devices.queues import DEFAULT_STREAM, LOCK, Action, Queue
from rutile.optimize.switches import ALL_PASSES, Pass


class CpuDevice(Device):
    name = "cpu"
    # LLVM vectorises the loop over a block's threads, and does so best with indices as wide as addresses.
    passes = ALL_PASSES & ~Pass.COARSENING & ~Pass.VECTORS & ~Pass.BATCHING & ~Pass.NARROWING
    description = f"the CPU ({CORES} core{'s' * (CORES > 1)})"

    def __init__(self) -> None:
        super().__init__(CallersQueue(self))
        self._failures: list[tuple[Exception, Inbox]] = []  # on the streams' threads, each with its launcher's inbox
        ALARMS.append(self._failures)
        os.register_at_fork(before=self._wait_for_queues)  # a child has the memory, but no threads to finish with it

    def load(self, program: Program, tuning: Tuning, arch: Architecture | None) -> Executable:
        return HostKernel(program, tuning)

    def _new_queue(self) -> Queue:
        return WorkerQueue(self, self._catching)

    def _catching(self, action: Action) -> Callable[[], None]:
        inbox = inboxes.THREAD.inbox

        def job() -> None:
            try:
                action(DEFAULT_STREAM)
            except Exception as error:
                self._failures.append((error.with_traceback(None), inbox))

        return job

    def allocate(self, size: int, queue: Queue) -> Allocation:
        return aligned_memory(size)

    def pin(self, size: int) -> Allocation:
        return aligned_memory(size)

    @contextmanager
    def scratch(self, size: int, stream: int) -> Iterator[int]:
        memory = aligned_memory(size)
        ctypes.memset(memory.address, 0, size)
        yield memory.address

    def copy(self, destination: int, source: int, size: int, stream: int, source_device: Device | None = None) -> None:
        ctypes.memmove(destination, source, size)

    def copy_now(self, destination: int, source: int, size: int) -> None:
        ctypes.memmove(destination, source, size)

    def fill(self, address: int, element: bytes, count: int, stream: int) -> None:
        dtype = f"u{len(element)}" if len(element) in (1, 2, 4, 8) else f"V{len(element)}"
        room = memoryview((ctypes.c_char * (count * len(element))).from_address(address))
        np.frombuffer(room, dtype)[:] = np.frombuffer(element, dtype)

    def synchronize(self) -> None:
        self._wait_for_queues()
        self.finish_wait()

    def _wait_for_queues(self) -> None:
        for queue in list(self._queues):
            queue.wait()

    def raise_known_fault(self) -> None:
        if self._failures or inboxes.has_mail():
            with LOCK:
                for failure, inbox in (failures := self._failures[:]):
                    inboxes.deliver(failure, [inbox])
                del self._failures[: len(failures)]
                inboxes.raise_own()
