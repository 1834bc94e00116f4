"""Checks and times kernels written with records, closures and iterators, beside their flat twins.

With no GPU it checks small cases, and times nothing.
"""

import argparse
import functools
import statistics
import sys
import time

import numpy as np

import rutile as rt
from benchmarks import reports
from benchmarks.abstraction.cases import PAIRS, Pair, Version
from benchmarks.rounds import interleaved, ratio

ROUNDS = 21
LAUNCHES_IN_A_ROUND = 10
LARGEST_ERROR = 1e-3  # of the result's norm: a ray that grazes a sphere loses most of f32's digits


def check(pair: Pair) -> None:
    results = []
    for name, (launch, arguments) in ("abstract", pair.abstract), ("flat", pair.flat):
        launch(*arguments)
        results.append(arguments[-1].numpy().view(np.float32).reshape(-1, *pair.expected.shape[1:]))
        require_close(results[-1][: len(pair.expected)], pair.expected, f"{pair.title}: the {name} kernel is wrong")
    require_close(*results, f"{pair.title}: the kernels disagree")


def require_close(actual: np.ndarray, expected: np.ndarray, complaint: str) -> None:
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if not error < LARGEST_ERROR:
        sys.exit(f"{complaint}, with a relative error of {error:.3g}")


def milliseconds(version: Version) -> float:
    """A launch takes milliseconds, so the host's clock is exact enough."""
    rt.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES_IN_A_ROUND):
        version.launch(*version.arguments)
    rt.synchronize()
    return 1e3 * (time.perf_counter() - start) / LAUNCHES_IN_A_ROUND


def trial(pair: Pair, rounds: int) -> reports.Figures:
    check(pair)
    versions = {"abstract": pair.abstract, "flat": pair.flat}
    times = interleaved({name: functools.partial(milliseconds, version) for name, version in versions.items()}, rounds)
    registers = [launch.compile(*arguments).resources.registers for launch, arguments in versions.values()]
    return {"title": pair.title, "registers": registers, **times}


def card() -> str | None:
    try:
        rt.device("cuda")
    except rt.DeviceError:
        return None
    from cuda.core import Device

    return Device(0).name


def measure(_: argparse.Namespace) -> reports.Figures:
    name, rng = card(), np.random.default_rng(0)
    device, shrinking, rounds = ("cuda", 1, ROUNDS) if name else ("cpu", 128, 0)
    with rt.device(device):
        return {"card": name, "pairs": [trial(make(rng, shrinking), rounds) for make in PAIRS]}


def row(pair: reports.Figures) -> list[str]:
    times, cells = (pair["abstract"], pair["flat"]), ["", "", ""]
    if all(times):
        cells = [*(f"{statistics.median(column):.2f}" for column in times), f"{ratio(*times):.3f}"]
    return [pair["title"], *cells, " and ".join(map(str, pair["registers"]))]


def table(figures: reports.Figures) -> str:
    head, name = ["Kernel, f32", "Abstract, ms", "Flat, ms", "Abstract / flat", "Registers"], figures["card"]
    note = f"Measured on an {name}." if name else "There is no GPU, so the results were checked and nothing was timed."
    return reports.markdown(head, map(row, figures["pairs"])) + "\n\n" + note


def require_times(figures: reports.Figures) -> None:
    if not figures["card"]:
        sys.exit("The manual takes only a run on a GPU.")


if __name__ == "__main__":
    reports.Command("abstraction", __doc__).run(measure, table, before_writing=require_times)
