"""Calls into the CUDA driver, with failures as `DeviceError`s."""

import functools
from typing import Any

from rutile.codegen.nvidia import INSTALL_HINT
from rutile.diagnostics.errors import DeviceError


@functools.cache
def bindings() -> Any:
    """cuda-bindings' `driver` module, initialised."""
    try:
        from cuda.bindings import driver
    except ImportError:
        raise DeviceError(f"NVIDIA's Python packages are missing: {INSTALL_HINT}") from None
    try:
        checked(driver.cuInit, 0)
    except RuntimeError:
        raise DeviceError("no NVIDIA driver was found") from None
    return driver


def checked(function: Any, *arguments: object) -> Any:
    """Calls a function of `bindings()`, and gives its first result, if it has one."""
    results = function(*arguments)
    if results[0]:
        call, status = function.__name__, results[0].name
        raise DeviceError(f"{call} failed: {status}", call=call, status=status)
    return results[1] if len(results) > 1 else None


def mapped_memory(size: int) -> tuple[int, int]:
    """The host's address and the GPU's for new host memory that both can reach. It is never freed."""
    driver = bindings()
    address = checked(driver.cuMemHostAlloc, size, driver.CU_MEMHOSTALLOC_DEVICEMAP | driver.CU_MEMHOSTALLOC_PORTABLE)
    return int(address), int(checked(driver.cuMemHostGetDevicePointer, address, 0))


def ordinal_holding(address: int) -> int:
    driver = bindings()
    attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(checked(driver.cuPointerGetAttribute, attribute, address))
