"""Times the prover over the corpus. It needs no GPU."""

import argparse
import contextlib
import os
import platform
import statistics
import time
import warnings
from unittest import mock

import z3

import rutile as rt
from benchmarks import reports
from rutile.compiler import pipeline
from tests.corpus import EXAMPLES, Case, twins

ROUNDS = 3


def trial(case: Case) -> tuple[bool, float]:
    """Whether it is proved, and how many milliseconds the verdict takes."""
    is_proved, times = False, []
    with mock.patch.object(pipeline, "prove", wraps=pipeline.prove) as prove, contextlib.suppress(rt.SafetyError):
        is_proved = case.launch.check(*case.args)["races"].status == "proved"
    for _ in range(ROUNDS):
        start = time.perf_counter()
        with contextlib.suppress(rt.SafetyError):
            pipeline.prove(*prove.call_args.args)
        times.append(1e3 * (time.perf_counter() - start))
    return is_proved, statistics.median(times)


def measure(_: argparse.Namespace) -> reports.Figures:
    os.environ["RUTILE_CACHE_MB"] = "0"  # or saved proofs would be timed
    warnings.simplefilter("ignore", rt.PerformanceWarning)
    groups = {
        "The corpus": [example.make() for example in EXAMPLES.values()],
        "With a needed barrier removed": [case for example in EXAMPLES.values() for _, case in twins(example)],
    }
    trials = {title: list(map(trial, cases)) for title, cases in groups.items()}
    versions = {"python": platform.python_version(), "z3": z3.get_version_string()}
    return {"trials": trials, "processor": reports.processor(), **versions}


def row(title: str, trials: list[tuple[bool, float]]) -> list[str]:
    verdicts, times = zip(*trials, strict=True)
    spread = statistics.median(times), statistics.quantiles(times, n=10)[-1], max(times)
    return [title, str(len(trials)), str(sum(verdicts)), *(f"{milliseconds:,.0f}" for milliseconds in spread)]


def table(figures: reports.Figures) -> str:
    head = ["Kernels", "Count", "Proved", "Median, ms", "90th percentile, ms", "Slowest, ms"]
    note = "Measured on one core of {processor}, with Python {python} and z3 {z3}.".format_map(figures)
    return reports.markdown(head, [row(*group) for group in figures["trials"].items()]) + "\n\n" + note


if __name__ == "__main__":
    reports.Command("proofs", __doc__).run(measure, table)
