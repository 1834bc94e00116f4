"""What a launch should do, by the sanitizer."""

import re
from typing import NamedTuple
from unittest import mock

import rutile as rt
from fuzz.harness import memory
from fuzz.harness.sources import time_limit
from rutile.devices.sanitizer import run
from rutile.devices.sanitizer.scheduler import Scheduler
from rutile.devices.sanitizer.threads import Block


class Fault(NamedTuple):
    kind: type
    line: int
    block: tuple
    thread: tuple
    numbers: tuple  # those in its message

    @classmethod
    def of(cls, fault):
        numbers = tuple(map(int, re.findall(r"-?\d+", str(fault).partition("\n")[0])))
        return cls(type(fault).__bases__[-1], fault.line, fault.block, fault.thread, numbers)

    def __str__(self):
        return f"{self.kind.__name__}{list(self.numbers)} on line {self.line}, in thread {self.thread} of {self.block}"


class Outcome(NamedTuple):
    images: dict  # the bytes of each memory afterwards
    faults: list  # a device may report any of them


def interpreted(launch, arguments, only_block=None):
    """Runs on copies. Raises `TooLong`, or whatever else the sanitizer finds than a thread's fault."""
    images, arrays = memory.copies(arguments)
    faults = []

    def scheduler(blocks, *rest):
        if only_block:
            first = next(blocks)
            blocks = iter([Block(first.run, only_block, [thread.index for thread in first.threads])])
        return _Persistent(faults, blocks, *rest)

    with mock.patch.object(run, "Scheduler", scheduler), time_limit(), rt.device("sanitizer"):
        launch(*arrays)
    return Outcome(images, faults)


class _Persistent(Scheduler):
    """A fault ends only its thread. The others go on until they finish, fault, or wait for one that has."""

    def __init__(self, faults, *args):
        super().__init__(*args)
        self._faults, self._failed = faults, {}

    def _run_blocks(self):
        try:
            super()._run_blocks()
        finally:
            self._live += self._failed  # so that their waiting threads are unwound

    def _advance(self, block):
        while True:
            try:
                super()._advance(block)
                break
            except rt.KernelFault as fault:
                if fault is not self._error:
                    raise
                self._faults.append(Fault.of(fault))
                self._error = self._failed[block] = None
            except rt.DivergenceError:
                if block not in self._failed:
                    raise
                self._error = None
                break
        if block in self._failed:
            block.unfinished = 0
