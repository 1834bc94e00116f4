"""Programs whose kernels arrive as LLVM IR. Nothing is proved of them here, and each has one form for each device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

from rutile.compiler.ledger import Row
from rutile.compiler.program import Program
from rutile.ir import ops
from rutile.optimize.layouts import Layout

if TYPE_CHECKING:
    from rutile.prove.proof import Proof


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedProgram(Program):
    """Its kernel is that for a GPU."""

    build_for_host: Callable[[], ops.Kernel]
    layouts: tuple[Layout, ...]  # the least that its arrays must meet
    proof: Proof  # which holds the contract
    explain: Callable[[Sequence[Any]], Exception]  # why a launch's numbers are outside that
    rows: Mapping[str, Row]
    takes_contiguous_arrays: bool = field(default=True, kw_only=True)

    def for_device(self, is_gpu: bool) -> Program:
        return self if is_gpu else self._for_host

    @functools.cached_property
    def _for_host(self) -> Program:
        plain = Program(**{each.name: getattr(self, each.name) for each in fields(Program)})
        return replace(plain, kernel=self.build_for_host())

    def proof_for(self, numbers: Sequence[Any]) -> Proof:
        if not self.proof.cover(numbers):
            raise self.explain(numbers)
        return self.proof

    def check_grid(self, grid: ops.Dim3) -> None:
        """As much of the contract as can be checked with no arguments."""
        if any(at < len(grid) and not low <= grid[at] <= high for at, low, high in self.proof.ranges):
            raise self.explain(grid)
