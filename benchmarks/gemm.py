"""Times the steps of examples/gemm.py beside cuBLAS, with its use of tensor cores for f32 turned off."""

import argparse
import functools
import statistics
from collections.abc import Callable
from typing import Any

from benchmarks import reports
from benchmarks.reports import Figures
from benchmarks.rounds import ratio
from examples.gemm import STEPS

SIZES = 2048, 4096, 8192
ROUNDS = 5
PEER = "cuBLAS"
MOST_ERROR = 1e-5  # relative to the f64 product's norm; tf32 would give thirty times that


def contest(size: int, steps: dict[str, Callable[[Any, Any, Any], object]], failures: list[str]) -> Figures:
    import torch

    from benchmarks.racing import seconds_of_launches

    torch.backends.cuda.matmul.allow_tf32 = False
    a, b, out = (torch.randn(size, size, device="cuda") for _ in range(3))
    exact, runs = a.double() @ b.double(), {}
    for name, step in {**steps, PEER: lambda a, b, out: torch.mm(a, b, out=out)}.items():
        step(a, b, out.fill_(torch.nan))
        if not (out - exact).norm() <= MOST_ERROR * exact.norm():
            failures.append(f"{name} is wrong at {size}")
        runs[name] = functools.partial(step, a, b, out)
    return seconds_of_launches(runs, ROUNDS, max(SIZES) ** 2 // size**2)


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
