"""Compiles one kernel in a process of its own, and measures each phase.

Time is CPU time. Memory is how far the phase raises the resident size above where it began.
"""

import ctypes
import gc
import multiprocessing
import os
import re
import resource
import runpy
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rutile as rt
from benchmarks.scaling import kernels
from rutile.codegen import gpu, llvm, nvidia
from rutile.compiler import pipeline
from rutile.optimize import passes

PHASES = {
    "Front end": (pipeline, "build_program"),
    "Prover": (pipeline, "prove"),
    "Optimiser": (passes, "optimise"),
    "Code generation": (gpu, "generate"),
    "LLVM": (llvm, "to_ptx"),
    "Assembler": (nvidia, "assemble"),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Measurement(NamedTuple):
    costs: dict[str, Cost]  # of the phases that ended
    failure: str | None


def measure(source: str, most_seconds: int) -> Measurement:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_report, args=(source, most_seconds, theirs))
    child.start()
    theirs.close()
    costs = {}
    try:
        while isinstance(message := ours.recv(), dict):
            costs |= message
    except EOFError:
        message = f"crashed, or stopped after {most_seconds} s"
    child.join()
    return Measurement(costs, message)


def _report(source: str, most_seconds: int, pipe: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (most_seconds, most_seconds))
    os.environ["RUTILE_CACHE_MB"] = "0"
    _compile(kernels.source(kernels.barriers, 1))  # loads what every kernel needs
    for phase, (module, name) in PHASES.items():
        setattr(module, name, _measured(getattr(module, name), lambda cost, phase=phase: pipe.send({phase: cost})))
    try:
        _compile(source)
        pipe.send(None)
    except rt.CompileError as error:
        pipe.send(f"{type(error).__name__}: {str(error).splitlines()[0]}")


def _compile(source: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "long_kernel.py")).write_text(source)
        x, out = (np.zeros((256, 2**14), np.float32) for _ in range(2))
        assert runpy.run_path(str(path))["kernel"].over(len(x)).compile(x, out, 3).cubin


def _measured(function: Callable[..., object], record: Callable[[Cost], None]) -> Callable[..., object]:
    def run(*args: object) -> object:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or a phase would reuse, unseen, what the one before it freed
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        start, resident = time.process_time(), _peak_megabytes()
        try:
            return function(*args)
        finally:
            record(Cost(time.process_time() - start, _peak_megabytes() - resident))

    return run


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
