"""The driver call of a launch that is repeated, laid out ahead so that only what changes is written each time."""

import functools
import struct
from collections.abc import Callable, Collection, Sequence

from rutile.codegen import abi
from rutile.devices.cuda.driver import bindings, checked
from rutile.devices.launcher import Frame
from rutile.ir.ops import Dim3

_SHAPE = struct.Struct("@7I0P")  # the start of a `CUlaunchConfig`: the grid, the block and the shared memory
_STREAM = ("P", "16x")  # the rest of it: the stream, and no attributes
CUDA_12 = 12000


@functools.cache
def driver_functions() -> tuple[int, int, int]:
    launch, push, pop = (
        int(checked(bindings().cuGetProcAddress, name, CUDA_12, 0))
        for name in (b"cuLaunchKernelEx", b"cuCtxPushCurrent", b"cuCtxPopCurrent")
    )
    return launch, push, pop


def lay_out(
    shape: tuple[Dim3, Dim3, int], layout: struct.Struct, arguments: Sequence[object], changing: Collection[int]
) -> tuple[Frame, Callable[..., bytes]]:
    """A frame holds a `CUlaunchConfig`, then the arguments that change, and then a copy of them all.

    So the function, given the stream and those arguments, packs what is new in one piece.
    """
    (grid, block, shared_bytes), fields = shape, abi.argument_fields(layout)
    changes = struct.Struct("".join(["@", *_STREAM, *(fields[at] for at in changing)]))
    padded = struct.Struct(changes.format + "0Q")
    head = _SHAPE.pack(*grid, *block, shared_bytes) + bytes(padded.size)
    offsets = [len(head) + offset for offset in abi.argument_offsets(layout)]
    for at, offset in zip(changing, abi.argument_offsets(changes)[len(_STREAM) :], strict=True):
        offsets[at] = _SHAPE.size + offset
    image = head + layout.pack(*arguments) + bytes(-layout.size % 8)
    return Frame(image, range(_SHAPE.size, len(head)), _SHAPE.size + 8, offsets), padded.pack
