"""Times the prover over the corpus, prints the table, and writes it into the manual. It needs no GPU."""

import argparse
import contextlib
import platform
import re
import statistics
import time
import warnings
from pathlib import Path
from unittest import mock

import z3

import rutile as rt
from rutile.compiler import pipeline
from tests.corpus import EXAMPLES, Case, twins

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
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


def row(title: str, cases: list[Case]) -> list[str]:
    verdicts, times = zip(*map(trial, cases), strict=True)
    spread = statistics.median(times), statistics.quantiles(times, n=10)[-1], max(times)
    return [title, str(len(cases)), str(sum(verdicts)), *(f"{milliseconds:,.0f}" for milliseconds in spread)]


def table() -> str:
    rows = [
        ["Kernels", "Count", "Proved", "Median, ms", "90th percentile, ms", "Slowest, ms"],
        ["---", *["--:"] * 5],
        row("The corpus", [example.make() for example in EXAMPLES.values()]),
        row("With a needed barrier removed", [case for example in EXAMPLES.values() for _, case in twins(example)]),
    ]
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    machine = f"one core of {processor[1] if processor else platform.machine()}"
    note = f"Measured on {machine}, with Python {platform.python_version()} and z3 {z3.get_version_string()}."
    return "\n".join(["| " + " | ".join(cells) + " |" for cells in rows] + ["", note])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proofs", description=__doc__)
    parser.add_argument("--no-write", action="store_true", help=f"leave docs/{PAGE.name} as it is")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rt.PerformanceWarning)
    print(text := table())
    if not options.no_write:
        marked = r"(?s)(?<=<!-- proofs -->\n).*(?=<!-- end of proofs -->)"
        PAGE.write_text(re.sub(marked, lambda _: text + "\n", PAGE.read_text(encoding="utf-8")), encoding="utf-8")


main()
