"""The options of a kernel in CUDA C++ or PTX."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.suggest import did_you_mean
from rutile.ir.ops import Dim3
from rutile.runtime.options import OptionNames, Options, checked_shared_bytes, within_bounds

_NAMES = "block", "shared_bytes", "fast_math", "fma", "arch"


class ForeignOptionNames(OptionNames, total=False):
    shared_bytes: int | None


@dataclass(frozen=True)
class ForeignOptions(Options):
    shared_bytes: int | None = None
    required_block: Dim3 | None = None  # by `.reqntid`
    most_threads: int | None = None  # by `__launch_bounds__`

    def changed(self, changes: Mapping[str, Any], is_ptx: bool) -> "ForeignOptions":
        if unknown := [name for name in changes if name not in _NAMES and name != "min_blocks"]:
            hint = did_you_mean(unknown[0], _NAMES) or f"the options are {', '.join(_NAMES)}"
            raise LaunchError(f"a kernel in CUDA C++ or PTX has no option `{unknown[0]}`: {hint}")
        others: Any = {name: value for name, value in changes.items() if name != "shared_bytes"}
        options = cast(ForeignOptions, self.updated(others))
        if options.min_blocks:
            raise LaunchError("`min_blocks` is for Python kernels: write `__launch_bounds__(threads, blocks)`")
        if is_ptx and (options.fast_math or not options.fma):
            raise LaunchError("`fma` and `fast_math` do not apply to PTX, whose instructions say how they round")
        return replace(options, shared_bytes=checked_shared_bytes(changes.get("shared_bytes", self.shared_bytes)))

    def block_for(self, rank: int) -> Dim3:
        return self.block or self.required_block or within_bounds(super().block_for(rank), rank, self.most_threads)
