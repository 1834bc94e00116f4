"""Host memory, aligned as a GPU's is."""

import numpy as np

from rutile.devices.allocations import Allocation
from rutile.diagnostics.errors import DeviceError

_ALIGNMENT = 256


def aligned_memory(size: int) -> Allocation:
    try:
        keeper = np.empty(size + _ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise DeviceError(f"out of host memory: cannot allocate {size:,} bytes") from None
    address = keeper.ctypes.data
    return Allocation(address + -address % _ALIGNMENT, size, keeper)
