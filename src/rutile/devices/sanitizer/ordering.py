"""What acquires, releases and fences order, after PTX's memory model.

A clock maps threads, warps and blocks to times of their block: whatever one did before its time has happened. Clocks
are shared, so they are never changed.
"""

from collections.abc import Sequence

from rutile.devices.sanitizer.threads import Block, Group, Thread

Clock = dict[Thread | Group, int]

_NOTHING: Clock = {}


def join(a: Clock, b: Clock) -> Clock:
    small, large = (a, b) if len(a) < len(b) else (b, a)
    if small is large:
        return large
    news = {actor: time for actor, time in small.items() if time > large.get(actor, 0)}
    return large | news if news else large


class Knowledge:
    """A thread's part. A `near` clock holds within the block, and a `far` one across blocks."""

    __slots__ = ("acquired", "fenced_far", "fenced_near", "seen_far", "seen_near")

    def __init__(self) -> None:
        self.acquired = _NOTHING
        self.fenced_near = self.fenced_far = _NOTHING  # what its last fences released, for relaxed writes to carry
        self.seen_near = self.seen_far = _NOTHING  # what its relaxed reads saw, for a fence to acquire


def _knowledge(thread: Thread) -> Knowledge:
    thread.knowledge = thread.knowledge or Knowledge()
    return thread.knowledge


def _release(thread: Thread) -> Clock:
    block, warp = thread.block, thread.warp
    block.time += 1
    return _knowledge(thread).acquired | {thread: block.time, warp: warp.synced_at, block: block.synced_at}


class Releases:
    """An element's part: what the releases since its last store give to a thread that reads it."""

    __slots__ = ("_far", "_near")

    def __init__(self) -> None:
        self._far = _NOTHING
        self._near: dict[Block, Clock] = {}

    def read(self, thread: Thread, *, acquires: bool, is_far: bool) -> None:
        own = _knowledge(thread)
        near, far = self._near.get(thread.block, _NOTHING), self._far if is_far else _NOTHING
        if acquires:
            own.acquired = join(own.acquired, join(near, far))
        else:
            own.seen_near, own.seen_far = join(own.seen_near, near), join(own.seen_far, far)

    def write(self, thread: Thread, *, releases: bool, is_far: bool) -> None:
        own = _knowledge(thread)
        near, far = [_release(thread)] * 2 if releases else (own.fenced_near, own.fenced_far)
        if near:
            self._near[thread.block] = join(self._near.get(thread.block, _NOTHING), near)
        if is_far:
            self._far = join(self._far, far)


def fence(thread: Thread, *, acquires: bool, releases: bool, is_far: bool) -> None:
    own = _knowledge(thread)
    if acquires:
        own.acquired = join(own.acquired, join(own.seen_near, own.seen_far) if is_far else own.seen_near)
    if releases:
        own.fenced_near = _release(thread)
        if is_far:
            own.fenced_far = own.fenced_near


def meet(group: Group, threads: Sequence[Thread]) -> None:
    """A barrier: it orders the threads' own accesses, and gives all of them what any has acquired."""
    block = threads[0].block
    block.time += 1
    group.synced_at = block.time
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
    return time < max(clock.get(other, 0), clock.get(other.warp, 0), clock.get(other.block, 0))
