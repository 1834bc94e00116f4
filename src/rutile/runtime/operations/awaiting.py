"""`await`. The event loop's thread does none of the work, and takes no lock that another may hold for long.

One thread starts all runs, in the order of their awaits. From its first pause on, a run borrows a thread only between
pauses, so that any number can wait for a device.
"""

import asyncio
import contextvars
import threading
from contextlib import ExitStack, suppress
from typing import Generic, TypeVar, cast

from rutile.devices import inboxes
from rutile.devices.workers import Workers
from rutile.diagnostics.errors import Error, KernelFault
from rutile.runtime.operations import watching
from rutile.runtime.operations.callers import framework_scopes
from rutile.runtime.operations.operation import Operation, Pause
from rutile.runtime.operations.runs import Run

_MOST_THREADS = 32

_Result = TypeVar("_Result")

_starter, _finishers = Workers(1, "rutile-starter"), Workers(_MOST_THREADS, "rutile-operation")


async def run_aside(operation: Operation[_Result]) -> _Result:
    awaited = _Awaited(operation)
    try:
        _starter.submit(awaited.start)
        await awaited.ended
    except BaseException as reason:
        awaited.abandon()
        if isinstance(reason, asyncio.CancelledError):
            await awaited.stopped()
        raise
    return awaited.result()


def _set_unless_cancelled(future: asyncio.Future[None]) -> None:
    if not future.cancelled():
        future.set_result(None)


class _Awaited(Generic[_Result]):
    def __init__(self, operation: Operation[_Result]) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._context, self._scopes, self._inbox = contextvars.copy_context(), framework_scopes(), inboxes.for_task()
        self._run = Run(is_awaited=True)
        self._pauses = self._run.pauses(operation)
        self._outcomes: list[BaseException] = []  # one at most, for whichever thread takes it first

    def start(self) -> None:
        self._go_on(may_block=False)

    def _resume(self) -> None:
        _finishers.submit(self._go_on)

    def _go_on(self, may_block: bool = True) -> None:
        try:
            marks = self._context.run(self._until_pause, may_block)
        except BaseException as outcome:
            is_plain = isinstance(outcome, Error | StopIteration)  # whose frames would only keep the arrays alive
            self._outcomes.append(outcome.with_traceback(None) if is_plain else outcome)
            if self._run.guard.is_cancelled:
                self._pass_fault_on()
            self._wake(self.ended)
            return
        if watching.are_reached(marks):
            self._resume()
        else:
            watching.when_reached(marks, self._resume)

    def _until_pause(self, may_block: bool) -> Pause:
        with inboxes.receiving(self._inbox), ExitStack() as stack:
            for scope in self._scopes:
                stack.enter_context(scope())
            while not self._run.guard.is_cancelled:
                marks = next(self._pauses)
                if not (may_block and watching.are_reached(marks)):
                    return marks
            self._pauses.close()
        raise StopIteration

    def _wake(self, future: asyncio.Future[None]) -> None:
        with suppress(RuntimeError):  # the loop has been closed
            self._loop.call_soon_threadsafe(_set_unless_cancelled, future)

    def result(self) -> _Result:
        self._inbox.is_awaited = False
        try:
            raise self._outcomes.pop()
        except StopIteration as finished:
            return cast(_Result, finished.value)

    def abandon(self) -> None:
        self._run.guard.is_cancelled, self._inbox.is_awaited = True, False
        self._pass_fault_on()

    def _pass_fault_on(self) -> None:
        """To the next wait or launch, as if the work had been launched plainly."""
        with suppress(IndexError):
            if isinstance(fault := self._outcomes.pop(), KernelFault):
                inboxes.put(self._inbox, fault)

    async def stopped(self) -> None:
        """Until an abandoned run has left its guard, and the caller's streams follow what it has queued."""
        run = self._run
        if not run.guard.lock.locked() and run.lanes.is_settled:
            return
        done: asyncio.Future[None] = self._loop.create_future()

        def stop() -> None:
            try:
                with run.guard.lock:
                    pass
                run.lanes.settle()
            finally:
                self._wake(done)

        threading.Thread(target=self._context.copy().run, args=(stop,), name="rutile-cancel", daemon=True).start()
        while not done.done():
            with suppress(asyncio.CancelledError):  # the first is raised afterwards
                await asyncio.shield(done)
