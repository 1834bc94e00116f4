"""Times the `cpu` device beside Numba's simulator and NumPy. It needs no GPU."""

import argparse
import functools
import os
import statistics
import timeit
from collections.abc import Callable, Iterator

import numpy as np

import rutile as rt
from benchmarks import in_rutile, reports
from benchmarks.cases import over
from benchmarks.peers import Run
from benchmarks.problems import Output, small_data
from benchmarks.reports import Figures
from benchmarks.rounds import interleaved, ratio

SIDE = 64  # the simulator takes seconds even for this
POWERS = (10, 14, 17, 20, 24, 26)
LEAST_SECONDS_IN_A_TURN = 0.02


def timer(run: Run, output: Output) -> Callable[[], float]:
    output.reset()
    run()
    output.check()
    calls = 1 + int(LEAST_SECONDS_IN_A_TURN / timeit.timeit(run, number=1))
    return lambda: timeit.timeit(run, number=calls) / calls


def contest(title: str, peer: str, own: Run, theirs: Run, output: Output, rounds: int) -> Figures:
    timers = {"own": timer(own, output), "theirs": timer(theirs, output)}
    return {"title": title, "peer": peer, **interleaved(timers, rounds)}


def contests() -> Iterator[Figures]:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # read when Numba is imported
    from benchmarks import in_numba

    data = small_data()
    a, b, out = data.random(SIDE, SIDE), data.random(SIDE, SIDE), data.empty(SIDE, SIDE)
    own = functools.partial(in_rutile.matmul.over(out.shape), a, b, out)
    simulated = functools.partial(in_numba.matmul[over(out.shape, (in_rutile.TILE,) * 2)], a, b, out)
    yield contest(f"Tiled matmul, {SIDE}", "Numba's simulator", own, simulated, Output(out, data.cast(a) @ b), rounds=3)
    for power in POWERS:
        a, b, out = data.random(2**power), data.random(2**power), data.empty(2**power)
        own, theirs = (functools.partial(add, a, b, out) for add in (in_rutile.add.over(len(out)), np.add))
        yield contest(f"Add, 2^{power}", "NumPy", own, theirs, Output(out, data.cast(a) + b), rounds=20)


def measure(_: argparse.Namespace) -> Figures:
    with rt.device("cpu"):
        return {"processor": reports.processor(), "cores": len(os.sched_getaffinity(0)), "contests": list(contests())}


def shown(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 10 else f"{number:.2f}"


def table(figures: Figures) -> str:
    def row(found: Figures) -> list[str]:
        microseconds = (shown(1e6 * statistics.median(found[side])) for side in ("own", "theirs"))
        return [found["title"], found["peer"], *microseconds, shown(ratio(found["theirs"], found["own"]))]

    head = ["Kernel, f32", "Peer", "Rutile, µs", "Peer, µs", "Rutile's speed / peer's"]
    note = f"Measured on {figures['cores']} cores of {figures['processor']}."
    return reports.markdown(head, map(row, figures["contests"]), labels=2) + "\n\n" + note


if __name__ == "__main__":
    reports.Command("host", __doc__).run(measure, table)
