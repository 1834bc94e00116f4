"""Rutile compiles ordinary Python functions to CUDA kernels."""

from typing import TYPE_CHECKING

from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.devices.selection import device, synchronize
from rutile.diagnostics.errors import (
    BorrowError,
    CompileError,
    DeviceError,
    DivergenceError,
    Error,
    KernelFault,
    LaunchError,
    MatchWarning,
    OwnershipError,
    PerformanceWarning,
    RaceError,
    SafetyError,
    UnprovedError,
)
from rutile.language import atomic, block, grid, thread, warp
from rutile.language.annotations import Array, Ascending, Const, Distinct, MutArray
from rutile.language.helpers import cdiv, unroll, unsafe
from rutile.language.layouts import dtype
from rutile.language.numbers import c64, c128, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from rutile.runtime.buffer import Buffer, empty, full, to_device, zeros
from rutile.runtime.kernel import Kernel, kernel
from rutile.runtime.launch import Launch

if TYPE_CHECKING:
    from ml_dtypes import bfloat16 as bf16
else:

    def __getattr__(name: str) -> type:
        if name != "bf16":
            raise AttributeError(f"module 'rutile' has no attribute {name!r}")
        from ml_dtypes import bfloat16  # slow to import

        return bfloat16


__all__ = [
    "Array",
    "Ascending",
    "BorrowError",
    "Buffer",
    "CompileError",
    "Compiled",
    "Const",
    "DeviceError",
    "Distinct",
    "DivergenceError",
    "Error",
    "Kernel",
    "KernelFault",
    "Launch",
    "LaunchError",
    "Ledger",
    "MatchWarning",
    "MutArray",
    "OwnershipError",
    "PerformanceWarning",
    "RaceError",
    "SafetyError",
    "UnprovedError",
    "atomic",
    "bf16",
    "block",
    "c64",
    "c128",
    "cdiv",
    "device",
    "dtype",
    "empty",
    "f16",
    "f32",
    "f64",
    "full",
    "grid",
    "i8",
    "i16",
    "i32",
    "i64",
    "kernel",
    "synchronize",
    "thread",
    "to_device",
    "u8",
    "u16",
    "u32",
    "u64",
    "unroll",
    "unsafe",
    "warp",
    "zeros",
]
