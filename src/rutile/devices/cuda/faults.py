"""Collects the faults of one GPU's launches, which have usually returned by the time they fail."""

import copy
import ctypes
import functools
import itertools
import os
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from rutile.codegen import abi
from rutile.devices import inboxes
from rutile.devices.base import ALARMS
from rutile.devices.cuda.driver import bindings, checked, mapped_memory, zero_now
from rutile.devices.faults import decode_fault
from rutile.devices.inboxes import Inbox
from rutile.devices.queues import LOCK, Mark, Queue
from rutile.devices.script import Script

_SERIAL_BITS = 40  # a ticket is the kernel's number, then the launch's serial number
_FLAG_COUNT = 1024  # far more than the kernels that can run at once


class Replays:
    """Those of one graph, whose launches keep the tickets that they were recorded with."""

    def __init__(self) -> None:
        self.tickets: set[int] = set()
        self.launchers: dict[Inbox, Mark] = {}  # the threads whose replays may yet fail


class FaultInbox:
    """Create it, and call `raise_news`, with the GPU's context current. `stream` is for its own use."""

    def __init__(self, wait_for_all: Callable[[], None], stream: int) -> None:
        self._driver, self._wait_for_all, self.stream = bindings(), wait_for_all, stream
        self._record_address = mapped_memory(ctypes.sizeof(abi.Record))
        self._record = abi.Record.from_address(self._record_address)
        self._claim = int(checked(self._driver.cuMemAlloc, 8 * (1 + _FLAG_COUNT)))  # the flags follow it
        self._flags = [self._claim + 8 * (1 + slot) for slot in range(_FLAG_COUNT)]
        self._kernels: list[tuple[str, list[abi.Site]]] = []
        self._serials = itertools.count(1)
        self._launchers: dict[int, Inbox] = {}  # for each flag, that of its latest launch
        # A task must learn of its own launch's failure, however many have taken that flag since.
        self._awaited: weakref.WeakKeyDictionary[Inbox, set[int]] = weakref.WeakKeyDictionary()
        self._graphs: weakref.WeakSet[Replays] = weakref.WeakSet()
        self._recording: Replays | None = None
        self._clear()
        ALARMS.append(ctypes.c_uint64.from_address(self._record_address + abi.Record.ticket.offset))
        # A child has no such memory.
        os.register_at_fork(after_in_child=functools.partial(ALARMS.__setitem__, len(ALARMS) - 1, False))

    def register(self, name: str, sites: list[abi.Site]) -> int:
        with LOCK:
            self._kernels.append((name, sites))
            return len(self._kernels) - 1

    def channel(self, kernel_number: int) -> tuple[int, int, int, int]:
        """The fields of a new launch's `abi.FaultChannel`."""
        ticket = kernel_number << _SERIAL_BITS | next(self._serials)
        self._launchers[slot := ticket % _FLAG_COUNT] = own = inboxes.THREAD.inbox
        if self._recording:
            self._recording.tickets.add(ticket)
        elif own.is_awaited:
            self._awaited.setdefault(own, set()).add(ticket)
        return self._claim, self._record_address, self._flags[slot], ticket

    @contextmanager
    def recording(self) -> Iterator[Replays]:
        """Call it with the lock held, as `expect`."""
        self._recording = Replays()
        try:
            yield self._recording
            self._graphs.add(self._recording)
        finally:
            self._recording = None

    def expect(self, replays: Replays, queue: Queue) -> None:
        """For a replay that is about to be queued."""
        own, launchers = inboxes.THREAD.inbox, replays.launchers
        done = [inbox for inbox, mark in launchers.items() if inbox is not own and mark.is_reached()]
        for inbox in () if self._record.ticket else done:
            del launchers[inbox]
        if own.is_awaited:
            self._awaited.setdefault(own, set()).update(replays.tickets)
        else:
            launchers[own] = queue.open

    def write_channel(self, script: Script, kernel_number: int) -> list[str]:
        """The same as lines of a script, which set `flag` and `ticket`."""
        serials, launchers, thread, flags = map(
            script.constant, (self._serials, self._launchers, inboxes.THREAD, self._flags)
        )
        return [
            f"ticket = {script.constant(kernel_number << _SERIAL_BITS)} + (serial := next({serials}))",
            f"{launchers}[slot := serial % {_FLAG_COUNT}] = {thread}.inbox",
            f"flag = {flags}[slot]",
        ]

    def has_news(self) -> bool:
        return bool(self._record.ticket or inboxes.has_mail())

    def raise_news(self) -> None:
        with LOCK:  # which launches take, so that no kernel runs while the flags are cleared
            if self._record.ticket:
                self._wait_for_all()
                name, sites = self._kernels[self._record.ticket >> _SERIAL_BITS]
                fault = decode_fault(name, sites, self._record)
                flags = (ctypes.c_uint64 * _FLAG_COUNT)()
                checked(self._driver.cuMemcpy, ctypes.addressof(flags), self._claim + 8, ctypes.sizeof(flags))
                self._deliver(fault, list(dict.fromkeys([self._record.ticket, *filter(None, flags)])))
                self._clear()
            inboxes.raise_own()

    def _deliver(self, fault: Exception, tickets: list[int]) -> None:
        """The fault is that of the first ticket."""
        for ticket in tickets:
            failure = copy.deepcopy(fault)
            if ticket != tickets[0]:
                name = self._kernels[ticket >> _SERIAL_BITS][0]
                failure.add_note(f"a launch of `{name}` failed too, and only the first fault is recorded")
            inboxes.deliver(failure, launchers := self._launchers_of(ticket))
            for inbox, own in self._awaited.items() if len(tickets) > 1 else ():
                # One failure's flag may hide another's.
                if inbox.is_awaited and inbox not in launchers and _share_a_flag(ticket, own):
                    inboxes.put(inbox, failure)

    def _launchers_of(self, ticket: int) -> list[Inbox]:
        tasks = [inbox for inbox, tickets in self._awaited.items() if ticket in tickets]
        for replays in self._graphs:
            if ticket in replays.tickets:
                return [*tasks, *replays.launchers]
        latest = self._launchers[ticket % _FLAG_COUNT]
        return tasks or [latest] * (not latest.of_thread)

    def _clear(self) -> None:
        self._awaited.clear()
        for replays in self._graphs:
            replays.launchers.clear()
        self._record.ticket = 0
        zero_now(self._claim, 8 * (1 + _FLAG_COUNT), self.stream)


def _share_a_flag(ticket: int, others: Collection[int]) -> bool:
    return any((ticket - other) % _FLAG_COUNT == 0 for other in others)
