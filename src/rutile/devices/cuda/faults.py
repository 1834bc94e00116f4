"""Collects the faults of one GPU's launches, which have usually returned by the time they fail."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable

from rutile.codegen import abi
from rutile.devices.base import ALARMS
from rutile.devices.cuda.driver import bindings, checked, mapped_memory, zero_now
from rutile.devices.faults import decode_fault
from rutile.devices.inboxes import Inbox, Inboxes
from rutile.devices.queues import LOCK
from rutile.devices.script import Script

_SERIAL_BITS = 40  # a ticket is the kernel's number, then the launch's serial number
_FLAG_COUNT = 1024  # far more than the kernels that can run at once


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
        self._inboxes = Inboxes()
        self._launchers: dict[int, Inbox] = {}  # for each flag, that of its latest launch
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
        self._launchers[slot := ticket % _FLAG_COUNT] = self._inboxes.own()
        return self._claim, self._record_address, self._flags[slot], ticket

    def write_channel(self, script: Script, kernel_number: int) -> list[str]:
        """The same as lines of a script, which set `flag` and `ticket`."""
        serials, launchers, thread, flags = map(
            script.constant, (self._serials, self._launchers, self._inboxes.thread, self._flags)
        )
        return [
            f"ticket = {script.constant(kernel_number << _SERIAL_BITS)} + (serial := next({serials}))",
            f"{launchers}[slot := serial % {_FLAG_COUNT}] = {thread}.inbox",
            f"flag = {flags}[slot]",
        ]

    def has_news(self) -> bool:
        return bool(self._record.ticket or self._inboxes.own())

    def raise_news(self) -> None:
        with LOCK:  # which launches take, so that no kernel runs while the flags are cleared
            if self._record.ticket:
                self._wait_for_all()
                name, sites = self._kernels[self._record.ticket >> _SERIAL_BITS]
                fault = decode_fault(name, sites, self._record)
                flags = (ctypes.c_uint64 * _FLAG_COUNT)()
                checked(self._driver.cuMemcpy, ctypes.addressof(flags), self._claim + 8, ctypes.sizeof(flags))
                self._inboxes.deliver(fault, [self._launchers[slot] for slot, flag in enumerate(flags) if flag])
                self._clear()
            self._inboxes.raise_own()

    def _clear(self) -> None:
        self._record.ticket = 0
        zero_now(self._claim, 8 * (1 + _FLAG_COUNT), self.stream)
