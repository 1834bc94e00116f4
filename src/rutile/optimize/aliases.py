"""Compiles an in-place launch: arguments that are the very same view become one allocation."""

from collections.abc import Iterable

from rutile.ir import ops
from rutile.ir.copying import copy_kernel
from rutile.ir.values import Value


def merge_arrays(kernel: ops.Kernel, pairs: Iterable[tuple[int, int]]) -> ops.Kernel:
    """A copy of the kernel that, for each pair of positions, uses the second array wherever it used the first."""
    renamed: dict[Value, Value] = {}
    for duplicate, original in pairs:
        old, new = kernel.arrays[duplicate], kernel.arrays[original]
        renamed.update(zip([old, *old.shape], [new, *new.shape], strict=True))
    return copy_kernel(kernel, renamed)
