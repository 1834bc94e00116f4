"""Times the replay of a graph of small kernels, until the GPU has finished it."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import rutile as rt
from benchmarks import reports
from benchmarks.reports import Figures
from benchmarks.rounds import interleaved, ratio
from rutile import Array, MutArray, f32, thread

KERNELS = 100
ELEMENTS = 1024
ROUNDS = 24
REPLAYS_IN_A_TURN = 8  # of plain launches, no more fit the driver's queue
YARDSTICK = "PyTorch's graph of its own adds"


@rt.kernel
def add(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    if (i := thread.index_1d()) < len(out):
        out[i] = a[i] + b[i]


class Contender(NamedTuple):
    run: Callable[[], object]
    outputs: Sequence[Any]
    gain: int  # what a run adds to each


def in_sequence(steps: Sequence[rt.Operation[None]]) -> rt.Operation[None]:
    return functools.reduce(rt.Operation.then, steps)


def contenders() -> Iterator[tuple[str, Contender]]:
    import torch

    launch, tensor = add.over(ELEMENTS), functools.partial(torch.full, (ELEMENTS,), device="cuda")

    def buffer(value: float) -> rt.Buffer:
        return rt.full(ELEMENTS, value, f32)

    def graph(make: Callable[[float], Any], count: int, combine: Callable[..., Any] = in_sequence) -> Contender:
        pairs = [(make(0.0), make(1.0)) for _ in range(count)]
        steps = [launch.defer(out, one, out) for out, one in pairs * (KERNELS // count)]
        return Contender(combine(steps).graph().replay, [out for out, _ in pairs], KERNELS // count)

    def fed(contender: Contender) -> Contender:
        stream, first, spare = rt.Stream(), contender.outputs[0], buffer(0)

        def run() -> None:
            with stream:
                spare.copy_from(first)
                first.copy_from(spare)
                contender.run()

        return contender._replace(run=run)

    def repeated(call: Callable[..., object], make: Callable[[float], Any]) -> Contender:
        out, one = make(0.0), make(1.0)
        return Contender(lambda: [call(out, one, out) for _ in range(KERNELS)], [out], KERNELS)

    yield "A sequence on 2 buffers", graph(buffer, 1)
    yield "A sequence on 200 buffers", graph(buffer, KERNELS)
    yield "The same on a stream, with two copies before each replay", fed(graph(buffer, KERNELS))
    yield "A sequence on 200 tensors", graph(tensor, KERNELS)
    yield "A join on 200 buffers", graph(buffer, KERNELS, lambda steps: rt.join(*steps))
    yield "Plain launches", repeated(launch, tensor)
    out, one = buffer(0), buffer(1)
    yield (
        "The sequence by `sync()`",
        Contender(in_sequence([launch.defer(out, one, out)] * KERNELS).sync, [out], KERNELS),
    )
    adds, theirs = repeated(lambda a, b, out: torch.add(a, b, out=out), tensor), torch.cuda.CUDAGraph()
    adds.run()
    adds.outputs[0].zero_()
    with torch.cuda.graph(theirs):
        adds.run()
    yield YARDSTICK, adds._replace(run=theirs.replay)


def seconds_of_a_kernel(run: Callable[[], object], wait: Callable[[], object], replays: int) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(replays):
        run()
    wait()
    return (time.perf_counter() - start) / (replays * KERNELS)


def measure(options: argparse.Namespace) -> Figures:
    card = reports.card()

    import torch

    everyone = dict(contenders())
    figures: Figures = {"card": card, "processor": reports.processor()}
    for name, replays in ("alone", 1), ("in a row", REPLAYS_IN_A_TURN):
        timer = functools.partial(seconds_of_a_kernel, wait=torch.cuda.synchronize, replays=replays)
        figures[name] = interleaved(
            {title: functools.partial(timer, each.run) for title, each in everyone.items()}, ROUNDS
        )
    runs = ROUNDS * (1 + REPLAYS_IN_A_TURN)
    figures["failures"] = [
        f"{title} gave wrong sums"
        for title, (_, outputs, gain) in everyone.items()
        if not all((rt.to_device(out).numpy() == runs * gain).all() for out in outputs)
    ]
    return figures


def table(figures: Figures) -> str:
    alone, in_a_row = figures["alone"], figures["in a row"]
    rows = [
        [
            title,
            *(f"{1e6 * statistics.median(each[title]):.2f}" for each in (alone, in_a_row)),
            f"{ratio(seconds, in_a_row[YARDSTICK]):.2f}",
        ]
        for title, seconds in in_a_row.items()
    ]
    head = [f"{KERNELS} adds", "µs a kernel, one run", f"µs a kernel, {REPLAYS_IN_A_TURN} in a row", "Over PyTorch's"]
    return reports.markdown(head, rows) + f"\n\nMeasured on an {figures['card']}, hosted by {figures['processor']}."


def main() -> None:
    reports.Command("graphs", __doc__).run(measure, table)


if __name__ == "__main__":
    main()
