"""Times what a launch and an allocation cost the host, and watches memory over a million launches."""

import argparse
import functools
import gc
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import rutile as rt
from benchmarks import reports
from benchmarks.reports import Figures
from benchmarks.rounds import interleaved, ratio

ROUNDS = 36
LAUNCHES_IN_A_TURN = 100  # the driver's queue holds about a thousand, and a launch into a full one waits for the GPU


def seconds_of_a_launch(launch: Callable[[], object], wait: Callable[[], object]) -> float:
    launch()
    wait()
    start = time.perf_counter()
    for _ in range(LAUNCHES_IN_A_TURN):
        launch()
    return (time.perf_counter() - start) / LAUNCHES_IN_A_TURN


def seconds_within(
    run: Callable[[], object], scope: Callable[[], AbstractContextManager], wait: Callable[[], object]
) -> float:
    with scope():
        run()  # after which it may still be writing a shortcut
        seconds = seconds_of_a_launch(run, wait)
    wait()
    return seconds


def memory_after(launches: list[Callable[[], object]], count: int) -> dict[str, int]:
    import torch

    for _ in range(count // len(launches)):
        for launch in launches:
            launch()
    rt.synchronize()
    gc.collect()
    free, total = torch.cuda.mem_get_info()
    resident = Path("/proc/self/status").read_text(encoding="utf-8").partition("VmRSS:")[2].split()[0]
    return {"host": 1024 * int(resident), "objects": sys.getallocatedblocks(), "device": total - free}


def measure(options: argparse.Namespace) -> Figures:
    card = reports.card()

    import torch

    from benchmarks.launchers import Launchers

    launchers = Launchers()
    own, peers = launchers.of_rutile(), launchers.of_peers()
    timers = {}
    for title, launch in (own | peers).items():
        launchers.check(title, launch)
        timers[title] = functools.partial(seconds_of_a_launch, launch, torch.cuda.synchronize)
    seconds, with_streams = interleaved(timers, ROUNDS), []
    for title, (ours, peer, theirs) in launchers.with_streams().items():
        if "launch" in title:
            with ours.scope():
                launchers.check(title, ours.run)
        pair = {"own": ours, "peer": theirs}
        timers = {who: functools.partial(seconds_within, *way, torch.cuda.synchronize) for who, way in pair.items()}
        with_streams.append({"title": title, "peer's name": peer, **interleaved(timers, ROUNDS)})
    before, after = (memory_after(list(own.values()), count) for count in (options.launches // 20, options.launches))
    return {
        "card": card,
        "processor": reports.processor(),
        "own": {title: seconds[title] for title in own},
        "peers": {title: seconds[title] for title in peers},
        "with streams": with_streams,
        "launches": options.launches,
        "growth": {name: after[name] - before[name] for name in after},
    }


def table(figures: Figures) -> str:
    own, peers, growth = figures["own"], figures["peers"], figures["growth"]
    yardsticks = ["Bare driver call", "CuPy RawKernel", "Triton"]
    rows = [
        [title, f"{1e6 * statistics.median(seconds):.1f}", *(f"{ratio(seconds, peers[y]):.2f}" for y in yardsticks)]
        for title, seconds in (own | peers).items()
    ]
    head = ["A launch", "µs", "Over the bare call", "Over CuPy's", "Over Triton's"]
    note = (
        f"Measured on an {figures['card']}, hosted by {figures['processor']}.\n"
        f"Over {figures['launches']:,} launches in Rutile's forms, host memory changed by {growth['host'] // 1024:+,} "
        f"KiB, Python's live blocks by {growth['objects']:+,}, and device memory by {growth['device']:+,} bytes."
    )
    return "\n\n".join([reports.markdown(head, rows), table_with_streams(figures["with streams"]), note])


def table_with_streams(contests: list[Figures]) -> str:
    rows = [
        [
            contest["title"],
            contest["peer's name"],
            *(f"{1e6 * statistics.median(contest[who]):.1f}" for who in ("own", "peer")),
            f"{ratio(contest['own'], contest['peer']):.2f}",
        ]
        for contest in contests
    ]
    return reports.markdown(["Streams and memory", "Peer", "Rutile, µs", "Peer, µs", "Rutile / peer"], rows, labels=2)


def main() -> None:
    command = reports.Command("launching", __doc__)
    command.add_argument("--launches", type=int, default=10**6, help="how many to watch memory over")
    command.run(measure, table)


if __name__ == "__main__":
    main()
