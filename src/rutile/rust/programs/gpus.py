"""The few things that a program asks of a GPU's driver, and that the runtime has no use for."""

import ctypes
import functools
from collections.abc import Callable, Sequence

from rutile.devices.base import Device
from rutile.devices.cuda.calls import CUDA_12
from rutile.devices.cuda.context import Context
from rutile.devices.cuda.device import CudaDevice
from rutile.devices.cuda.driver import bindings, checked, failure


def _context_of(device: Device) -> Context:
    assert isinstance(device, CudaDevice)
    return device.context


@functools.cache
def _function(name: str, count: int) -> Callable[..., int]:
    address = int(checked(bindings().cuGetProcAddress, name.encode(), CUDA_12, 0))
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * count)(address)


def call_driver(device: Device, name: str, words: Sequence[int]) -> None:
    """With no conversion. cuda-bindings would take the GIL for a host function, and would not align a tensor map."""
    driver = bindings()
    with _context_of(device).current():
        if status := _function(name, len(words))(*words):
            raise failure(getattr(driver, name), driver.CUresult(status))


def memory_of(device: Device) -> tuple[int, int]:
    """The bytes that are free, and all of them."""
    driver = bindings()
    with _context_of(device).current():
        status, free, total = driver.cuMemGetInfo()
    if status:
        raise failure(driver.cuMemGetInfo, status)
    return int(free), int(total)
