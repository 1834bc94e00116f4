"""Which host threads raise the failure of work that had returned by the time it failed.

The first thread to look does, and so does each whose own work failed, lest it go on to use the results.
"""

import copy
import threading
from collections.abc import Iterable

from rutile.devices.base import ALARMS

Inbox = list[Exception]


class _HostThread(threading.local):
    def __init__(self) -> None:
        self.inbox: Inbox = []


class Inboxes:
    """Call `deliver` and `raise_own` with the lock held."""

    def __init__(self) -> None:
        self.thread = _HostThread()
        self._waiting: list[Inbox] = []  # those that are not empty
        ALARMS.append(self._waiting)

    def own(self) -> Inbox:
        return self.thread.inbox

    def deliver(self, failure: Exception, launchers: Iterable[Inbox]) -> None:
        for inbox in (self.own(), *launchers):
            if not inbox:
                inbox.append(copy.copy(failure))
                self._waiting.append(inbox)

    def raise_own(self) -> None:
        if own := self.own():
            self._waiting[:] = [inbox for inbox in self._waiting if inbox is not own]
            raise own.pop()
