"""Refuses kernels that no GPU could run. They are refused on every device, so that one which runs on the CPU moves."""

import struct

from rutile.codegen.target import size_in_bytes
from rutile.diagnostics.errors import CompileError
from rutile.ir import analysis, ops
from rutile.ir.types import Space

_MOST_BYTES: dict[Space, tuple[int, str]] = {"shared": (48 * 1024, "block"), "local": (64 * 1024, "thread")}
_MOST_ARGUMENT_BYTES = 4096
_ALIGNMENT = 16


def check_limits(kernel: ops.Kernel, layout: struct.Struct) -> None:
    for space, (most, owner) in _MOST_BYTES.items():
        total = 0
        for allocation in analysis.allocations(kernel, space):
            total += -total % _ALIGNMENT + size_in_bytes(allocation)
            if total > most:
                raise CompileError(
                    f"this brings {space} memory to {total:,} bytes for each {owner}, and the limit is {most:,}",
                    span=allocation.span,
                    help="use a smaller shape or a narrower type",
                )
    if layout.size > _MOST_ARGUMENT_BYTES:
        raise CompileError(
            f"the kernel's arguments take {layout.size:,} bytes, and the limit is {_MOST_ARGUMENT_BYTES:,}",
            span=kernel.span,
            help="pass an array in place of a long tuple",
        )
