"""Runs kernels as native code on the host's cores. A launch returns when it is done.

The calling thread runs blocks itself, with as many threads of a pool as the kernel's last pace says will pay.
"""

import ctypes
import os
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

import numpy as np

from rutile.codegen import abi, host
from rutile.codegen.abi import Tuning
from rutile.codegen.host_thread import SCRATCH_ALIGNMENT
from rutile.compiler import pipeline
from rutile.compiler.limits import nominal_resident_blocks
from rutile.compiler.program import Program
from rutile.devices.allocations import Allocation
from rutile.devices.cpu.memory import aligned_memory
from rutile.devices.faults import decode_fault
from rutile.devices.printouts import read_records, show
from rutile.devices.queues import LONGEST_SLEEP
from rutile.devices.workers import Workers
from rutile.ir.ops import Dim3

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_BATCHES_FOR_EACH_CORE = 16  # enough to even out the load, and few enough that taking one costs nothing
_SHARE_NANOSECONDS = 150_000  # the least work that pays for waking a thread of the pool
_FIRST_SLICE_NANOSECONDS = 600_000  # after which a launch gets every core, however short the last one was
_SLICE_NANOSECONDS = 20_000_000

_NO_MEMORY = Allocation(0, 0)
_workers = Workers(CORES, "rutile-cpu")


class _State(ctypes.Structure):
    """What the threads of one launch share. The flag comes last, far from the words that change."""

    _fields_ = (
        ("work", ctypes.c_uint64 * host.WORK_WORDS),
        ("record", abi.Record),
        ("claim", ctypes.c_uint64),
        ("flag", ctypes.c_uint64),
    )


_RECORD, _CLAIM, _FLAG = _State.record.offset, _State.claim.offset, _State.flag.offset
_TICKET = 1
_set_work = struct.Struct("4Q").pack_into  # `host.SHARED_BYTES` and `host.GRID`


class HostKernel:
    def __init__(self, program: Program, tuning: Tuning) -> None:
        self._program = program
        self._code, self._sites, self._print_sites = pipeline.compile_for_host(program, tuning)
        self._nanoseconds_a_block = _SHARE_NANOSECONDS  # as last measured

    def resident_blocks(self, shared_bytes: int) -> int:
        blocks = nominal_resident_blocks(self._program.block_size, shared_bytes)
        return blocks - blocks % self._program.cluster_size

    def __call__(self, grid: Dim3, shared_bytes: int, arguments: Sequence[object], stream: int) -> None:
        """`work` holds the state of a grid barrier here, so the address for that goes unused."""
        program = self._program
        if program.prints:
            with _printing(self._print_sites) as channel:
                self._launch(grid, shared_bytes, (*arguments, *channel, *[0] * program.is_cooperative))
        else:
            self._launch(grid, shared_bytes, (*arguments, 0) if program.is_cooperative else arguments)

    def _launch(self, grid: Dim3, shared_bytes: int, arguments: Sequence[object]) -> None:
        """A cluster counts as one block here, and below."""
        code, (x, y, z), state, together = self._code, grid, _State(), self._program.cluster_size
        work, blocks = ctypes.addressof(state), x * y * z // together
        shared_bytes += -shared_bytes % SCRATCH_ALIGNMENT
        _set_work(state, 0, shared_bytes, x, y, z)
        packed = self._program.layout.pack(work + _CLAIM, work + _RECORD, work + _FLAG, _TICKET, *arguments)
        block_bytes = (code.scratch_size + shared_bytes) * together
        sharers = blocks * self._nanoseconds_a_block // _SHARE_NANOSECONDS
        if sharers > 1 or not code.timely_batch:
            self._share(packed, state, blocks, block_bytes, sharers)
        else:
            scratch = aligned_memory(block_bytes) if block_bytes else _NO_MEMORY
            pace = code.run(packed, work, scratch.address, code.timely_batch, _FIRST_SLICE_NANOSECONDS)
            self._nanoseconds_a_block = abs(pace) + 1
            if pace < 0:
                self._share(packed, state, blocks, block_bytes, CORES)
        if state.flag:
            raise decode_fault(self._program.kernel.name, self._sites, state.record)

    def _share(self, packed: bytes, state: _State, blocks: int, block_bytes: int, sharers: int) -> None:
        """Runs what is left of a launch with the pool's help, at first on so many threads in all."""
        code, helpers = self._code, list[Future[int]]()
        every_block = aligned_memory(blocks * block_bytes) if self._program.is_cooperative else None
        even_batch = min(max(blocks // (CORES * _BATCHES_FOR_EACH_CORE), 1), 1 << 20)

        def run(batch: int = even_batch, nanoseconds: int = 0) -> int:
            scratch = every_block or (aligned_memory(block_bytes) if block_bytes else _NO_MEMORY)
            return code.run(packed, ctypes.addressof(state), scratch.address, batch, nanoseconds)

        def recruit(count: int) -> None:
            with suppress(RuntimeError):  # no thread can be started once the main one has ended
                while len(helpers) < count:
                    helpers.append(_workers.submit(run))

        try:
            if batch := min(code.timely_batch, even_batch):
                recruit(min(sharers, CORES, blocks) - 1)
                pace = run(batch, _FIRST_SLICE_NANOSECONDS)
                self._nanoseconds_a_block = abs(pace) or self._nanoseconds_a_block
                while pace < 0:  # between slices, Ctrl-C reaches this thread
                    recruit(min(CORES, blocks) - 1)
                    pace = run(batch, _SLICE_NANOSECONDS)
            else:  # only the flag is sure to end a block, so this thread stays free to set it
                recruit(min(CORES, blocks))
                if helpers:
                    _finish(helpers[0])
                else:
                    run()
            for helper in helpers:
                if not helper.cancel():  # nothing is left for one that has yet to start
                    _finish(helper)
        except BaseException:
            state.flag = _TICKET
            _outlast(helpers)
            raise


def _finish(helper: Future[int]) -> None:
    while True:
        with suppress(TimeoutError):
            helper.result(LONGEST_SLEEP)
            return


def _outlast(helpers: Sequence[Future[int]]) -> None:
    """None may outlive the arrays that it works on, however often Ctrl-C is pressed."""
    while True:
        with suppress(KeyboardInterrupt):
            wait([helper for helper in helpers if not helper.cancel()])
            return


@contextmanager
def _printing(sites: Sequence[abi.PrintSite]) -> Iterator[abi.PrintChannel]:
    counters, words = np.zeros(2, np.uint64), np.zeros(abi.PRINT_WORDS, np.uint64)
    try:
        yield abi.PrintChannel(counters.ctypes.data, words.ctypes.data, first_site=0)
    finally:
        show(read_records(words.data, 0, sites)[0], int(counters[abi.PRINTS_DROPPED]))
