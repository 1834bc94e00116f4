"""Contenders take short turns, because a machine's speed drifts by more than they differ."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence


def turns(names: Iterable[str], rounds: int) -> Iterator[str]:
    """Each name once a round, and each round starts with the next."""
    order = list(names)
    for _ in range(rounds):
        yield from order
        order.append(order.pop(0))


def interleaved(timers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    seconds = {name: [] for name in timers}
    for name in turns(timers, rounds):
        seconds[name].append(timers[name]())
    return seconds


def ratio(above: Sequence[float], below: Sequence[float]) -> float:
    """The median of each round's ratio."""
    return statistics.median(a / b for a, b in zip(above, below, strict=True))
