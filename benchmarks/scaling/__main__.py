"""Compiles kernels of length n and 10n, and kernels past each limit. Prints the cost of each phase."""

import argparse
import sys

from benchmarks.scaling.kernels import GROWTHS, PAST_LIMITS, Growth, source
from benchmarks.scaling.measuring import PHASES, Cost, Measurement, measure

LARGEST_RATIO = 15
NOISE = Cost(seconds=0.01, megabytes=2)
"""A smaller cost counts as this, or the ratio of two small ones would mean nothing."""


def total(measurement: Measurement) -> Cost:
    costs = measurement.costs.values()
    return Cost(sum(cost.seconds for cost in costs), max((cost.megabytes for cost in costs), default=0))


def ratios(short: Cost, long: Cost) -> Cost:
    return Cost(*(max(b, noise) / max(a, noise) for a, b, noise in zip(short, long, NOISE, strict=True)))


def cell(short: Cost | None, long: Cost | None) -> str:
    if not (short and long):
        return ""
    time, memory = (f"**{ratio:.0f}x**" if ratio > LARGEST_RATIO else f"{ratio:.0f}x" for ratio in ratios(short, long))
    return f"{long.seconds:.2f} s, {time}; {long.megabytes:.0f} MB, {memory}"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def scales(growth: Growth, scale: float, most_seconds: int) -> bool:
    n = max(1, round(growth.longest * scale / 10))
    short, long = (measure(source(growth.body, length), most_seconds) for length in (n, 10 * n))
    cells = [cell(short.costs.get(phase), long.costs.get(phase)) for phase in PHASES]
    failure = short.failure or long.failure
    print_row(growth.title, f"{10 * n:,}", *cells, failure or cell(total(short), total(long)))
    return not failure and max(ratios(total(short), total(long))) <= LARGEST_RATIO


def is_refused(limit: str, most_seconds: int) -> bool:
    measurement = measure(PAST_LIMITS[limit], most_seconds)
    seconds, megabytes = total(measurement)
    print_row(limit, f"{seconds:.2f}", f"{megabytes:.0f}", measurement.failure or "not refused")
    return str(measurement.failure).startswith("CompileError")


def main() -> int:
    names = [*GROWTHS, "limits"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every length")
    parser.add_argument("--seconds", type=int, default=120, help="the most CPU time for one kernel")
    options = parser.parse_args()
    verdicts = []
    if growths := [GROWTHS[name] for name in options.only if name in GROWTHS]:
        print("Each cell has the time and the memory at that length, and their ratios to those at a tenth of it.\n")
        print_row("Growth", "Length", *PHASES, "In all")
        print_row("---", *["--:"] * (len(PHASES) + 2))
        verdicts += [scales(growth, options.scale, options.seconds) for growth in growths]
        print()
    if "limits" in options.only:
        print_row("Past the limit on", "Seconds", "MB", "Outcome")
        print_row("---", "--:", "--:", "---")
        verdicts += [is_refused(limit, options.seconds) for limit in PAST_LIMITS]
    return int(not all(verdicts))


sys.exit(main())
