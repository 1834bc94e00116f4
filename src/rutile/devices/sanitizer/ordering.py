"""What acquires, releases and fences order, after PTX's memory model.

A clock maps threads and groups to times of their block: whatever one did before its time has happened. Clocks
are shared, so they are never changed.
"""

import functools
from collections.abc import Sequence

from rutile.devices.sanitizer.threads import Cluster, Group, Scope, Thread

Clock = dict[Thread | Group, int]

_NOTHING: Clock = {}
_UP_TO = {reach: [scope for scope in Scope if scope <= reach] for reach in Scope}


def join(a: Clock, b: Clock) -> Clock:
    small, large = (a, b) if len(a) < len(b) else (b, a)
    if small is large:
        return large
    news = {actor: time for actor, time in small.items() if time > large.get(actor, 0)}
    return large | news if news else large


class Knowledge:
    """A thread's part. It has a clock of each kind for each scope, which holds among the threads in that scope."""

    __slots__ = ("acquired", "fenced", "seen")

    def __init__(self) -> None:
        self.acquired = _NOTHING
        self.fenced = [_NOTHING] * len(Scope)  # what its last fences released, for relaxed writes to carry
        self.seen = [_NOTHING] * len(Scope)  # what its relaxed reads saw, for a fence to acquire


def _knowledge(thread: Thread) -> Knowledge:
    thread.knowledge = thread.knowledge or Knowledge()
    return thread.knowledge


def _release(thread: Thread) -> Clock:
    block, warp = thread.block, thread.warp
    block.time += 1
    clock: Clock = {neighbour: neighbour.cluster_synced_at for neighbour in block.cluster.blocks}
    clock |= {
        thread: block.time,
        warp: warp.synced_at,
        warp.warpgroup: warp.warpgroup.synced_at,
        block: block.synced_at,
    }
    return join(_knowledge(thread).acquired, clock)


class Releases:
    """An element's part: what the releases since its last store give to a thread that reads it."""

    __slots__ = ("_clocks",)

    def __init__(self) -> None:
        self._clocks: dict[Group | None, Clock] = {}  # for the readers in each group

    def snapshot(self) -> "Releases":
        copy = Releases()
        copy._clocks = dict(self._clocks)
        return copy

    def read(self, thread: Thread, reach: Scope, *, acquires: bool) -> None:
        own = _knowledge(thread)
        for scope in _UP_TO[reach]:
            clock = self._clocks.get(thread.group(scope), _NOTHING)
            if acquires:
                own.acquired = join(own.acquired, clock)
            else:
                own.seen[scope] = join(own.seen[scope], clock)

    def write(self, thread: Thread, reach: Scope, *, releases: bool) -> None:
        clocks = [_release(thread)] * len(Scope) if releases else _knowledge(thread).fenced
        for scope in _UP_TO[reach]:
            if clock := clocks[scope]:
                group = thread.group(scope)
                self._clocks[group] = join(self._clocks.get(group, _NOTHING), clock)


def fence(thread: Thread, reach: Scope, *, acquires: bool, releases: bool) -> None:
    own = _knowledge(thread)
    if acquires:
        own.acquired = functools.reduce(join, own.seen[: reach + 1], own.acquired)
    if releases:
        own.fenced[: reach + 1] = [_release(thread)] * (reach + 1)


def meet(group: Group, threads: Sequence[Thread]) -> None:
    """A barrier: it orders the threads' own accesses, and gives all of them what any has acquired."""
    block = threads[0].block
    block.time += 1
    group.synced_at = block.time
    _pool_knowledge(threads)


def meet_cluster(cluster: Cluster) -> None:
    for block in cluster.blocks:
        block.time += 1
        block.synced_at = block.cluster_synced_at = block.time
    _pool_knowledge(cluster.waiting)


def _pool_knowledge(threads: Sequence[Thread]) -> None:
    acquired = _NOTHING
    for thread in threads:
        if thread.knowledge:
            acquired = join(acquired, thread.knowledge.acquired)
    if acquired:
        for thread in threads:
            _knowledge(thread).acquired = acquired


def has_acquired(thread: Thread, other: Thread, time: int) -> bool:
    """Whether atomics order what `other` did at that time before what `thread` does now."""
    clock = thread.knowledge.acquired if thread.knowledge else _NOTHING
    warp = other.warp
    return time < max(clock.get(other, 0), clock.get(warp, 0), clock.get(warp.warpgroup, 0), clock.get(other.block, 0))
