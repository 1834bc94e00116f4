"""Collects the faults of one GPU's launches, which have usually returned by the time they fail."""

import copy
import ctypes
import itertools
import threading

from rutile.codegen import abi
from rutile.devices.base import ALARMS
from rutile.devices.cuda.driver import bindings, checked, mapped_memory
from rutile.devices.faults import decode_fault
from rutile.devices.script import Script
from rutile.diagnostics.errors import KernelFault

_SERIAL_BITS = 40  # a ticket is the kernel's number, then the launch's serial number
_FLAG_COUNT = 1024  # far more than the kernels that can run at once


class _HostThread(threading.local):
    def __init__(self) -> None:
        self.unraised: list[KernelFault] = []


class FaultInbox:
    """Create it, and call `raise_news`, with the GPU's context current."""

    def __init__(self) -> None:
        driver = self._driver = bindings()
        record, self._record_address = mapped_memory(ctypes.sizeof(abi.Record))
        self._record = abi.Record.from_address(record)
        self._claim = int(checked(driver.cuMemAlloc, 8 * (1 + _FLAG_COUNT)))  # the flags follow it
        self._flags = [self._claim + 8 * (1 + slot) for slot in range(_FLAG_COUNT)]
        self._kernels: list[tuple[str, list[abi.Site]]] = []
        self._serials = itertools.count(1)
        self._thread = _HostThread()
        self._launchers: dict[int, list[KernelFault]] = {}  # for each flag, the `unraised` of its latest launch
        self._waiting: list[list[KernelFault]] = []  # each `unraised` that is not empty
        self.lock = threading.RLock()  # held while launching, so that no kernel runs while the flags are cleared
        self._clear()
        ALARMS.extend([ctypes.c_uint64.from_address(record + abi.Record.ticket.offset), self._waiting])

    def register(self, name: str, sites: list[abi.Site]) -> int:
        with self.lock:
            self._kernels.append((name, sites))
            return len(self._kernels) - 1

    def channel(self, kernel_number: int) -> tuple[int, int, int, int]:
        """The fields of a new launch's `abi.FaultChannel`."""
        ticket = kernel_number << _SERIAL_BITS | next(self._serials)
        self._launchers[slot := ticket % _FLAG_COUNT] = self._thread.unraised
        return self._claim, self._record_address, self._flags[slot], ticket

    def write_channel(self, script: Script, kernel_number: int) -> list[str]:
        """The same as lines of a script, which set `flag` and `ticket`."""
        serials, launchers, thread, flags = map(
            script.constant, (self._serials, self._launchers, self._thread, self._flags)
        )
        return [
            f"ticket = {script.constant(kernel_number << _SERIAL_BITS)} + (serial := next({serials}))",
            f"{launchers}[slot := serial % {_FLAG_COUNT}] = {thread}.unraised",
            f"flag = {flags}[slot]",
        ]

    def has_news(self) -> bool:
        return bool(self._record.ticket or self._thread.unraised)

    def raise_news(self) -> None:
        """Raises a fault in the first host thread to look, and in each whose launch failed, lest it use the results."""
        unraised = self._thread.unraised
        with self.lock:
            if self._record.ticket:
                checked(self._driver.cuCtxSynchronize)
                name, sites = self._kernels[self._record.ticket >> _SERIAL_BITS]
                fault = decode_fault(name, sites, self._record)
                flags = (ctypes.c_uint64 * _FLAG_COUNT)()
                checked(self._driver.cuMemcpy, ctypes.addressof(flags), self._claim + 8, ctypes.sizeof(flags))
                for inbox in [unraised, *(self._launchers[slot] for slot, flag in enumerate(flags) if flag)]:
                    inbox[:] = inbox or [copy.copy(fault)]
                    self._waiting.append(inbox)
                self._clear()
            own = unraised.pop() if unraised else None
            self._waiting[:] = {id(inbox): inbox for inbox in self._waiting if inbox}.values()
        if own:
            raise own

    def _clear(self) -> None:
        self._record.ticket = 0
        checked(self._driver.cuMemsetD8, self._claim, 0, 8 * (1 + _FLAG_COUNT))
        checked(self._driver.cuCtxSynchronize)
