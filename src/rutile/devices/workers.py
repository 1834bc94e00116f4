"""Threads that run jobs. Unlike a `ThreadPoolExecutor`'s, they do not hold up a process that Ctrl-C has ended."""

import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class Workers:
    """Jobs start in the order given."""

    def __init__(self, count: int, name: str) -> None:
        self._count, self._name = count, name
        self._start_afresh()
        _ALL.add(self)

    def _start_afresh(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], object]]] = SimpleQueue()
        self._started, self._starting = 0, threading.Lock()

    def submit(self, job: Callable[[], _Result]) -> Future[_Result]:
        if self._started < self._count:
            with self._starting:
                if self._started < self._count:
                    threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                    self._started += 1
        self._jobs.put((future := Future[_Result](), job))
        return future

    def _serve(self) -> None:
        while True:
            _attempt(*self._jobs.get())


def _attempt(future: Future[Any], job: Callable[[], object]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


_ALL: weakref.WeakSet[Workers] = weakref.WeakSet()


def _forget_threads() -> None:
    for workers in _ALL:
        workers._start_afresh()


os.register_at_fork(after_in_child=_forget_threads)
