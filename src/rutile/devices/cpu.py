"""Runs kernels as native code on all the host's cores. A launch returns when it is done."""

import ctypes
import functools
import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np

from rutile.codegen import abi, host
from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import Architecture
from rutile.compiler import pipeline
from rutile.compiler.program import Program, Specialisation
from rutile.devices.base import Device, Executable, Memory
from rutile.devices.faults import decode_fault
from rutile.diagnostics.errors import DeviceError
from rutile.ir.ops import Dim3

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_BATCHES_FOR_EACH_CORE = 16  # enough to even out the load, and few enough that taking one costs nothing


@functools.cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES, thread_name_prefix="rutile-cpu")


os.register_at_fork(after_in_child=_workers.cache_clear)


def _aligned_memory(size: int) -> Memory:
    try:
        owner = np.empty(size + host.SCRATCH_ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise DeviceError(f"out of host memory: cannot allocate {size:,} bytes") from None
    address = owner.ctypes.data
    return Memory(address + -address % host.SCRATCH_ALIGNMENT, owner)


class CpuDevice(Device):
    name = "cpu"
    description = f"the CPU ({_CORES} core{'s' * (_CORES > 1)})"

    def load(self, program: Program, facts: Specialisation, tuning: Tuning, arch: Architecture | None) -> Executable:
        return _HostKernel(program, facts, tuning)

    def allocate(self, size: int) -> Memory:
        return _aligned_memory(size)

    @contextmanager
    def scratch(self, size: int, stream: int) -> Iterator[int]:
        memory = _aligned_memory(size)
        ctypes.memset(memory.address, 0, size)
        yield memory.address

    def copy(self, destination: int, source: int, size: int) -> None:
        ctypes.memmove(destination, source, size)


class _HostKernel:
    def __init__(self, program: Program, facts: Specialisation, tuning: Tuning) -> None:
        self._name, self._layout = program.kernel.name, program.layout
        self._code, self._sites = pipeline.compile_for_host(program, facts, tuning)

    def __call__(self, grid: Dim3, arguments: Sequence[object], stream: int, others: Collection[int]) -> None:
        claim, record, flag = ctypes.c_uint64(), abi.Record(), ctypes.c_uint64()
        channel = abi.FaultChannel(ctypes.addressof(claim), ctypes.addressof(record), ctypes.addressof(flag), ticket=1)
        packed = self._layout.pack(*channel, *arguments)
        blocks = math.prod(grid)
        work = (ctypes.c_uint64 * (host.GRID + 3))()
        work[host.BLOCKS_AT_A_TIME] = min(max(blocks // (_CORES * _BATCHES_FOR_EACH_CORE), 1), 1 << 20)
        work[host.GRID :] = list(grid)

        def run() -> None:
            scratch = _aligned_memory(self._code.scratch_size)
            self._code.run(packed, work, scratch.address)

        _run_on_workers(run, min(_CORES, blocks), stop=lambda: setattr(flag, "value", channel.ticket))
        if record.ticket:
            raise decode_fault(self._name, self._sites, record)


def _run_on_workers(run: Callable[[], None], count: int, stop: Callable[[], None]) -> None:
    """The calling thread only waits, so that Ctrl-C reaches it."""
    workers: list[Future[None]] = []
    try:
        try:
            workers.extend(_workers().submit(run) for _ in range(count))
        except RuntimeError:  # the pool takes no more once the main thread has ended
            run()
        for worker in workers:
            worker.result()
    except BaseException:
        stop()
        wait(workers)  # none may outlive the arrays that it works on
        raise
