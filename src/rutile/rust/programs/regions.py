"""Finds the allocation that an address is in, since that is all that a program passes."""

import bisect
import threading
from typing import NamedTuple

import numpy as np

from rutile.devices.allocations import Allocation
from rutile.devices.base import Device
from rutile.runtime.arrays import ArrayInfo
from rutile.rust.programs.errors import refused

_BYTE = np.dtype(np.uint8)


class Region(NamedTuple):
    allocation: Allocation
    device: Device
    is_pinned: bool = False
    is_static: bool = False

    @property
    def end(self) -> int:
        return self.allocation.address + self.allocation.size

    def part(self, address: int, size: int) -> ArrayInfo:
        """As an array of bytes."""
        gpu = self.device if self.device.is_gpu and not self.is_pinned else None
        return ArrayInfo(self.allocation, address, (size,), (1,), _BYTE, gpu, allocation=self.allocation)

    def whole(self) -> ArrayInfo:
        return self.part(self.allocation.address, self.allocation.size)

    def overrun(self, address: int, size: int) -> str | None:
        """A complaint, if so many bytes from an address within it go past its end."""
        if address + size <= self.end:
            return None
        offset = address - self.allocation.address
        return f"takes {size:,} bytes from offset {offset:,} of an allocation that has only {self.allocation.size:,}"


class Regions:
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._regions: dict[int, Region] = {}
        self._lock = threading.Lock()

    def add(self, region: Region) -> int:
        """Gives its address."""
        with self._lock:
            if (address := region.allocation.address) not in self._regions:
                bisect.insort(self._starts, address)
                self._regions[address] = region
        return address

    def remove(self, address: int) -> Region:
        with self._lock:
            if not (region := self._regions.get(address)) or region.is_static:
                raise refused(f"cannot free {address:#x}: it is not the start of an allocation, or is freed already")
            del self._regions[address], self._starts[bisect.bisect_left(self._starts, address)]
        return region

    def around(self, address: int) -> Region | None:
        """The one that holds the address, or else that ends just before it."""
        with self._lock:
            after = bisect.bisect_right(self._starts, address)
            region = self._regions[self._starts[after - 1]] if after else None
        return region if region and address <= region.end else None
