"""Times the steps of examples/gemm.py beside cuBLAS, with its use of tensor cores for f32 turned off."""

import argparse
import functools
import statistics
from collections.abc import Callable
from typing import Any

from benchmarks import reports
from benchmarks.reports import Figures
from benchmarks.rounds import interleaved, ratio
from examples.gemm import STEPS

SIZES = 2048, 4096, 8192
ROUNDS = 5
PEER = "cuBLAS"
MOST_ERROR = 1e-5  # relative to the f64 product's norm; tf32 would give thirty times that


def seconds(run: Callable[[], object], calls: int) -> float:
    import torch

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    run()  # the GPU is at work on this one while the rest are queued
    start.record()
    for _ in range(calls):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / calls


def contest(size: int, steps: dict[str, Callable[[Any, Any, Any], object]], failures: list[str]) -> Figures:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    a, b, out = (torch.randn(size, size, device="cuda") for _ in range(3))
    exact, timers = a.double() @ b.double(), {}
    for name, step in {**steps, PEER: lambda a, b, out: torch.mm(a, b, out=out)}.items():
        step(a, b, out.fill_(torch.nan))
        if not (out - exact).norm() <= MOST_ERROR * exact.norm():
            failures.append(f"{name} is wrong at {size}")
        timers[name] = functools.partial(seconds, functools.partial(step, a, b, out), max(SIZES) ** 2 // size**2)
    return interleaved(timers, ROUNDS)


def measure(_: argparse.Namespace) -> Figures:
    card, failures = reports.card(), list[str]()
    return {"card": card, "sizes": {str(size): contest(size, STEPS, failures) for size in SIZES}, "failures": failures}


def table(figures: Figures) -> str:
    def cell(size: str, name: str) -> str:
        times = figures["sizes"][size]
        teraflops = 2 * int(size) ** 3 / statistics.median(times[name]) / 1e12
        return f"{teraflops:.1f} ({ratio(times[PEER], times[name]):.2f})"

    names = next(iter(figures["sizes"].values()))
    rows = ([name, *(cell(size, name) for size in figures["sizes"])] for name in names)
    head = [f"f32, in TFLOP/s (and over {PEER}'s)", *figures["sizes"]]
    return reports.markdown(head, rows) + f"\n\nMeasured on an {figures['card']}."


if __name__ == "__main__":
    reports.Command("gemm", __doc__).run(measure, table)
