"""The devices that a program can name, and what it may ask about them."""

import os

from rutile.codegen.architectures import ARCHITECTURES, LEAST_SHARED_BYTES
from rutile.compiler.limits import nominal_resident_blocks
from rutile.devices import selection
from rutile.devices.base import Device
from rutile.devices.cuda.driver import bindings, checked
from rutile.diagnostics.errors import DeviceError
from rutile.ir.types import LARGEST_GRID
from rutile.rust.programs.errors import refused
from rutile.rust.programs.table import lasting_text

_LIKE = ARCHITECTURES["sm_90"]  # whose limits the CPU has, as for the blocks that it runs at once
_CPU_MULTIPROCESSORS = nominal_resident_blocks(1, 0) // _LIKE.resident_blocks
_CPU_ATTRIBUTES = {
    1: 1024,  # MAX_THREADS_PER_BLOCK
    **dict(zip((2, 3, 4), (1024, 1024, 64), strict=True)),  # MAX_BLOCK_DIM
    **dict(zip((5, 6, 7), LARGEST_GRID, strict=True)),  # MAX_GRID_DIM
    8: LEAST_SHARED_BYTES,  # MAX_SHARED_MEMORY_PER_BLOCK
    10: 32,  # WARP_SIZE
    16: _CPU_MULTIPROCESSORS,  # MULTIPROCESSOR_COUNT
    39: 32 * _LIKE.resident_warps,  # MAX_THREADS_PER_MULTIPROCESSOR
    41: 1,  # UNIFIED_ADDRESSING
    75: _LIKE.capability // 10,  # COMPUTE_CAPABILITY_MAJOR
    76: _LIKE.capability % 10,  # COMPUTE_CAPABILITY_MINOR
    81: _LIKE.shared_bytes + 1024,  # MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
    83: 0,  # MANAGED_MEMORY
    88: 1,  # PAGEABLE_MEMORY_ACCESS
    95: 1,  # COOPERATIVE_LAUNCH
    97: _LIKE.shared_bytes,  # MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    106: _LIKE.resident_blocks,  # MAX_BLOCKS_PER_MULTIPROCESSOR
    120: 1,  # CLUSTER_LAUNCH
}


def multiprocessors_of(device: Device) -> int:
    return device.multiprocessors or _CPU_MULTIPROCESSORS


def check_device() -> Device:
    """Gives the current device, if it can run a Rust program."""
    if (device := selection.current_device()).interpreter:
        raise DeviceError(
            f"the {device.name} runs a kernel's Python source, so it cannot run a Rust program: use `--device cpu`"
        )
    return device


class Devices:
    """Ordinal 0 is the current device. If that is a GPU, the others follow in their order."""

    def __init__(self) -> None:
        first = check_device()
        count = checked(bindings().cuDeviceGetCount) if first.is_gpu else 0
        self._names = list(dict.fromkeys([first.name, *(f"cuda:{ordinal}" for ordinal in range(count))]))

    def at(self, ordinal: int) -> Device:
        if ordinal >= (count := len(self._names)):
            raise refused(f"there is no device {ordinal}: the program has only {count}", "INVALID_DEVICE")
        return selection.open_device(self._names[ordinal])

    def device_count(self) -> int:
        return len(self._names)

    def device_name(self, ordinal: int) -> int:
        device = self.at(ordinal)
        return lasting_text(device.description.rpartition(" (")[0] if device.is_gpu else device.description)

    def device_attribute(self, ordinal: int, attribute: int) -> int:
        if (device := self.at(ordinal)).is_gpu:
            driver = bindings()
            if attribute not in set(map(int, driver.CUdevice_attribute)):
                raise refused(f"CUDA has no device attribute {attribute}")
            handle = checked(driver.cuDeviceGet, device.ordinal)
            return int(checked(driver.cuDeviceGetAttribute, driver.CUdevice_attribute(attribute), handle)) % 2**64
        if attribute not in _CPU_ATTRIBUTES:
            raise refused(f"the CPU has no value for CUDA's device attribute {attribute}", "NOT_SUPPORTED")
        return _CPU_ATTRIBUTES[attribute]

    def device_memory(self, ordinal: int, is_total: int) -> int:
        """In bytes: all of it, or what is free."""
        if (device := self.at(ordinal)).is_gpu:
            from rutile.rust.programs import gpus

            return gpus.memory_of(device)[bool(is_total)]
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES" if is_total else "SC_AVPHYS_PAGES")
