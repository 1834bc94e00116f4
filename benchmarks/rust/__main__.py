"""Times the kernels of examples/rust beside CUDA C++ with the same checks."""

import argparse
import functools
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import rutile as rt
from benchmarks import reports
from benchmarks.reports import Figures
from benchmarks.rounds import ratio

EXAMPLES = Path(__file__).parents[2] / "examples" / "rust"
ROUNDS, LAUNCHES = 15, 3


class Contest(NamedTuple):
    title: str
    work: int
    unit: str
    example: str
    kernel: str
    grid: Any
    block: Any
    arguments: list[Any]  # the output is the last
    expected: Callable[[], Any]


def contests() -> Iterator[Contest]:
    import torch

    floats = functools.partial(torch.rand, device="cuda")
    size = 2**28
    a, b, out = floats(size), floats(size), floats(size)
    yield Contest("Add, 2^28", 12 * size, "GB/s", "vecadd", "vecadd", size // 256, 256, [a, b, out], lambda: a + b)
    rows, width = 2**17, 2**11
    arguments, sums = [a, width, floats(rows)], lambda: a.view(rows, width).sum(1, dtype=torch.float64)
    yield Contest(
        "Warp reduction, 2^17 rows of 2^11", 4 * size, "GB/s", "reduce", "row_sums", rows // 8, 256, arguments, sums
    )
    n = 4096
    x, y = floats(n, n), floats(n, n)
    arguments, product = [n, n, n, x, y, floats(n, n)], lambda: x.double() @ y.double()
    yield Contest(
        "Tiled matmul, 4096", 2 * n**3, "GFLOP/s", "matmul", "matmul", (n // 16,) * 2, (16, 16), arguments, product
    )
    size = 2**24
    data = torch.randint(256, (size,), device="cuda", dtype=torch.uint8)
    arguments, counts = [data, torch.empty(256, device="cuda", dtype=torch.uint32)], lambda: data.bincount()
    yield Contest(
        "Atomic histogram, 2^24", size, "Gatomic/s", "atomics", "histogram", size // 256, 256, arguments, counts
    )


def race(contest: Contest, peers: Any, failures: list[str]) -> Figures:
    import torch

    from benchmarks.racing import seconds_of_launches

    arguments, out = contest.arguments, contest.arguments[-1]
    with_lengths = [part for each in arguments for part in ((each, each.numel()) if torch.is_tensor(each) else (each,))]
    modules = {"Rust": (rt.rust.load(EXAMPLES / f"{contest.example}.rs"), arguments), "CUDA C++": (peers, with_lengths)}
    runs = {}
    for name, (module, given) in modules.items():
        runs[name] = functools.partial(module[contest.kernel].options(block=contest.block)[contest.grid], *given)
        out.view(torch.int32).zero_()
        runs[name]()
        if not torch.allclose(out.double(), contest.expected().double(), rtol=1e-5):
            failures.append(f"{name} is wrong for {contest.title}")
    return {"work": contest.work, "unit": contest.unit, "seconds": seconds_of_launches(runs, ROUNDS, LAUNCHES)}


def measure(_: argparse.Namespace) -> Figures:
    card, failures = reports.card(), list[str]()
    peers = rt.cuda.compile(Path(__file__).with_name("peers.cu"))
    return {
        "card": card,
        "rows": {each.title: race(each, peers, failures) for each in contests()},
        "failures": failures,
    }


def table(figures: Figures) -> str:
    def cells(title: str, row: Figures) -> list[str]:
        seconds = row["seconds"]
        rates = (row["work"] / statistics.median(each) / 1e9 for each in seconds.values())
        shown = (f"{rate:,.{2 * (rate < 100)}f}" for rate in rates)
        return [title, row["unit"], *shown, f"{ratio(seconds['CUDA C++'], seconds['Rust']):.2f}"]

    head = ["Kernel", "Unit", "Rust", "CUDA C++", "Rust / CUDA C++"]
    rows = (cells(*each) for each in figures["rows"].items())
    return reports.markdown(head, rows, labels=2) + f"\n\nMeasured on an {figures['card']}."


if __name__ == "__main__":
    reports.Command("rust", __doc__).run(measure, table)
