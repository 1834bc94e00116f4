"""Checks and times every case, prints the table, and writes it into the manual."""

import argparse
import re
import statistics
import sys
from pathlib import Path

try:
    import torch

    from benchmarks.cases import CASES, Case
    from benchmarks.peers import CONTENDERS, Run
except ImportError as missing:
    sys.exit(f"The benchmarks need an NVIDIA GPU, nvcc, PyTorch, CuPy and numba-cuda: {missing}")

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
ROUNDS = 21
LAUNCHES_IN_A_ROUND = 10
LARGEST_ERROR = 1e-4  # of the result's norm


def checked(name: str, case: Case, out: torch.Tensor) -> Run:
    out.fill_(0 if case.accumulates else torch.nan)
    run = CONTENDERS[name](case, out)
    run()
    error = float((out - case.expected).norm() / case.expected.norm())
    if not error < LARGEST_ERROR:
        sys.exit(f"{case.title}: {name} is wrong, with a relative error of {error:.3g}")
    return run


def seconds(run: Run) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    run()  # keeps the GPU busy while the timed launches are queued
    start.record()
    for _ in range(LAUNCHES_IN_A_ROUND):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / LAUNCHES_IN_A_ROUND


def row(case: Case) -> list[str]:
    out = torch.empty_like(case.expected, dtype=torch.float32)
    runs = {name: checked(name, case, out) for name in CONTENDERS}
    rounds = [{name: seconds(run) for name, run in runs.items()} for _ in range(ROUNDS)]
    rates = [case.work / statistics.median(times[name] for times in rounds) for name in runs]
    ratios = [statistics.median(times[name] / times["Rutile"] for times in rounds) for name in list(runs)[1:]]
    return [case.title, case.unit, *(f"{rate:,.0f}" for rate in rates), *(f"{ratio:.2f}" for ratio in ratios)]


def table() -> str:
    head = ["Kernel, f32", "Unit", *CONTENDERS, *(f"Rutile / {name}" for name in list(CONTENDERS)[1:])]
    rows = [head, ["---"] * 2 + ["--:"] * (len(head) - 2), *(row(case()) for case in CASES)]
    card = f"Measured on an {torch.cuda.get_device_name()}, with CUDA {torch.version.cuda}."
    return "\n".join(["| " + " | ".join(cells) + " |" for cells in rows] + ["", card])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--no-write", action="store_true", help=f"leave docs/{PAGE.name} as it is")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("The benchmarks need an NVIDIA GPU.")
    print(text := table())
    if not options.no_write:
        marked = r"(?s)(?<=<!-- table -->\n).*(?=<!-- end of table -->)"
        PAGE.write_text(re.sub(marked, lambda _: text + "\n", PAGE.read_text(encoding="utf-8")), encoding="utf-8")


main()
