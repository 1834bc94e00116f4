"""The GPU architectures that kernels can be compiled for."""

from typing import NamedTuple

_LEAST_PTX_VERSION = {
    "sm_80": 70,
    "sm_86": 71,
    "sm_87": 74,
    "sm_89": 78,
    "sm_90": 78,
    "sm_90a": 80,
    "sm_100": 86,
    "sm_100a": 86,
    "sm_103": 88,
    "sm_103a": 88,
    "sm_110": 90,
    "sm_110a": 90,
    "sm_120": 87,
    "sm_120a": 87,
    "sm_121": 88,
    "sm_121a": 88,
}
_DATA_CENTRE = (80, 90, 100, 103)
_SHARED_KIB = {80: 163, 87: 163, 90: 227, 100: 227, 103: 227, 110: 227}

LEAST_SHARED_BYTES = 99 * 1024
"""What a block can have on every architecture."""

MOST_SHARED_BYTES = max(_SHARED_KIB.values()) * 1024
"""What a block can have on some architecture."""


class Architecture(NamedTuple):
    name: str
    capability: int  # 90 for compute capability 9.0
    least_ptx_version: int

    @property
    def resident_warps(self) -> int:
        """The most that a multiprocessor holds."""
        return 64 if self.capability in _DATA_CENTRE else 48

    @property
    def resident_blocks(self) -> int:
        """How many a multiprocessor is sure to hold."""
        return 32 if self.capability in _DATA_CENTRE else 16

    @property
    def shared_bytes(self) -> int:
        """The most shared memory that a block can have."""
        return max(_SHARED_KIB.get(self.capability, 0) * 1024, LEAST_SHARED_BYTES)

    def runs_on(self, device: "Architecture") -> bool:
        """Whether PTX for this architecture can be assembled for the device's."""
        return device.capability == self.capability if self.name.endswith("a") else device.capability >= self.capability


ARCHITECTURES = {
    name: Architecture(name, int(name[3:].rstrip("a")), version) for name, version in _LEAST_PTX_VERSION.items()
}
OLDEST = ARCHITECTURES["sm_80"]
