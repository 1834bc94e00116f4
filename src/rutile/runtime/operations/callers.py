"""Lends a thread's current GPU and streams in PyTorch and CuPy to another thread."""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from rutile.runtime.interop.streams import current_torch_stream

Scope = Callable[[], AbstractContextManager[object]]


def framework_scopes() -> list[Scope]:
    """To enter in this order. It is empty while all is as a new thread has it."""
    scopes: list[Scope] = []
    if (torch := sys.modules.get("torch")) and hasattr(torch, "cuda") and torch.cuda.is_initialized():
        cuda = torch.cuda
        for ordinal in filter(current_torch_stream(), range(cuda.device_count())):
            scopes.append(functools.partial(cuda.stream, cuda.current_stream(ordinal)))
        if cuda.current_device() or scopes:
            scopes.append(functools.partial(cuda.device, cuda.current_device()))
    if (cupy := sys.modules.get("cupy")) and hasattr(cupy, "cuda") and (count := _count_gpus(cupy)):
        cuda = cupy.cuda
        for ordinal in range(count):
            if (stream := cuda.get_current_stream(ordinal)).ptr:
                scopes += functools.partial(cuda.Device, ordinal), functools.partial(_itself, stream)
        if cuda.runtime.getDevice() or scopes:
            scopes.append(functools.partial(cuda.Device, cuda.runtime.getDevice()))
    return scopes


def _itself(stream: AbstractContextManager[object]) -> AbstractContextManager[object]:
    return stream


@functools.cache
def _count_gpus(cupy: Any) -> int:
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError:
        return 0
