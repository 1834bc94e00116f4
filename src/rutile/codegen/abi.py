"""What compiled code and the devices agree on: how arguments are passed, and how faults and prints are reported.

A kernel takes its `FaultChannel`; then, for each array, its address, shape and strides in bytes; then its scalars; then
its `PrintChannel`, if it prints; then the address of `GRID_STATE_BYTES` zeros, if it waits for the grid. All are packed
as in a C struct. On a GPU, a `CUtensorMap` for each of its `tensor_maps` follows. Where those lie is the assembler's
choice, so such a kernel is launched with a pointer to each argument.
"""

import ctypes
import itertools
import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from rutile.diagnostics.span import Span
from rutile.ir import analysis, hardware, ops
from rutile.ir.text import Text
from rutile.ir.types import Scalar


class FaultChannel(NamedTuple):
    """Where a launch reports a failed check: three addresses of 64-bit words, and a number."""

    claim: int  # the first thread to swap it from 0 writes the record
    record: int  # in host memory
    flag: int  # every thread that fails sets it to the ticket, which tells the launch's loops to give up
    ticket: int  # not 0, and unlike that of any launch that shares the flag


class Record(ctypes.Structure):
    """What the first thread to fail writes."""

    _fields_ = (
        ("ticket", ctypes.c_uint64),
        ("site", ctypes.c_uint32),
        ("thread", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("values", ctypes.c_uint64 * ops.Check.MOST_VALUES),
    )


class PrintChannel(NamedTuple):
    """Where a launch prints: two addresses of zeroed 64-bit words, and a number.

    A record is a header, which is written last, and a word for each number. The header's low `SITE_BITS` are 1 more
    than the site's number. The host shows records in the order of the other bits, and else as they lie.
    """

    counters: int  # `WORDS_TAKEN` and `PRINTS_DROPPED`
    buffer: int  # `PRINT_WORDS` of host memory
    first_site: int  # the number of the kernel's first site, among all that use the buffer


WORDS_TAKEN, PRINTS_DROPPED = 0, 1
PRINT_WORDS = 1 << 21
SITE_BITS = 24


class PrintSite(NamedTuple):
    text: Text
    types: tuple[Scalar, ...]


GRID_STATE_BYTES = 4
TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT = 128, 64
MAP_STEP = 16  # in bytes. It divides the address and the outer strides of an array that has a map.
LARGEST_MAP_EXTENT, LONGEST_MAP_STRIDE = 2**30, 2**40 - MAP_STEP


class TensorMap(NamedTuple):
    """A descriptor that a launch builds, with the fields of the first `hardware.TensorMap` that asks for it."""

    position: int  # of the array
    axes: tuple[int, ...]
    box: tuple[int, int]
    swizzle: int
    item_size: int
    span: Span

    @property
    def whole_box(self) -> tuple[int, ...]:
        return *self.box, *[1] * (len(self.axes) - len(self.box))

    @property
    def enumerators(self) -> dict[str, str]:
        """The driver's names for what `cuTensorMapEncodeTiled` takes, by their types and in its order."""
        swizzle = "NONE" if self.swizzle == MAP_STEP else f"{self.swizzle}B"
        return {
            "CUtensorMapDataType": f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * self.item_size}",
            "CUtensorMapInterleave": "CU_TENSOR_MAP_INTERLEAVE_NONE",
            "CUtensorMapSwizzle": f"CU_TENSOR_MAP_SWIZZLE_{swizzle}",
            "CUtensorMapL2promotion": "CU_TENSOR_MAP_L2_PROMOTION_L2_128B",
            "CUtensorMapFloatOOBfill": "CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE",  # which fills with zeros
        }


class Site(NamedTuple):
    """A check that can fail. The record holds its position in the kernel's list of these."""

    failure: ops.Failure
    span: Span
    types: tuple[Scalar, ...]


class Tuning(NamedTuple):
    """The options of `rt.kernel` that only code generation reads."""

    fma: bool
    fast_math: bool
    min_blocks: int | None


_FORMATS = {Scalar.BOOL: "?", Scalar.F32: "f", Scalar.F64: "d"}
_FORMATS |= {scalar: f"{scalar.size}s" for scalar in Scalar if scalar.is_narrow}
_FORMATS |= {
    Scalar[f"{sign}{bits}"]: letter if sign == "I" else letter.upper()
    for sign in "IU"
    for bits, letter in ((8, "b"), (16, "h"), (32, "i"), (64, "q"))
}


def argument_layout(kernel: ops.Kernel) -> struct.Struct:
    """Packs a launch's arguments. The narrow floats are given as their bytes."""
    arrays: Iterable[str] = ("Q" + "qq" * len(array.shape) for array in kernel.arrays)
    scalars = ("0H" * (scalar.scalar_type.size == 2) + _FORMATS[scalar.scalar_type] for scalar in kernel.scalars)
    channels = "QQQ" * analysis.prints(kernel) + "Q" * analysis.syncs_grid(kernel)
    return struct.Struct("".join(["@QQQQ", *arrays, *scalars, channels]))


def tensor_maps(kernel: ops.Kernel) -> list[TensorMap]:
    sizes = [array.array_type.element.size for array in kernel.arrays]
    return [TensorMap(*key, sizes[key[0]], op.span) for key, op in hardware.tensor_maps(kernel).items()]


def argument_fields(layout: struct.Struct) -> list[str]:
    """The format of each argument."""
    return re.findall(r"(?:0H)?[0-9]*[^@]", layout.format)


def argument_offsets(layout: struct.Struct) -> list[int]:
    """Where each argument starts."""
    fields = argument_fields(layout)
    ends = (struct.calcsize(prefix) for prefix in itertools.accumulate(fields))
    return [end - struct.calcsize(field) for end, field in zip(ends, fields, strict=True)]
