"""Checks and times the contenders on the GPU."""

import contextlib
import functools
import itertools
import math
import traceback
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

import rutile as rt
from benchmarks import reports
from benchmarks.cases import CASES
from benchmarks.peers import CONTENDERS, Code, Run, built_by_nvcc
from benchmarks.problems import Data
from benchmarks.rounds import turns

ROUNDS = 8
LEAST_SECONDS_IN_A_TURN = 0.004


def event() -> torch.cuda.Event:
    marker = torch.cuda.Event(enable_timing=True)
    marker.record()
    return marker


def seconds_of_launches(runs: dict[str, Run], rounds: int, launches: int) -> dict[str, list[float]]:
    """Nothing waits until the end, so the host stays ahead and the GPU is never idle between two events."""
    order = list(turns(runs, rounds))
    for run in runs.values():
        run()
    events = [event()]
    for name in order:
        for _ in range(launches):
            runs[name]()
        events.append(event())
    rt.synchronize()
    torch.cuda.synchronize()
    seconds = {name: [] for name in runs}
    for name, (start, end) in zip(order, itertools.pairwise(events), strict=True):
        seconds[name].append(start.elapsed_time(end) / 1e3 / launches)
    return seconds


class Race:
    def __init__(self, contenders: list[str], keeps_code: bool) -> None:
        self.contenders, self.keeps_code = contenders, keeps_code
        self.results: dict[str, reports.Figures] = {}
        self.codes: dict[str, Code] = {}
        self.failures: list[str] = []

    @contextlib.contextmanager
    def carrying_on(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            traceback.print_exc(limit=-4)
            self.failures.append(f"{what}: {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}")

    def run(self, name: str, data: Data) -> None:
        with torch.device("cuda"):
            problem = CASES[name](data)
        runs = {}
        for contender in self.contenders:
            with self.carrying_on(f"{name} in {contender}"):
                if entry := CONTENDERS[contender](name, problem):
                    problem.check(lambda: (entry.run(), rt.synchronize()))
                    runs[contender] = entry.run
                    if self.keeps_code and entry.code:
                        self.codes[f"{name}.{contender}"] = entry.code()
        if runs:
            (quickest,) = min(seconds_of_launches(runs, rounds=1, launches=1).values())
            seconds = seconds_of_launches(runs, ROUNDS, math.ceil(LEAST_SECONDS_IN_A_TURN / quickest))
            self.results[name] = {
                "title": problem.title,
                "work": problem.work,
                "unit": problem.unit,
                "seconds": seconds,
            }

    def save_code(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            listings = {name: pool.submit(code.disassemble) for name, code in self.codes.items()}
            for name, listing in listings.items():
                with self.carrying_on(f"the listing {name}"):
                    archive.writestr(f"{name}.ptx", self.codes[name].ptx)
                    archive.writestr(f"{name}.sass", listing.result())


def race(cases: list[str], contenders: list[str], listings: Path | None) -> reports.Figures:
    card, contest = reports.card(), Race(contenders, keeps_code=bool(listings))
    with ThreadPoolExecutor() as pool:
        if "cuda" in contenders:
            pool.submit(built_by_nvcc, torch.cuda.get_device_capability())
        if "numba" in contenders:
            pool.submit(__import__, "benchmarks.in_numba")
        torch.manual_seed(0)
    uniform = functools.partial(torch.rand, dtype=torch.float64)
    data = Data(torch, uniform, torch.cuda.get_device_properties(0).multi_processor_count, is_small=False)
    for name in cases:
        with contest.carrying_on(name):
            contest.run(name, data)
    if listings:
        contest.save_code(listings)
    return {"card": card, "cuda": torch.version.cuda, "cases": contest.results, "failures": contest.failures}
