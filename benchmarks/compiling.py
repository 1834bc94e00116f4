"""Times compiling vector add beside Triton, and importing beside NumPy, in new processes. It needs no GPU."""

import argparse
import importlib.metadata
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import reports
from benchmarks.compiled_programs import IMPORTING, SIDES, Side, program
from benchmarks.reports import Figures
from benchmarks.rounds import ratio, turns

LATER_KERNELS = 5
IMPORT_ROUNDS = 12


def timings(script: Path) -> list[float]:
    """The seconds that a program prints. Its caches are beside it, and modules keep their bytecode as usual."""
    caches = {name: str(script.with_name(name)) for name in ("RUTILE_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")}
    environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"A timed program failed:\n{done.stderr}")
    return json.loads(done.stdout)


def runs(source: str, count: int) -> list[list[float]]:
    """Only the first run finds the disk caches empty."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "timed.py")
        script.write_text(source, encoding="utf-8")
        return [timings(script) for _ in range(count)]


def trial(side: Side, launches: bool) -> dict[str, float]:
    (imported, first, *later), (_, cached, *_) = runs(program(side, 1 + LATER_KERNELS, launches), count=2)
    goal = "Source to result" if launches else "Source to cubin"
    return {
        f"{goal}, in a warm process": statistics.median(later),
        f"{goal}, a process's first kernel": first,
        f"{goal}, the first kernel with the import": imported + first,
        f"{goal}, the first kernel from the disk cache": cached,
    }


def measure(options: argparse.Namespace) -> Figures:
    figures = {"triton": importlib.metadata.version("triton"), "card": reports.card() if options.launch else None}
    compiling, importing = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for launches in [False, True] if options.launch else [False]:
        for side in SIDES.values():
            runs(program(side, 1, launches), count=1)  # writes the bytecode, and brings the libraries off the disk
        for name in turns(SIDES, options.rounds):
            for title, seconds in trial(SIDES[name], launches).items():
                compiling[title][name].append(seconds)
    for name in turns(IMPORTING, IMPORT_ROUNDS):
        importing[name] += runs(IMPORTING[name], count=1)[0]
    machine = {"processor": reports.processor(), "python": platform.python_version()}
    return figures | machine | {"compiling": compiling, "importing": importing}


def row(title: str, peer: str, own: list[float], theirs: list[float]) -> list[str]:
    times = (f"{1e3 * statistics.median(seconds):,.0f}" for seconds in (own, theirs))
    return [title, peer, *times, f"{ratio(own, theirs):.2f}"]


def table(figures: Figures) -> str:
    rows = [row(title, "Triton", of["rutile"], of["triton"]) for title, of in figures["compiling"].items()]
    for title, name in ("Importing", "rutile"), ("Importing, and decorating a kernel", "decorating"):
        rows.append(row(title, "NumPy", figures["importing"][name], figures["importing"]["numpy"]))
    machine = figures["processor"] + (f" and an {figures['card']}" if figures["card"] else "")
    note = f"Measured on {machine}, with Python {figures['python']} and Triton {figures['triton']}."
    return reports.markdown(["Step", "Peer", "Rutile, ms", "Peer, ms", "Rutile / peer"], rows, labels=2) + "\n\n" + note


def main() -> None:
    command = reports.Command("compiling", __doc__)
    command.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N", help="5 by default")
    command.add_argument("--launch", action="store_true", help="also time up to the result, which needs a GPU")
    command.run(measure, table)


if __name__ == "__main__":
    main()
