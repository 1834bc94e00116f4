"""Remembers who has touched each element of an array, so that a race is found whichever access comes first."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from rutile.devices.sanitizer.ordering import Releases, has_acquired
from rutile.devices.sanitizer.threads import Block, Scope, Thread
from rutile.diagnostics.span import Span

Access = tuple[Thread, int, int, Span]
"""The thread, its block's time, how deep it was in `unsafe`, and the line. A plain tuple is the quickest to make."""


@dataclass(frozen=True, eq=False)
class Kind:
    writes: bool
    scope: Scope | None = None  # of an atomic

    @property
    def is_atomic(self) -> bool:
        return self.scope is not None

    @property
    def verb(self) -> str:
        return "atomically " * self.is_atomic + ("writes" if self.writes else "reads")


READ, WRITE = Kind(False), Kind(True)
ATOMIC_KINDS = {(writes, scope): Kind(writes, scope) for writes in (False, True) for scope in Scope}


class Touch(NamedTuple):
    kind: Kind
    access: Access


class Race(Exception):
    """Its arguments are the earlier `Touch` and the current one."""


def access_now(thread: Thread, span: Span) -> Access:
    return thread, thread.block.time, thread.unsafe_depth, span


def barriers_order(earlier: Access, thread: Thread) -> bool:
    other, time, _, _ = earlier
    block = other.block
    if block is not thread.block:
        return block.cluster is thread.block.cluster and time < block.cluster_synced_at
    if time < block.synced_at or other is thread:
        return True
    warp, own = other.warp, thread.warp
    return (warp is own and time < own.synced_at) or (
        warp.warpgroup is own.warpgroup and time < own.warpgroup.synced_at
    )


def is_ordered(earlier: Access, thread: Thread) -> bool:
    """Atomics order two accesses only if both are inside `unsafe`, as no other device would run them otherwise."""
    other, time, was_unsafe, _ = earlier
    return barriers_order(earlier, thread) or (
        bool(was_unsafe and thread.unsafe_depth) and has_acquired(thread, other, time)
    )


class _Crowd:
    """Accesses of one kind to one element. One is dropped only if whatever races with it races with another too."""

    __slots__ = ("accesses", "block", "is_full", "latest")

    def __init__(self, first: Access) -> None:
        self.accesses = {first[0]: first}
        self.block: Block | None = first[0].block  # None once there are several
        self.latest = first[1]
        self.is_full = False

    @property
    def first(self) -> Access:
        return next(iter(self.accesses.values()))

    def add(self, access: Access) -> None:
        thread, time, is_unsafe, _ = access
        block = thread.block
        if block is self.block:
            if self.latest < block.synced_at:
                self.accesses.clear()
            self.latest = time
        elif self.is_full:
            return
        else:
            self.block = None
            first = self.first
            if first[0].block.cluster is not block.cluster and not (is_unsafe or first[2]):
                # Nothing can come after both of these.
                self.accesses, self.is_full = {first[0]: first}, True
        self.accesses[thread] = access

    def racing(self, thread: Thread, scope: Scope | None = None) -> Access | None:
        """Within the scope, if there is one, nothing races."""
        block = thread.block
        if self.block is block and (scope is not None or self.latest < block.synced_at):
            return None
        for access in self.accesses.values():
            if not (
                is_ordered(access, thread) or (scope is not None and access[0].group(scope) is thread.group(scope))
            ):
                return access
        return None


