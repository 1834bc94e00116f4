"""The operations that others are made of. They look at their arguments only when they run."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy.typing as npt

from rutile.diagnostics.errors import BorrowError, LaunchError
from rutile.runtime import assignment, copies, interop
from rutile.runtime.buffer import Buffer
from rutile.runtime.operations.operation import Operation, Runner, Steps
from rutile.runtime.work import Work

_USERS_FRAME = 2  # past the constructor and `defer`


class Deferred(Operation[None]):
    __slots__ = ("_args", "_kwargs", "_make", "_place")

    def __init__(
        self,
        make: Callable[[Sequence[object], Mapping[str, object]], Work | None],
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> None:
        self._make, self._args, self._kwargs = make, args, kwargs
        frame = sys._getframe(_USERS_FRAME)
        self._place = f"{frame.f_code.co_filename}:{frame.f_lineno}"

    def _steps(self, runner: Runner) -> Steps[None]:
        try:
            yield from runner.work(lambda: self._make(self._args, self._kwargs))
        except (BorrowError, LaunchError) as error:
            error.add_note(f"in the launch that was deferred at {self._place}")
            raise

    def __repr__(self) -> str:
        return f"<Operation: the launch at {self._place}>"


class Upload(Operation[Buffer]):
    __slots__ = ("_array", "_buffer")

    def __init__(self, buffer: Buffer, array: object) -> None:
        self._buffer, self._array = buffer, array

    def _steps(self, runner: Runner) -> Steps[Buffer]:
        device, destination, source = self._buffer._storage.device, self._buffer._info(), interop.of_values(self._array)
        assignment.check(destination, source)
        if destination.is_empty:
            return self._buffer
        if not (source.device or (source.storage and not device.is_gpu)):
            yield from runner.upload(device, destination, source)
        elif source.dtype == destination.dtype and (work := copies.copy(destination, source, device)):
            yield from runner.work(lambda: work)
        else:
            raise TypeError(
                "`upload` takes a device's array only if that has the buffer's dtype and the copy can be queued: "
                "`copy_from` takes any, and waits"
            )
        return self._buffer

    def __repr__(self) -> str:
        return f"<Operation: an upload to {self._buffer!r}>"


class Download(Operation[npt.NDArray[Any]]):
    __slots__ = ("_buffer", "_out")

    def __init__(self, buffer: Buffer, out: object) -> None:
        if out is not None and (not (info := interop.describe(out)) or info.device or info.storage):
            raise TypeError(f"`out` must be an array on the host, such as NumPy's, not this `{type(out).__name__}`")
        self._buffer, self._out = buffer, out

    def _steps(self, runner: Runner) -> Steps[npt.NDArray[Any]]:
        return runner.download(self._buffer._storage.device, self._buffer._info(), self._out)

    def __repr__(self) -> str:
        return f"<Operation: a download of {self._buffer!r}>"
