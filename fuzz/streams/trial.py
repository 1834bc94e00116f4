"""Runs a plan's steps on their threads."""

import gc
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import rutile as rt
from fuzz.streams import leaks
from fuzz.streams.generation import generate
from fuzz.streams.steps import Mismatch

# Far less than usual, so that other threads and the garbage collector come in at many more points.
_SECONDS_BETWEEN_SWITCHES, _OBJECTS_BETWEEN_COLLECTIONS = 5e-5, 30


class Outcome(NamedTuple):
    findings: list[str]
    counts: Counter  # of the steps that ran, by kind
    concurrent: int  # how many began while another thread was in the midst of one
    growth: dict[str, int]
    seconds: float


def attempt(seed, count, threads=4, streams=8, *, has_tensors=False):
    """On the current device."""
    is_gpu = rt.device().name.startswith("cuda")
    with leaks.watching() as growth:
        with _collecting(0):
            run = _Run(generate(seed, count, threads, streams, is_gpu=is_gpu, has_tensors=has_tensors), threads)
        start = time.monotonic()
        with _collecting(_OBJECTS_BETWEEN_COLLECTIONS), _switching_often():
            run.on_threads()
        seconds = time.monotonic() - start
    counts = Counter(step.kind for step in run.done)
    return Outcome(run.findings or leaks.leaks(growth), counts, len(run.concurrent), growth, seconds)


@contextmanager
def _collecting(threshold):
    before = gc.get_threshold()
    gc.set_threshold(threshold, 3)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def _switching_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


class _Run:
    def __init__(self, steps, threads):
        self._device, self._busy = rt.device(), set()
        self._steps = [[step for step in steps if step.thread == thread] for thread in range(threads)]
        self._latches = {number: threading.Lock() for step in steps for number in step.after}
        for latch in self._latches.values():
            latch.acquire()
        self.findings, self.done, self.concurrent = [], [], []

    def on_threads(self):
        """The caller's is one of them, as the main thread waits for a GPU in a way of its own."""
        own, *others = self._steps
        threads = [threading.Thread(target=self._serve, args=(steps,), daemon=True) for steps in others]
        for thread in threads:
            thread.start()
        self._serve(own)
        for thread in threads:
            thread.join()

    def _serve(self, steps):
        with self._device:
            for step in steps:
                for number in step.after:
                    with self._latches[number]:
                        pass
                if not self.findings:
                    self._take(step)
                if latch := self._latches.get(step.number):
                    latch.release()

    def _take(self, step):
        if self._busy:
            self.concurrent.append(step)
        self._busy.add(step.thread)
        try:
            with nullcontext() if step.stream is None else step.stream.real:
                step.action()
            self.done.append(step)
        except Exception as error:
            cause = error if isinstance(error, Mismatch) else traceback.format_exc()
            self.findings.append(f"step {step.number:,} ({step.kind}): {cause}")
        self._busy.remove(step.thread)
