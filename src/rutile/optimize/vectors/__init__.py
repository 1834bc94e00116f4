"""Merges accesses to adjacent bytes, and loads each element once.

The kernel is free of races, so between two points where threads meet, only a thread's own accesses have an order to
keep. No byte is written that the kernel would not write, and none is read but those between two that it reads.
"""

from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.layouts import Layout
from rutile.optimize.premises import Premises
from rutile.optimize.vectors.merging import merge_accesses
from rutile.optimize.vectors.places import Places
from rutile.optimize.vectors.unrolling import unroll_loops


def vectorise(kernel: ops.Kernel, premises: Premises, layouts: Mapping[Allocation, Layout]) -> None:
    """Changes the kernel in place."""
    places = Places(kernel, premises, layouts)
    settled: set[ops.Op] = set()
    while unroll_loops(kernel, places, settled):
        places = Places(kernel, premises, layouts)
    merge_accesses(kernel, places)
    kernel.short_rows = _rows_used_as_records(kernel, places)


def _rows_used_as_records(kernel: ops.Kernel, places: Places) -> tuple[tuple[Allocation, int], ...]:
    """With these lengths as constants, offsets fold into instructions. Code for other arrays serves any length."""
    lengths = {array: length for array in kernel.arrays if (length := places.short_row(array))}
    accesses = (op for op in kernel.body.walk() if isinstance(op, ops.Access) and op.array in lengths)
    records = {op.array for op in accesses if places.forms[op.indices[-1]].exact.is_constant}
    return tuple((array, length) for array, length in lengths.items() if array in records)
