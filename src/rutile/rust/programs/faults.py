"""Who is told of a kernel's fault.

Only a wait gives one, on every device. The first wait does, as it may be about to use the results. If that was another
thread's or on another stream, then so does the next wait of the thread that launched the kernel, and on its stream.
"""

from __future__ import annotations

import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass

from rutile.devices import inboxes
from rutile.devices.base import ALARMS, Device
from rutile.devices.inboxes import Inbox
from rutile.devices.queues import LOCK
from rutile.diagnostics.errors import KernelFault


class Launcher(Inbox):
    """One thread, as it launches on one stream. A GPU delivers its faults here."""

    __slots__ = ("device", "stream", "thread")

    def __init__(self, device: Device, stream: object) -> None:
        super().__init__()
        self.device, self.stream, self.thread = device, stream, threading.get_ident()


@dataclass
class _Untold:
    fault: Exception
    anyone: bool = True
    thread: bool = True
    stream: bool = True


class Faults:
    def __init__(self) -> None:
        self._launchers = weakref.WeakSet[Launcher]()
        self._untold: dict[Launcher, _Untold] = {}
        self._looker = Inbox()  # gets copies of what the launchers do

    def new_launcher(self, device: Device, stream: object) -> Launcher:
        with LOCK:
            self._launchers.add(launcher := Launcher(device, stream))
        return launcher

    def note(self, launcher: Launcher, fault: Exception) -> None:
        """Of those that nobody has been told of, a launcher keeps only its first."""
        with LOCK:
            if not ((earlier := self._untold.get(launcher)) and earlier.anyone):
                self._untold[launcher] = _Untold(fault.with_traceback(None))

    def wait_for(self, device: Device) -> None:
        """For all its work, and raises no kernel's fault."""
        inboxes.THREAD.inbox = self._looker
        with suppress(KernelFault):
            device.synchronize()
        self.gather(device)

    def gather(self, device: Device) -> None:
        """What follows any wait. It also shows what kernels have printed."""
        inboxes.THREAD.inbox = self._looker
        with suppress(KernelFault):
            device.finish_wait()
        with LOCK:
            for launcher in list(self._launchers) if any(ALARMS) else ():
                try:
                    with inboxes.receiving(launcher):
                        inboxes.raise_own()
                except Exception as fault:
                    self.note(launcher, fault)

    def tell(self, device: Device, stream: object = None, *, is_for_launcher: bool = False) -> None:
        """After a wait for a stream, or else for the device. A thread may wait in place of the one that launched."""
        self.gather(device)
        if not self._untold:
            return
        with LOCK:
            for launcher, untold in self._untold.items():
                is_its_stream = stream in (None, launcher.stream)
                is_its_thread = launcher.thread == threading.get_ident()
                is_owed = untold.anyone or (untold.stream and is_its_stream) or (untold.thread and is_its_thread)
                if launcher.device is device and is_owed:
                    untold.anyone = False
                    untold.stream &= not is_its_stream
                    untold.thread &= not (is_its_thread or (is_for_launcher and is_its_stream))
                    if not (untold.stream or untold.thread):
                        del self._untold[launcher]
                    raise untold.fault

    def forget_thread(self) -> None:
        """The caller is ending, and a new thread may get its number."""
        with LOCK:
            for launcher, untold in self._untold.items():
                untold.thread &= launcher.thread != threading.get_ident()

    def unseen(self) -> list[Exception]:
        with LOCK:
            return [untold.fault for untold in self._untold.values() if untold.anyone]
