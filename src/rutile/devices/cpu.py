"""Runs kernels as native code on all the host's cores. A launch returns when it is done."""

import ctypes
import functools
import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext

import numpy as np

from rutile.codegen import abi, host
from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import Architecture
from rutile.codegen.host_thread import SCRATCH_ALIGNMENT
from rutile.compiler import pipeline
from rutile.compiler.limits import nominal_resident_blocks
from rutile.compiler.program import Program
from rutile.devices.base import Device, Executable, Memory
from rutile.devices.faults import decode_fault
from rutile.devices.printouts import read_records, show
from rutile.diagnostics.errors import DeviceError
from rutile.ir.ops import Dim3
from rutile.optimize.switches import ALL_PASSES, Pass

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_BATCHES_FOR_EACH_CORE = 16  # enough to even out the load, and few enough that taking one costs nothing


@functools.cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES, thread_name_prefix="rutile-cpu")


os.register_at_fork(after_in_child=_workers.cache_clear)


def _aligned_memory(size: int) -> Memory:
    try:
        owner = np.empty(size + SCRATCH_ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise DeviceError(f"out of host memory: cannot allocate {size:,} bytes") from None
    address = owner.ctypes.data
    return Memory(address + -address % SCRATCH_ALIGNMENT, owner)


class CpuDevice(Device):
    name = "cpu"
    passes = ALL_PASSES & ~Pass.COARSENING & ~Pass.VECTORS  # LLVM vectorises the loop over a block's threads
    description = f"the CPU ({_CORES} core{'s' * (_CORES > 1)})"

    def load(self, program: Program, tuning: Tuning, arch: Architecture | None) -> Executable:
        return _HostKernel(program, tuning)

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
    def __init__(self, program: Program, tuning: Tuning) -> None:
        self._program = program
        self._code, self._sites, self._print_sites = pipeline.compile_for_host(program, tuning)

    def resident_blocks(self, shared_bytes: int) -> int:
        return nominal_resident_blocks(self._program.block_size, shared_bytes)

    def __call__(
        self, grid: Dim3, shared_bytes: int, arguments: Sequence[object], stream: int, others: Collection[int]
    ) -> None:
        program, blocks = self._program, math.prod(grid)
        claim, record, flag = ctypes.c_uint64(), abi.Record(), ctypes.c_uint64()
        channel = abi.FaultChannel(ctypes.addressof(claim), ctypes.addressof(record), ctypes.addressof(flag), ticket=1)
        work = (ctypes.c_uint64 * host.WORK_WORDS)()
        work[host.BLOCKS_AT_A_TIME] = min(max(blocks // (_CORES * _BATCHES_FOR_EACH_CORE), 1), 1 << 20)
        work[host.SHARED_BYTES] = shared_bytes + -shared_bytes % SCRATCH_ALIGNMENT
        work[host.GRID : host.GRID + 3] = list(grid)
        block_bytes = self._code.scratch_size + work[host.SHARED_BYTES]
        every_block = _aligned_memory(blocks * block_bytes) if program.is_cooperative else None

        def run() -> None:
            scratch = every_block or _aligned_memory(block_bytes)
            self._code.run(packed, work, scratch.address)

        with _printing(self._print_sites) if program.prints else nullcontext(()) as print_channel:
            # `work` holds the state of a grid barrier here, so the address for that goes unused.
            packed = program.layout.pack(*channel, *arguments, *print_channel, *[0] * program.is_cooperative)
            _run_on_workers(run, min(_CORES, blocks), stop=lambda: setattr(flag, "value", channel.ticket))
        if record.ticket:
            raise decode_fault(program.kernel.name, self._sites, record)


@contextmanager
def _printing(sites: Sequence[abi.PrintSite]) -> Iterator[abi.PrintChannel]:
    counters, words = np.zeros(2, np.uint64), np.zeros(abi.PRINT_WORDS, np.uint64)
    try:
        yield abi.PrintChannel(counters.ctypes.data, words.ctypes.data, first_site=0)
    finally:
        show(read_records(words.data, 0, sites)[0], int(counters[abi.PRINTS_DROPPED]))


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
