"""Launches the runtime's own kernels, as parts of work that has been ordered already."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FunctionType
from typing import TYPE_CHECKING, cast

from rutile.runtime import interop
from rutile.runtime.arrays import ArrayInfo

if TYPE_CHECKING:
    from rutile.runtime.kernel import Kernel

THREADS = 256

_left_out: ContextVar[list[Callable[[], object]] | None] = ContextVar("left_out", default=None)

interop.register(ArrayInfo, lambda info: info)


def enqueue(kernel: Kernel | Callable[..., None], blocks: int, arguments: Sequence[object], stream: int) -> None:
    launch = (_kernel(kernel) if isinstance(kernel, FunctionType) else cast("Kernel", kernel))[blocks]
    if (compilations := _left_out.get()) is not None:
        compilations.append(functools.partial(launch._work, arguments, {}))
    elif work := launch._work(arguments, {}):
        work.enqueue(work.arrays, stream)


@contextmanager
def left_out() -> Iterator[list[Callable[[], object]]]:
    """For a rehearsal. Inside the `with` none is launched, and the list gains a function that compiles each."""
    token = _left_out.set(compilations := list[Callable[[], object]]())
    try:
        yield compilations
    finally:
        _left_out.reset(token)


@functools.cache
def _kernel(function: Callable[..., None]) -> Kernel:
    from rutile.runtime.kernel import kernel  # whose launches use this module

    return kernel(function, block=THREADS)
