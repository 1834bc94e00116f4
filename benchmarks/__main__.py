"""Checks and times the same kernels in Rutile, CUDA C++ and Numba."""

import argparse
import statistics
import sys
from pathlib import Path

from benchmarks import reports
from benchmarks.cases import CASES
from benchmarks.peers import CONTENDERS, TITLES
from benchmarks.reports import Figures
from benchmarks.rounds import ratio


def measure(options: argparse.Namespace) -> Figures:
    from benchmarks.racing import race

    return race(options.only, options.contenders, options.listings)


def speedups(figures: Figures, peer: str) -> dict[str, float]:
    """Rutile's speed over the peer's, by the title of each case that both ran."""
    both = [case for case in figures["cases"].values() if {"rutile", peer} <= case["seconds"].keys()]
    return {case["title"]: ratio(case["seconds"][peer], case["seconds"]["rutile"]) for case in both}


def table(figures: Figures) -> str:
    cases = figures["cases"].values()
    names = [name for name in CONTENDERS if any(name in case["seconds"] for case in cases)]
    ratios = {peer: found for peer in names if peer != "rutile" and (found := speedups(figures, peer))}

    def row(case: Figures) -> list[str]:
        title, rates = case["title"], {n: case["work"] / statistics.median(s) / 1e9 for n, s in case["seconds"].items()}
        cells = [f"{rates[name]:,.0f}" if name in rates else "" for name in names]
        return [title, case["unit"], *cells, *(f"{of[title]:.2f}" if title in of else "" for of in ratios.values())]

    head = ["Kernel", "Unit", *(TITLES[name] for name in names), *(f"Rutile / {TITLES[peer]}" for peer in ratios)]
    summaries = [
        [f"**{title}**", "", *[""] * len(names), *(f"**{summary(of.values()):.2f}**" for of in ratios.values())]
        for title, summary in (("Geometric mean", statistics.geometric_mean), ("Minimum", min))
        if ratios
    ]
    note = f"Measured on an {figures['card']}, with CUDA {figures['cuda']}."
    return reports.markdown(head, [*map(row, cases), *summaries], labels=2) + "\n\n" + note


def plot(figures: Figures) -> None:
    ratios = {TITLES[peer]: speedups(figures, peer) for peer in ("cuda", "numba")}
    if any(len(of) < len(CASES) for of in ratios.values()):
        sys.exit("The manual takes only a run of every case and contender.")
    from benchmarks.plot import draw

    draw(ratios, figures["card"])


def main() -> None:
    command = reports.Command("kernels", __doc__, program="benchmarks")
    for option, names in ("--only", list(CASES)), ("--contenders", list(CONTENDERS)):
        command.add_argument(option, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    command.add_argument("--listings", type=Path, metavar="FILE.zip", help="keep the PTX and SASS of each side there")
    command.run(measure, table, before_writing=plot)


if __name__ == "__main__":
    main()
