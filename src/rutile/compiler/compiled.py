"""The GPU form of a kernel."""

import functools
import math
from dataclasses import dataclass

from rutile.codegen import abi, nvidia
from rutile.codegen.architectures import Architecture
from rutile.compiler.ledger import Ledger
from rutile.ir import ops
from rutile.ir.printer import format_kernel


@dataclass(frozen=True, eq=False)
class GpuCode:
    kernel: ops.Kernel
    architecture: Architecture
    symbol: str
    llvm: str
    ptx: str
    sites: list[abi.Site]
    min_blocks: int | None

    def assemble(self, architecture: Architecture | None = None) -> tuple[bytes, nvidia.Resources]:
        """For its own architecture, or a later one."""
        threads = None if self.min_blocks else math.prod(self.kernel.block)
        return nvidia.assemble(self.ptx, self.symbol, architecture or self.architecture, threads)


class Compiled:
    """One variant of a kernel at each stage of the compiler, as `launch.compile(...)` gives it."""

    def __init__(self, code: GpuCode, ledger: Ledger) -> None:
        self._code, self._ledger = code, ledger

    @property
    def ledger(self) -> Ledger:
        """What is proved of it, as `launch.check(...)` gives."""
        return self._ledger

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
        """Its `registers`, `shared_bytes`, `local_bytes` and `spill_bytes`."""
        return self._assembled[1]

    @functools.cached_property
    def _assembled(self) -> tuple[bytes, nvidia.Resources]:
        return self._code.assemble()

    def __repr__(self) -> str:
        return f"<Compiled {self._code.kernel.name} for {self.arch}>"
