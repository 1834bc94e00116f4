"""The GPU form of a kernel."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rutile.codegen import nvidia, shared_memory, user_ptx
from rutile.codegen.architectures import Architecture
from rutile.compiler.ledger import Ledger
from rutile.diagnostics.errors import DeviceError, PerformanceWarning
from rutile.ir import analysis, ops
from rutile.ir.printer import format_kernel

if TYPE_CHECKING:
    from rutile.codegen.gpu import GpuModule

_NO_WHOLE_PROGRAM = (
    "kernels are assembled as relocatable code, which can be slower, as NVIDIA's libNVVM is missing or is newer than "
    f"nvJitLink: {nvidia.INSTALL_HINT}"
)


@dataclass(frozen=True, eq=False)
class GpuCode:
    kernel: ops.Kernel
    architecture: Architecture
    module: GpuModule
    llvm: str
    ptx: str

    def assemble(self, architecture: Architecture | None = None) -> tuple[bytes, nvidia.Resources]:
        """For its own architecture, or a later one."""
        from rutile.compiler.cache import stages

        request = self.ptx, self.module.symbol, architecture or self.architecture
        try:
            return stages.cubin(*request, as_written=False)
        except DeviceError:
            assembled = stages.cubin(*request, as_written=True)  # which raises, unless only libNVVM is to blame
            warnings.warn(_NO_WHOLE_PROGRAM, PerformanceWarning, stacklevel=1)
            return assembled

    def with_user_ptx_accepted(self, version: int = 0) -> GpuCode:
        """At the version of PTX that the user's own needs. Only the assembler knows that, or can refuse it."""
        from rutile.compiler.cache import stages

        if not (pieces := self.module.pieces):
            return self
        version = max(version, *(op.least_ptx_version for op in pieces))
        code = replace(self, ptx=user_ptx.with_version(self.ptx, version))
        try:
            stages.cubin(code.ptx, self.module.symbol, self.architecture, as_written=True)
        except DeviceError as error:  # which, if there is no assembler, waits for whatever needs one
            if (asked := user_ptx.version_asked_for(str(error))) > version:
                return self.with_user_ptx_accepted(asked)
            if rejection := user_ptx.rejection(code.ptx, pieces, str(error), self.architecture.name):
                raise rejection from None
        return code

    @functools.cached_property
    def has_shared_segment(self) -> bool:
        return len(shared_memory.placed_by_assembler(self.kernel)) < len(analysis.allocations(self.kernel, "shared"))

    def segment_bytes(self, shared_bytes: int) -> int:
        """The part of a block's shared memory that the launch must ask for."""
        return shared_bytes - self._assembled_shared_bytes if self.has_shared_segment else 0

    @functools.cached_property
    def _assembled_shared_bytes(self) -> int:
        return sum(map(shared_memory.room_for, shared_memory.placed_by_assembler(self.kernel)))


class Compiled:
    """One variant of a kernel at each stage of the compiler, as `launch.compile(...)` gives it."""

    def __init__(self, code: GpuCode, ledger: Callable[[], Ledger], shared_bytes: int) -> None:
        self._code, self._ledger, self._shared_bytes = code, ledger, shared_bytes

    @functools.cached_property
    def ledger(self) -> Ledger:
        """What is proved of it, as `launch.check(...)` gives."""
        return self._ledger()

    @property
    def arch(self) -> str:
        """The architecture that `ptx` and `cubin` are for, such as `"sm_90"`."""
        return self._code.architecture.name

    @property
    def ir(self) -> str:
        """Rutile's own IR."""
        return format_kernel(self._code.kernel)

    @property
    def llvm(self) -> str:
        """LLVM IR, after optimisation."""
        return self._code.llvm

    @property
    def ptx(self) -> str:
        """PTX, with line numbers."""
        return self._code.ptx

    @property
    def cubin(self) -> bytes:
        """Machine code. This and `resources` need the `cu13` or `cu12` extra, but no GPU."""
        return self._assembled[0]

    @property
    def resources(self) -> nvidia.Resources:
        """Its `registers`, `shared_bytes`, `local_bytes` and `spill_bytes`, for these arguments."""
        reported = self._assembled[1]
        total = reported.shared_bytes + self._code.segment_bytes(self._shared_bytes)
        # The assembler counts a few bytes for the segment, which the launch has counted too.
        return replace(
            reported, shared_bytes=min(total, self._shared_bytes) if self._code.has_shared_segment else total
        )

    @functools.cached_property
    def _assembled(self) -> tuple[bytes, nvidia.Resources]:
        return self._code.assemble()

    def __repr__(self) -> str:
        return f"<Compiled {self._code.kernel.name} for {self.arch}>"
