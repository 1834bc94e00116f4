"""The driver call of a launch that is repeated, laid out ahead so that only what changes is written each time."""

import ctypes
import functools
import struct
from collections.abc import Collection, Sequence

from rutile.codegen import abi
from rutile.devices.driver import bindings, checked
from rutile.ir.ops import Dim3

_SHAPE = struct.Struct("@7I0P")  # the start of a `CUlaunchConfig`: the grid, the block and the shared memory
_STREAM = ("P", "16x")  # the rest of it: the stream, and no attributes
_CUDA_12 = 12000


@functools.cache
def launch_kernel() -> "ctypes._FuncPointer":
    """`cuLaunchKernelEx`, which converts none of its arguments. It lets go of the GIL, as a full queue blocks it."""
    function = ctypes.CFUNCTYPE(ctypes.c_int)(
        int(checked(bindings().cuGetProcAddress, b"cuLaunchKernelEx", _CUDA_12, 0))
    )
    function.argtypes = None  # type: ignore[assignment]
    return function


Frame = tuple[bytearray, object, object]
"""The memory of one call in progress, with its `config` and its `kernelParams`."""


class Frames:
    """A frame holds a `CUlaunchConfig`, then the arguments that change, and then a copy of them all.

    So `fill(memory, START, stream, *changing)` writes all that a call needs in one piece.
    """

    START = _SHAPE.size

    def __init__(
        self,
        shape: tuple[Dim3, Dim3, int],
        layout: struct.Struct,
        arguments: Sequence[object],
        changing: Collection[int],
    ) -> None:
        (grid, block, shared_bytes), fields = shape, abi.argument_fields(layout)
        written = struct.Struct("".join(["@", *_STREAM, *(fields[at] for at in changing)]))
        self.fill = written.pack_into
        self.idle: list[Frame] = []  # a caller takes one for as long as it needs it, which keeps host threads apart
        head = _SHAPE.pack(*grid, *block, shared_bytes) + bytes(written.size + -written.size % 8)
        self._image = head + layout.pack(*arguments)
        self._offsets = [len(head) + offset for offset in abi.argument_offsets(layout)]
        for at, offset in zip(changing, abi.argument_offsets(written)[len(_STREAM) :], strict=True):
            self._offsets[at] = self.START + offset

    def new(self) -> Frame:
        memory = bytearray(self._image)
        start = ctypes.c_char.from_buffer(memory)
        address = ctypes.addressof(start)
        pointers = (ctypes.c_void_p * len(self._offsets))(*[address + offset for offset in self._offsets])
        return memory, ctypes.byref(start), ctypes.byref(pointers)
