"""One kernel of a build, and what it asks of a launch."""

import functools
import math

from rutile.compiler.ledger import Ledger, Row
from rutile.cuda import mangling
from rutile.cuda.builds import Build
from rutile.cuda.parameters import Parameters
from rutile.cuda.ptx import Entry, Variable
from rutile.devices.base import Device, Executable
from rutile.diagnostics.errors import LaunchError
from rutile.ir.ops import Dim3
from rutile.runtime import contract

_LIBRARIES = "cuda::", "cub::", "thrust::", "cooperative_groups::", "nvcuda::", "nv::", "__", "$", "_Z"


def is_the_users(variable: Variable) -> bool:
    """Whether it is in the GPU's memory, and neither a library's nor the compiler's."""
    return variable.space != "shared" and not mangling.name_of(variable.slot.symbol).qualified.startswith(_LIBRARIES)


class Function:
    def __init__(self, name: str, build: Build, entry: Entry, parameters: Parameters) -> None:
        self.name, self.build, self.entry, self.parameters = name, build, entry, parameters
        self.loaded: dict[tuple[Device, Dim3], Executable] = {}  # for each block
        reached = build.ptx.reached_from(entry.symbol)
        variables = [variable for symbol, variable in build.ptx.variables.items() if symbol in reached]
        self.variables = [*filter(is_the_users, variables)]
        self.prints = "vprintf" in reached
        self.is_cooperative = not reached.isdisjoint(("%envreg1", "%envreg2"))  # where the driver puts a grid's barrier
        self._has_dynamic_memory = any(each.space == "shared" and each.is_extern for each in variables)
        self._grid_axes = [
            axis
            for axis, letter in enumerate("xyz")
            if any(f"%{name}{part}" in reached for name in ("ctaid", "clusterid") for part in ("", f".{letter}"))
            or entry.cluster
        ]

    @functools.cached_property
    def static_shared_bytes(self) -> int:
        return self.build.resources(self.entry.symbol).shared_bytes

    def check_shape(self, grid: Dim3, block: Dim3) -> None:
        name, entry = self.name, self.entry
        if entry.block and block != entry.block:
            raise LaunchError(f"`block` is {block}, but the `.reqntid` of `{name}` requires {entry.block}")
        if entry.most_threads and math.prod(block) > entry.most_threads:
            raise LaunchError(
                f"`block` is {block}, but the `__launch_bounds__` or `.maxntid` of `{name}` allows at most "
                f"{entry.most_threads} threads"
            )
        if entry.cluster and any(blocks % size for blocks, size in zip(grid, entry.cluster, strict=True)):
            raise LaunchError(f"the grid is {grid}, which is no whole number of `{name}`'s clusters of {entry.cluster}")
        contract.check_axes_are_read(name, self._grid_axes, grid)

    def check_shared_memory(self, dynamic: int | None, most: int, where: str) -> None:
        if dynamic is None and self._has_dynamic_memory:
            raise LaunchError(
                f"`{self.name}` has an `extern __shared__` array: give its size with `.options(shared_bytes=...)`"
            )
        if dynamic and (total := dynamic + self.static_shared_bytes) > most:
            raise LaunchError(
                f"`shared_bytes` is {dynamic:,}, which brings the shared memory of `{self.name}` to {total:,} bytes "
                f"for each block, and the limit is {most:,} {where}"
            )

    def ledger(self) -> Ledger:
        names, parameters = self.parameters.names, self.parameters.all
        written = [name for name, (_, to, _) in zip(names, parameters, strict=True) if to and not to.is_const]
        unexamined = Row("assumed", "CUDA C++ and PTX are not examined")
        untyped = Row("assumed", f"{unexamined.detail}\nthe parameters' types are unknown, so no array's is checked")
        bounds = unexamined if self.parameters.has_types else untyped
        ownership = Row("assumed", f"taken to write {'only ' + ', '.join(written) if written else 'no argument'}")
        return Ledger({"ownership": ownership, "races": unexamined, "barriers": unexamined, "bounds": bounds})
