"""Programs that come with their code and have no IR, as those of a saved kernel do."""

from __future__ import annotations

import functools
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from rutile.codegen import abi, nvidia
from rutile.codegen.architectures import Architecture
from rutile.compiler.compiled import GpuCode
from rutile.compiler.program import Program
from rutile.diagnostics.errors import DeviceError, LaunchError


class Entry(NamedTuple):
    """All that a device reads of a `GpuModule`."""

    symbol: str
    sites: list[abi.Site]
    print_sites: list[abi.PrintSite]


class Cubin(NamedTuple):
    image: bytes
    resources: nvidia.Resources
    cuda_major: int  # of the assembler. An older driver cannot load it.


@dataclass(frozen=True, eq=False, kw_only=True)
class PrebuiltGpuCode(GpuCode):
    cubin: Cubin | None
    placed_bytes: int | None  # of shared memory, by the assembler; None if that is all of it

    def assemble(self, architecture: Architecture | None = None) -> tuple[bytes, nvidia.Resources]:
        own, name = self.architecture, self.kernel.name
        if architecture and not own.runs_on(architecture):
            raise LaunchError(
                f"`{name}` was saved for {own.name}, which this GPU ({architecture.name}) cannot run: "
                f'save it from `{name}.options(arch="{architecture.name}")`'
            )
        if self.cubin and (not architecture or (architecture.name == own.name and _is_loadable(self.cubin))):
            return self.cubin.image, self.cubin.resources
        return super().assemble(architecture)

    @functools.cached_property
    def has_shared_segment(self) -> bool:
        return self.placed_bytes is not None

    @functools.cached_property
    def _assembled_shared_bytes(self) -> int:
        return self.placed_bytes or 0


def _is_loadable(cubin: Cubin) -> bool:
    """The assembler here comes from the extra that suits the driver."""
    with suppress(DeviceError):
        return cubin.cuda_major <= nvidia.assembler_version()[0]
    return True


class Bitcode(NamedTuple):
    """A `HostModule` for any processor."""

    image: bytes
    sites: list[abi.Site]
    print_sites: list[abi.PrintSite]
    level: int


@dataclass(frozen=True, eq=False)
class PrebuiltProgram(Program):
    """Its kernel has a name, a block and parameters, but no body."""

    code: PrebuiltGpuCode | Bitcode | None
    has_prints: bool
    syncs_grid: bool
    maps: list[abi.TensorMap]

    @functools.cached_property
    def layout(self) -> struct.Struct:
        channels = len(abi.PrintChannel._fields) * self.has_prints + self.syncs_grid
        return struct.Struct(abi.argument_layout(self.kernel).format + "Q" * channels)

    @functools.cached_property
    def tensor_maps(self) -> list[abi.TensorMap]:
        return self.maps

    @functools.cached_property
    def prints(self) -> bool:
        return self.has_prints

    @functools.cached_property
    def is_cooperative(self) -> bool:
        return self.syncs_grid