class History:
    """Elements go by their position in row-major order. A write leaves only itself, as it came after all the rest."""

    __slots__ = ("_atomics", "_forgotten", "_reads", "_stores", "_writes", "releases")

    def __init__(self) -> None:
        self._writes: dict[int, Access] = {}
        self._reads: dict[int, Access | _Crowd] = {}
        self._atomics: dict[int, dict[Kind, _Crowd]] = {}
        self._stores: dict[int, dict[Thread, Access]] = {}  # each thread's first atomic store
        self.releases: dict[int, Releases] = {}
        self._forgotten: Touch | None = None

    def read(self, at: int, thread: Thread, span: Span) -> bool:
        """Gives whether the launch has set the element."""
        access = thread, thread.block.time, thread.unsafe_depth, span
        write = self._writes.get(at)
        if write and write[0] is not thread and not is_ordered(write, thread):
            raise Race(Touch(WRITE, write), Touch(READ, access))
        if self._atomics:
            self._check_atomics(at, READ, access)
        reads = self._reads.get(at)
        if isinstance(reads, _Crowd):
            if not reads.is_full:
                reads.add(access)
        elif reads is None or reads[0] is thread:
            self._reads[at] = access
        else:
            self._reads[at] = crowd = _Crowd(reads)
            crowd.add(access)
        return write is not None or at in self._stores

    def write(self, at: int, thread: Thread, span: Span) -> None:
        access = thread, thread.block.time, thread.unsafe_depth, span
        write = self._writes.get(at)
        if write and write[0] is not thread and not is_ordered(write, thread):
            raise Race(Touch(WRITE, write), Touch(WRITE, access))
        if at in self._reads:
            self._check_reads(at, WRITE, access)
            del self._reads[at]
        if at in self._atomics:
            self._check_atomics(at, WRITE, access)
            del self._atomics[at]
            self.releases.pop(at, None)
        self._writes[at] = access

    def atomic(self, at: int, thread: Thread, span: Span, kind: Kind, *, is_store: bool) -> None:
        access = thread, thread.block.time, thread.unsafe_depth, span
        write = self._writes.get(at)
        if write and not is_ordered(write, thread):
            raise Race(Touch(WRITE, write), Touch(kind, access))
        if kind.writes and at in self._reads:
            self._check_reads(at, kind, access)
        self._check_atomics(at, kind, access)
        crowds = self._atomics.setdefault(at, {})
        if kind in crowds:
            crowds[kind].add(access)
        else:
            crowds[kind] = _Crowd(access)
        if is_store:
            self._stores.setdefault(at, {}).setdefault(thread, access)

    def forget(self) -> None:
        """For when everything so far comes before everything to come."""
        self._forgotten = self.sample()
        for accesses in self._writes, self._reads, self._atomics, self._stores, self.releases:
            accesses.clear()

    def last_write(self, at: int) -> Access | None:
        return self._writes.get(at)

    def sample(self) -> Touch | None:
        """One of the launch's accesses to any element: a write, if there has been one."""
        touches = [self._forgotten] if self._forgotten else []
        touches += [Touch(WRITE, write) for write in itertools.islice(self._writes.values(), 1)]
        if not any(touch.kind.writes for touch in touches):
            kinds = {kind: crowd for crowds in self._atomics.values() for kind, crowd in crowds.items()}
            touches += [Touch(kind, crowd.first) for kind, crowd in kinds.items()]
            reads = itertools.islice(self._reads.values(), 1)
            touches += [Touch(READ, read.first if isinstance(read, _Crowd) else read) for read in reads]
        return max(touches, key=lambda touch: touch.kind.writes, default=None)

    def is_set_for(self, at: int, thread: Thread) -> bool:
        """Whether an atomic finds the element set in any order of the threads."""
        stores = self._stores.get(at, {}).values()
        return at in self._writes or any(barriers_order(s, thread) or has_acquired(thread, *s[:2]) for s in stores)

    def _check_reads(self, at: int, kind: Kind, access: Access) -> None:
        reads, thread = self._reads[at], access[0]
        rival = reads.racing(thread) if isinstance(reads, _Crowd) else None if is_ordered(reads, thread) else reads
        if rival:
            raise Race(Touch(READ, rival), Touch(kind, access))

    def _check_atomics(self, at: int, kind: Kind, access: Access) -> None:
        for other, crowd in self._atomics.get(at, {}).items():
            scope = None if kind.scope is None or other.scope is None else min(kind.scope, other.scope)
            may_race = (kind.writes or other.writes) and scope is not Scope.DEVICE
            if may_race and (rival := crowd.racing(access[0], scope)):
                raise Race(Touch(other, rival), Touch(kind, access))
