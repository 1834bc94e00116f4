"""The options of a kernel in CUDA C++ or PTX."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.suggest import did_you_mean
from rutile.ir.ops import Dim3
from rutile.runtime.options import OptionNames, Options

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
        size = changes.get("shared_bytes", self.shared_bytes)
        if size is not None and not (isinstance(size, numbers.Integral) and int(size) >= 0):
            raise LaunchError(f"`shared_bytes` must be an integer of at least 0, but it is {size!r:.60}")
        return replace(options, shared_bytes=None if size is None else int(size))

    def block_for(self, rank: int) -> Dim3:
        """A kernel with launch bounds is often written for just that many threads."""
        if chosen := self.block or self.required_block:
            return chosen
        x, y, z = super().block_for(rank)
        if (most := self.most_threads) is None:
            return x, y, z
        if rank <= 1:
            return most, 1, 1
        x = min(x, most)
        y = min(y, most // x)
        return x, y, min(z, most // (x * y))
