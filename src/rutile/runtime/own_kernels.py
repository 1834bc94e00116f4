"""Launches the runtime's own kernels, as parts of work that has been ordered already."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, cast

from rutile.runtime import interop
from rutile.runtime.arrays import ArrayInfo

if TYPE_CHECKING:
    from rutile.runtime.kernel import Kernel

THREADS = 256

interop.register(ArrayInfo, lambda info: info)


def enqueue(kernel: Kernel | Callable[..., None], blocks: int, arguments: Sequence[object], stream: int) -> None:
    launch = (_kernel(kernel) if isinstance(kernel, FunctionType) else cast("Kernel", kernel))[blocks]
    if work := launch._work(arguments, {}):
        work.enqueue(work.arrays, stream)


@functools.cache
def _kernel(function: Callable[..., None]) -> Kernel:
    from rutile.runtime.kernel import kernel  # whose launches use this module

    return kernel(function, block=THREADS)
