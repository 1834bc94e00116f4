"""The wording of races, divergence and reads of unset memory."""

from __future__ import annotations

import itertools
import sys
from types import FrameType

from rutile.devices.sanitizer import places
from rutile.devices.sanitizer.faults import fault
from rutile.devices.sanitizer.history import Race, Touch
from rutile.devices.sanitizer.ordering import has_acquired
from rutile.devices.sanitizer.threads import Block, Group, Thread
from rutile.diagnostics.errors import DivergenceError, KernelFault, OwnershipError, RaceError
from rutile.diagnostics.span import Label, Span
from rutile.ir.ops import NO_CLUSTER


def race(found: Race, element: str) -> RaceError:
    earlier, current = found.args
    other, thread = earlier.access[0], current.access[0]
    return RaceError(
        f"race on `{element}`: {thread} {current.kind.verb} it and {other} {earlier.kind.verb} it, with nothing to "
        "order them",
        span=places.here(),
        labels=[Label(earlier.access[3], f"{other} {earlier.kind.verb} it here")],
        help=_remedy(earlier, current),
    )


def _remedy(earlier: Touch, current: Touch) -> str:
    (other, time, was_unsafe, _), thread = earlier.access, current.access[0]
    has_clusters = thread.block.run.cluster != NO_CLUSTER
    if earlier.kind.is_atomic and current.kind.is_atomic:
        if other.block.cluster is thread.block.cluster:
            return 'atomics of different blocks of a cluster need `scope="cluster"`'
        return f'atomics of different {"clusters" if has_clusters else "blocks"} need `scope="device"`'
    if has_acquired(thread, other, time):
        return "atomics order these two, which counts only if both are inside `with rt.unsafe(...)`"
    if was_unsafe and thread.unsafe_depth:
        return "order them with a barrier, or with a release and an acquire whose scopes take in both threads"
    if other.block.cluster is thread.block.cluster:
        group = "block" if other.block is thread.block else "cluster"
        return f"give each thread its own element, use atomics, or put `{group}.sync()` between the two"
    for axis in (1, 2):
        if other.block.index[axis] != thread.block.index[axis] and axis not in thread.block.run.grid_axes:
            return f"neither has read `block.idx.{'xyz'[axis]}`: in `kernel[a, b]`, both numbers count blocks"
    barrier = "" if has_clusters else "put `grid.sync()` between the two, "
    return f"give each thread its own element, use atomics, {barrier}or launch twice"


def unset_read(thread: Thread, element: str, allocated_at: Span) -> KernelFault:
    sync = "a `block.sync()`" + " or `cluster.sync()`" * (thread.block.run.cluster != NO_CLUSTER)
    return fault(
        thread,
        RuntimeError,
        f"`{element}` is read, but nothing has set it",
        places.here(),
        [Label(allocated_at, "shared memory is unset when it is allocated")],
        f"store to it before {sync}, or pass `fill=`; of the atomics, only `atomic.store` reads nothing",
    )


def _frame_of(thread: Thread) -> FrameType | None:
    """A running greenlet shows no frame."""
    return (thread.worker and thread.worker.gr_frame) or sys._getframe()


def span_of(thread: Thread) -> Span | None:
    """Where a thread that is under way is."""
    return places.span_of(places.stack(_frame_of(thread)))


def _labels(span: Span | None, text: str) -> list[Label]:
    calls = list(span.chain()) if span else []
    return [Label(call, "which it reached from here" if depth else text) for depth, call in enumerate(calls)]


def _rule(group: Group) -> str:
    return f"every thread of a {group.name} must reach the same call, in the same turn of every loop around it"


def waiting_apart(group: Group, thread: Thread, other: Thread) -> DivergenceError:
    span, other_span = span_of(thread), span_of(other)
    message = f"{thread} and {other} wait at different calls"
    if span == other_span:
        pairs = zip(places.turns(_frame_of(thread)), places.turns(_frame_of(other)), strict=False)
        for (line, turn), (_, other_turn) in pairs:
            if turn != other_turn:
                message = f"{thread} waits in turn {turn} of the loop at line {line}, and {other} in turn {other_turn}"
    return DivergenceError(message, span=span, labels=_labels(other_span, f"{other} waits here"), help=_rule(group))


def left_waiting(group: Group, thread: Thread, finished: Thread) -> DivergenceError:
    return DivergenceError(
        f"{thread} waits for its {group.name}, but {finished} has finished",
        span=span_of(thread),
        labels=_labels(finished.returned_at, f"{finished} returns here"),
        help=_rule(group),
    )


def in_flight(event: str, started_at: Span, span: Span | None) -> OwnershipError:
    return OwnershipError(
        f"{event} while a product is in flight, which may still be reading its tiles",
        span=span or started_at,
        labels=[Label(started_at, "the product starts here")] if span else [],
        help="call `.wait()` on what `start_mma` gave before this",
    )


def deadlock(block: Block) -> KernelFault:
    """For a block in which no thread can run. Those that wait at an mbarrier come first, as the rest wait for them."""
    waits: dict[tuple[Span | None, str], list[int]] = {}
    for thread in sorted((each for each in block.threads if each.worker), key=lambda each: each not in block.parked):
        waits.setdefault((span_of(thread), block.parked.get(thread) or _awaited(thread)), []).append(thread.rank)
    lines, labels = ["deadlock: no thread of the block can go on"], []
    for (span, awaited), ranks in waits.items():
        text = f"{_by_rank(ranks)} wait{'s' * (len(ranks) == 1)} for {awaited}"
        lines.append(f"  {text}" + (f", at line {span.line}" if span else ""))
        labels += _labels(span, f"{text} here") if len(lines) > 2 else []
    if finished := [thread.rank for thread in block.threads if not thread.worker]:
        lines.append(f"  {_by_rank(finished)} {'has' if len(finished) == 1 else 'have'} finished")
    if all(awaited.endswith("slot") for awaited in block.parked.values()):
        help = "consume each slot that is produced, and produce no further ahead than the pipeline has stages"
    else:
        help = "a phase of an mbarrier ends only when it has had all its arrivals"
    first = min(block.parked, key=lambda thread: thread.rank)
    return fault(first, RuntimeError, "\n".join(lines), span_of(first), labels, help)


def _awaited(thread: Thread) -> str:
    group = next(group for group in thread.groups() if thread in group.waiting)
    return "the rest of the warp" if group.offers else f"a barrier of the {group.name}"


def _by_rank(ranks: list[int]) -> str:
    """As in "threads 0 to 31, 64"."""
    runs = ([rank for _, rank in run] for _, run in itertools.groupby(enumerate(ranks), lambda at: at[1] - at[0]))
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"thread{'s' * (len(ranks) > 1)} {listed}"


def endless_spin(spinning: Thread, waiting: Thread | None) -> Exception:
    if waiting:
        return DivergenceError(
            f"deadlock: {waiting} waits for {spinning}, which spins on memory that no thread can change any more",
            span=span_of(waiting),
            labels=_labels(span_of(spinning), f"{spinning} spins here"),
        )
    return fault(spinning, RuntimeError, "this loop never ends: no thread can change what it tests", span_of(spinning))
