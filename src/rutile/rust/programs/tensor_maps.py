"""`cuTensorMapEncodeTiled`, for a GPU and for the CPU."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from rutile.codegen.abi import LONGEST_MAP_STRIDE, MAP_STEP, TENSOR_MAP_BYTES
from rutile.rust.programs.devices import Devices
from rutile.rust.programs.errors import refused
from rutile.rust.programs.regions import Regions
from rutile.rust.programs.table import HOST_MEMORY

_MOST_AXES, _LONGEST_BOX, _LONGEST_STEP = 5, 256, 8
_SIZES = dict(enumerate((1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4)))  # by `CUtensorMapDataType`
_FLOATS, _ROUNDED = range(6, 13), range(10, 13)
_SWIZZLE_BYTES = dict(enumerate((0, 32, 64, 128)))

_ON_THE_CPU = struct.Struct("<Q5Q5Q5H5HHHQQ")
"""What `cuda_device::tma` reads. Built programs hold that code, so it never changes."""
_MARK = 0x50414D54454C4954
_NAN_FILL = 0x7FF77FF77FF77FF7


class _Wanted(NamedTuple):
    address: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes, of all but the first axis
    box: tuple[int, ...]
    steps: tuple[int, ...]


def _read(letter: str, address: int, count: int) -> tuple[int, ...]:
    layout = struct.Struct(f"{count}{letter}")
    if count and not address:
        raise refused("an array that was passed to `cuTensorMapEncodeTiled` is null")
    return layout.unpack(HOST_MEMORY[address : address + layout.size])


class TensorMaps:
    def __init__(self, devices: Devices, regions: Regions) -> None:
        self._devices, self._regions = devices, regions

    def encode_tensor_map(self, ordinal: int, made: int, pointers_at: int, numbers_at: int) -> None:
        address, *arrays = _read("Q", pointers_at, 5)
        type, rank, interleave, swizzle, promotion, fill = _read("I", numbers_at, 6)
        _require(1 <= rank <= _MOST_AXES, f"has from 1 to {_MOST_AXES} axes, and not {rank}")
        wanted = _Wanted(address, *map(_read, "QQII", arrays, (rank, rank - 1, rank, rank)))
        is_plain = not interleave and type in _SIZES and swizzle in _SWIZZLE_BYTES
        if is_plain:
            self._check(wanted, _SIZES[type], _SWIZZLE_BYTES[swizzle])
            _require(not fill or type in _FLOATS, "can be filled with NaN only if its elements are floats")
        if (device := self._devices.at(ordinal)).is_gpu:
            from rutile.rust.programs import gpus

            strides = arrays[1] or arrays[0]  # the driver refuses null, even where it reads none
            words = made, type, rank, address, arrays[0], strides, *arrays[2:], interleave, swizzle, promotion, fill
            gpus.call_driver(device, "cuTensorMapEncodeTiled", words)
        elif is_plain and type not in _ROUNDED:
            HOST_MEMORY[made : made + TENSOR_MAP_BYTES] = _for_the_cpu(wanted, type, swizzle, fill)
        else:
            what = "is interleaved, has an atomic swizzle, or has elements that are rounded or smaller than a byte"
            raise refused(f"only a GPU takes a tensor map that {what}", "NOT_SUPPORTED")

    def _check(self, wanted: _Wanted, size: int, swizzle: int) -> None:
        """The driver's own rules, which it would not explain, and that the tensor is all there."""
        address, extents, strides, box, steps = wanted
        _require(address % MAP_STEP == 0, f"needs an address that is a multiple of {MAP_STEP}")
        _require(all(0 < each <= 2**32 for each in extents), f"needs extents from 1 to 2**32, and has {extents}")
        are_legal = all(each % MAP_STEP == 0 and each <= LONGEST_MAP_STRIDE for each in strides)
        _require(are_legal, f"needs strides that are multiples of {MAP_STEP} bytes, below 2**40, and has {strides}")
        _require(all(0 < each <= _LONGEST_BOX for each in box), f"needs a box from 1 to 256 long, and has {box}")
        _require(all(0 < each <= _LONGEST_STEP for each in steps), f"needs element strides from 1 to 8, not {steps}")
        row = box[0] * size
        _require(row % MAP_STEP == 0, f"needs a box whose rows are a multiple of {MAP_STEP} bytes, and they are {row}")
        _require(not swizzle or row <= swizzle, f"that swizzles {swizzle} bytes cannot have a box with rows of {row}")
        reach = size + sum((extent - 1) * stride for extent, stride in zip(extents, (size, *strides), strict=True))
        if (region := self._regions.around(address)) and (complaint := region.overrun(address, reach)):
            raise refused(f"the tensor of a tensor map {complaint}")


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise refused(f"a tensor map {complaint}")


def _for_the_cpu(wanted: _Wanted, type: int, swizzle: int, fill: int) -> bytes:
    def padded(values: Sequence[int], unused: int) -> list[int]:
        return [*values, *[unused] * (_MOST_AXES - len(values))]

    address, extents, strides, box, steps = wanted
    axes = *padded(extents, 1), *padded((_SIZES[type], *strides), 0), *padded(box, 1), *padded(steps, 1)
    return _ON_THE_CPU.pack(address, *axes, len(extents), _SWIZZLE_BYTES[swizzle], _NAN_FILL if fill else 0, _MARK)
