"""A GPU's primary context, which PyTorch and CuPy use too."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from rutile.devices.cuda.driver import FORKED, bindings, checked
from rutile.diagnostics.errors import DeviceError

_ALREADY_CURRENT = nullcontext()


class Context:
    def __init__(self, device: Any, *, is_first: bool) -> None:
        driver = self.driver = bindings()
        self.handle = checked(driver.cuDevicePrimaryCtxRetain, device)
        self._number, self._is_first = int(self.handle), is_first
        self._relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        self.is_lost = False  # to a fork
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_lost", True))

    def current(self) -> AbstractContextManager[None]:
        """Leaves the thread's own context as it was, since that is also its frameworks' current device.

        To them, no context means the first GPU's. So that one may stay, which spares later calls the switch.
        """
        if self.is_lost:
            raise DeviceError(FORKED)
        found = int(checked(self.driver.cuCtxGetCurrent))
        if not found and self._is_first:
            checked(self.driver.cuCtxSetCurrent, self.handle)
        elif found != self._number:
            return self._pushed()
        return _ALREADY_CURRENT

    @contextmanager
    def _pushed(self) -> Iterator[None]:
        checked(self.driver.cuCtxPushCurrent, self.handle)
        try:
            yield
        finally:
            self.driver.cuCtxPopCurrent()

    def implied(self) -> AbstractContextManager[None]:
        """For calls that name an event, or a stream other than a default one, and so need no current context."""
        if self.is_lost:
            raise DeviceError(FORKED)
        return _ALREADY_CURRENT

    @contextmanager
    def beside_captures(self) -> Iterator[None]:
        """Current, and free to allocate, ask and wait, any of which would else ruin another stream's capture."""
        with self.current():
            mode = checked(self.driver.cuThreadExchangeStreamCaptureMode, self._relaxed)
            try:
                yield
            finally:
                self.driver.cuThreadExchangeStreamCaptureMode(mode)

    def call(self, function: Any, *arguments: object) -> Any:
        """As `checked` does within `beside_captures`, but in half the time. The caller sees to the context."""
        exchange = self.driver.cuThreadExchangeStreamCaptureMode
        mode = exchange(self._relaxed)[1]
        try:
            return checked(function, *arguments)
        finally:
            if mode is not None:
                exchange(mode)
