"""Encodes the descriptors through which TMA reaches a kernel's arrays, and remembers them, as that takes a while."""

import ctypes
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from rutile.codegen import abi
from rutile.compiler.program import Program
from rutile.devices.cuda.calls import CUDA_12
from rutile.devices.cuda.context import Context
from rutile.devices.cuda.driver import bindings, checked, failure

_MOST_FORMS, _MOST_ADDRESSES = 64, 256


@functools.cache
def _encode_tiled() -> Callable[..., int]:
    """The driver's own function, as cuda-bindings does not align the map that it passes."""
    pointer, number = ctypes.c_void_p, ctypes.c_uint32
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, pointer, number, number, *[pointer] * 5, *[number] * 4)
    return prototype(int(checked(bindings().cuGetProcAddress, b"cuTensorMapEncodeTiled", CUDA_12, 0)))


class MapEncoder:
    """For one of a kernel's maps. `arguments` are always those of an `Executable`, and have met the contract.

    `zeros` is the address of an element that stands in for an empty array, which the driver refuses.
    """

    def __init__(self, context: Context, program: Program, wanted: abi.TensorMap, zeros: int) -> None:
        arrays = program.kernel.arrays
        self._context, self._wanted, self._zeros = context, wanted, zeros
        self.address_at = sum(1 + 2 * len(array.shape) for array in arrays[: wanted.position])
        self._for_form = functools.lru_cache(_MOST_FORMS)(self._new_form)

    def encode(self, arguments: Sequence[Any]) -> bytes:
        return self.by_address(arguments)(arguments[self.address_at])

    def by_address(self, arguments: Sequence[Any]) -> Callable[[int], bytes]:
        """For arrays with the same shape and strides."""
        start = self.address_at + 1
        return self._for_form(*arguments[start : start + 2 * len(self._wanted.axes)])

    def _new_form(self, *numbers: int) -> Callable[[int], bytes]:
        driver, wanted, rank = self._context.driver, self._wanted, len(self._wanted.axes)
        shape, strides = numbers[:rank], numbers[rank:]
        extents, steps = described(wanted.axes, shape, strides, wanted.item_size)
        type, *modes = (int(getattr(getattr(driver, enum), name)) for enum, name in wanted.enumerators.items())
        wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
        form = wide(*extents), wide(*steps), narrow(*wanted.whole_box), narrow(*[1] * rank), *modes

        @functools.lru_cache(_MOST_ADDRESSES)
        def encode(address: int) -> bytes:
            room = ctypes.create_string_buffer(2 * abi.TENSOR_MAP_BYTES)
            made = ctypes.addressof(room) + -ctypes.addressof(room) % abi.TENSOR_MAP_BYTES
            with self._context.beside_captures():
                status = _encode_tiled()(made, type, rank, self._zeros if 0 in shape else address, *form)
            if status:
                raise failure(driver.cuTensorMapEncodeTiled, driver.CUresult(status))
            return ctypes.string_at(made, abi.TENSOR_MAP_BYTES)

        return encode


def described(
    axes: Sequence[int], shape: Sequence[int], strides: Sequence[int], item_size: int
) -> tuple[list[int], list[int]]:
    """The driver's `globalDim` and `globalStrides`. An axis of one element gets a stride that the driver accepts."""
    extents, steps = [1 if 0 in shape else shape[axis] for axis in axes], [item_size]
    for (inner, extent), axis in zip(itertools.pairwise(extents), axes[1:], strict=True):
        next_free = min(inner * steps[-1], abi.LONGEST_MAP_STRIDE)
        steps.append(strides[axis] if extent > 1 else next_free + -next_free % abi.MAP_STEP)
    return extents, steps[1:]
