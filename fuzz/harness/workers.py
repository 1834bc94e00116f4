"""Tries seeds in several processes, and outlives one that the compiler crashes or a kernel hangs."""

import faulthandler
import gc
import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import NamedTuple

import rutile as rt
from fuzz.harness.switches import compiler_for

CRASHED = "the process crashed or hung"

_HUNG_AFTER_SECONDS = 120
_PHASES = "frontend.lower", "prove.prover", "optimize.passes", "codegen.host", "codegen.llvm", "devices.sanitizer"
_PRELOADED = ["fuzz.harness.agreement", "z3", *(f"rutile.{phase}" for phase in _PHASES)]


class Result(NamedTuple):
    seed: int
    counts: Counter
    report: str | None = None  # of a finding


class Job(NamedTuple):
    attempt: Callable  # from a seed and a `Counter` to the reports of its finding, if any, each shorter than the last
    device: str = "cpu"
    plant: Callable | None = None
    seconds_to_shrink: float = 0


def _serve(pipe, job):
    faulthandler.enable()
    gc.freeze()
    gc.set_threshold(200_000)  # compiling makes many objects
    os.environ["RUTILE_CACHE_MB"] = "0"  # a planted bug must neither miss its turn nor outlive the run
    if job.plant:
        job.plant(setattr)
    with rt.device(job.device):
        for seed in iter(pipe.recv, None):
            faulthandler.dump_traceback_later(_HUNG_AFTER_SECONDS + job.seconds_to_shrink, exit=True)
            counts, report = Counter(), None
            with compiler_for(seed):
                for report in job.attempt(seed, counts):
                    pipe.send((False, Result(seed, counts, report)))  # in case shrinking it crashes
            faulthandler.cancel_dump_traceback_later()
            pipe.send((True, Result(seed, counts, report)))
            if report and job.device == "cuda":  # the context may be lost
                return


def try_seeds(job, seeds, processes=1, seconds=float("inf")):
    """Yields the `Result` of each."""
    if job.plant:  # one whose target has been renamed must fail here, and not pass for a crash
        job.plant(lambda owner, name, _: getattr(owner, name))
    context = multiprocessing.get_context("forkserver")  # CUDA does not survive a fork
    context.set_forkserver_preload(_PRELOADED)
    seeds, deadline, workers, latest = iter(seeds), time.monotonic() + seconds, {}, {}

    def feed(pipe=None):
        seed = next(seeds, None) if time.monotonic() < deadline else None
        if seed is not None:
            if not pipe:
                pipe, theirs = context.Pipe()
                workers[pipe] = context.Process(target=_serve, args=(theirs, job), daemon=True)
                workers[pipe].start()
                theirs.close()
            pipe.send(seed)
            latest[pipe] = Result(seed, Counter(), f"seed {seed}: {CRASHED}. `--show` prints the source.\n")

    try:
        for _ in range(processes):
            feed()
        while latest:
            for pipe in wait(list(latest)):
                try:
                    is_final, latest[pipe] = pipe.recv()
                    is_alive = not (latest[pipe].report and job.device == "cuda")
                except (EOFError, ConnectionError):
                    is_final, is_alive = True, False
                if is_final:
                    yield latest.pop(pipe)
                    feed(pipe if is_alive else None)
    finally:
        for worker in workers.values():
            worker.kill()
            worker.join()
