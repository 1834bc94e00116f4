"""Checks and times kernels written with records, closures and iterators, beside their flat twins.

Prints the table, and writes it into the manual. With no GPU it checks small cases, and times nothing.
"""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import rutile as rt
from benchmarks.abstraction.cases import PAIRS, Pair, Version

PAGE = Path(__file__).parent.parent.parent / "docs" / "performance.md"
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


def row(pair: Pair, is_timed: bool) -> list[str]:
    check(pair)
    versions, times = (pair.abstract, pair.flat), ["", "", ""]
    if is_timed:
        rounds = [[milliseconds(version) for version in versions] for _ in range(ROUNDS)]
        times = [f"{statistics.median(column):.2f}" for column in zip(*rounds, strict=True)]
        times.append(f"{statistics.median(abstract / flat for abstract, flat in rounds):.3f}")
    resources = [launch.compile(*arguments).resources for launch, arguments in versions]
    return [pair.title, *times, " and ".join(str(used.registers) for used in resources)]


def card() -> str | None:
    try:
        rt.device("cuda")
    except rt.DeviceError:
        return None
    from cuda.core import Device

    return Device(0).name


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.abstraction", description=__doc__)
    parser.add_argument("--no-write", action="store_true", help=f"leave docs/{PAGE.name} as it is")
    options, name, rng = parser.parse_args(), card(), np.random.default_rng(0)
    rows = [["Kernel, f32", "Abstract, ms", "Flat, ms", "Abstract / flat", "Registers"], ["---", *["--:"] * 4]]
    with rt.device("cuda" if name else "cpu"):
        rows += [row(make(rng, 1 if name else 128), is_timed=bool(name)) for make in PAIRS]
    note = f"Measured on an {name}." if name else "There is no GPU, so the results were checked and nothing was timed."
    print(text := "\n".join(["| " + " | ".join(cells) + " |" for cells in rows] + ["", note]))
    if name and not options.no_write:
        marked = r"(?s)(?<=<!-- abstraction -->\n).*(?=<!-- end of abstraction -->)"
        PAGE.write_text(re.sub(marked, lambda _: text + "\n", PAGE.read_text(encoding="utf-8")), encoding="utf-8")


main()
