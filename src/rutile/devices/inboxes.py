"""Who raises the failure of work that had returned by the time it failed.

Each host thread whose own work failed does, lest it go on to use the results, and so does the first thread to look.
But the failure of an operation that a task awaits is for that task alone.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from rutile.devices.base import ALARMS


class Inbox:
    """A thread's, or a task's. Once the task no longer awaits, what comes to that is for the task's thread."""

    __slots__ = ("__weakref__", "is_awaited", "of_thread")

    def __init__(self, of_thread: Inbox | None = None) -> None:
        self.of_thread, self.is_awaited = of_thread, of_thread is not None


class _HostThread(threading.local):
    def __init__(self) -> None:
        self.inbox = Inbox()


THREAD = _HostThread()

_failures: dict[Inbox, Exception] = {}  # the first for each
ALARMS.append(_failures)


def for_task() -> Inbox:
    return Inbox(_threads_inbox())


@contextmanager
def receiving(inbox: Inbox) -> Iterator[None]:
    """For a thread that does a task's work."""
    own, THREAD.inbox = THREAD.inbox, inbox
    try:
        yield
    finally:
        THREAD.inbox = own


def put(inbox: Inbox, failure: Exception) -> None:
    _failures.setdefault(inbox, copy.copy(failure))


def deliver(failure: Exception, launchers: Collection[Inbox]) -> None:
    """By the thread that has found it."""
    is_for_tasks = launchers and all(inbox.is_awaited for inbox in launchers)
    for inbox in launchers if is_for_tasks else (_threads_inbox(), *launchers):
        put(inbox, failure)


def has_mail() -> bool:
    return bool(_failures and _own())


def raise_own() -> None:
    """Call it with the lock held."""
    if failures := [_failures.pop(inbox) for inbox in _own()]:
        raise failures.pop(0)


def _threads_inbox() -> Inbox:
    return THREAD.inbox.of_thread or THREAD.inbox


def _own() -> list[Inbox]:
    """An await is one of its thread's waits, so it takes the thread's failures too."""
    own, thread = THREAD.inbox, _threads_inbox()
    if own.of_thread and not own.is_awaited:  # nobody would see what it raised
        return []
    others = [each for each in list(_failures) if thread in (each, each.of_thread) and not each.is_awaited]
    return [own] * (own.is_awaited and own in _failures) + others
