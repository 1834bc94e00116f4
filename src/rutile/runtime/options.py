"""The options of `rt.kernel`."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypedDict

from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import ARCHITECTURES, Architecture
from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.suggest import did_you_mean
from rutile.ir.ops import NO_CLUSTER, Dim3
from rutile.optimize.switches import Pass

LARGEST_CLUSTER = 8  # in blocks, which every GPU that has clusters allows
_DEFAULT_BLOCKS: dict[int, Dim3] = {1: (256, 1, 1), 2: (32, 8, 1), 3: (32, 4, 2)}


class OptionNames(TypedDict, total=False):
    block: int | Sequence[int] | None
    cluster: int | Sequence[int] | None
    min_blocks: int | None
    fast_math: bool
    fma: bool
    arch: str | None


def extents(value: Any, what: str, least: int) -> tuple[int, ...]:
    """An integer, or up to three, as a tuple."""
    try:
        numbers = tuple(map(operator.index, value if isinstance(value, Sequence) else [value]))
    except TypeError:
        kinds = {type(item) for item in (value if isinstance(value, tuple) else [value])}
        hint = ": divide with `rt.cdiv(a, b)`" if float in kinds else ""
        if tuple in kinds:
            hint = ": unlike Numba's `k[blocks, threads]`, write `k.options(block=threads)[blocks]`"
        raise LaunchError(f"{what} must be an integer or a tuple of integers, but it is {value!r:.60}{hint}") from None
    if len(numbers) > 3:
        raise LaunchError(f"{what} has at most 3 axes, but it is {numbers}: flatten some of them")
    if any(number < least for number in numbers):
        raise LaunchError(f"{what} must be at least {least} along every axis, but it is {value!r}")
    return numbers


def padded(numbers: Sequence[int]) -> Dim3:
    x, y, z, *_ = *numbers, 1, 1, 1
    return x, y, z


@dataclass(frozen=True)
class Options:
    block: Dim3 | None = None
    cluster: Dim3 = NO_CLUSTER
    min_blocks: int | None = None
    fast_math: bool = False
    fma: bool = True
    arch: Architecture | None = None
    passes: Pass | None = None  # for tests, in place of the device's own

    def updated(self, changes: OptionNames, others: Sequence[str] = ()) -> "Options":
        """`others` are the names of a subclass's own options, which it takes out of `changes`."""
        known = [*OptionNames.__annotations__, *others]
        checked: dict[str, Any] = {}
        for name, value in changes.items():
            if name not in known:
                hint = did_you_mean(name, known) or f"the options are {', '.join(known)}"
                raise LaunchError(f"a kernel has no option `{name}`: {hint}")
            checked[name] = _checked(name, value)
        return replace(self, **checked)

    def block_for(self, rank: int) -> Dim3:
        return self.block or _DEFAULT_BLOCKS[max(rank, 1)]

    @property
    def tuning(self) -> Tuning:
        return Tuning(self.fma, self.fast_math, self.min_blocks)


def _checked(name: str, value: Any) -> object:
    if name in ("fast_math", "fma"):
        if value not in (True, False):
            raise LaunchError(f"`{name}` must be True or False, but it is {value!r}")
        return bool(value)
    if name == "cluster":
        shape = NO_CLUSTER if value is None else padded(extents(value, "`cluster`", 1))
        if math.prod(shape) > LARGEST_CLUSTER:
            raise LaunchError(f"`cluster` is {value!r}, but a cluster has at most {LARGEST_CLUSTER} blocks")
        return shape
    if value is None:
        return None
    if name == "block":
        return padded(extents(value, "`block`", 1))
    if name == "arch":
        if not isinstance(value, str) or value not in ARCHITECTURES:
            raise LaunchError(f"`arch` is {value!r}, but it must be one of {', '.join(ARCHITECTURES)}")
        return ARCHITECTURES[value]
    if value not in range(1, 33):
        raise LaunchError(f"`min_blocks` must be an integer from 1 to 32, but it is {value!r}")
    return int(value)


def checked_shared_bytes(size: Any) -> int | None:
    if size is not None and not (isinstance(size, Integral) and int(size) >= 0):
        raise LaunchError(f"`shared_bytes` must be an integer of at least 0, but it is {size!r:.60}")
    return None if size is None else int(size)


def within_bounds(default: Dim3, rank: int, most: int | None) -> Dim3:
    """A kernel with launch bounds is often written for just that many threads."""
    if most is None:
        return default
    if rank <= 1:
        return most, 1, 1
    x = min(default[0], most)
    y = min(default[1], most // x)
    return x, y, min(default[2], most // (x * y))
