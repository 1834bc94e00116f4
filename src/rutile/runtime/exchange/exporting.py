"""A buffer's side of DLPack and of the CUDA array interface."""

import operator
import sys
from typing import Any

import numpy as np

from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, LEGACY_STREAM
from rutile.devices.selection import DeviceScope
from rutile.ir.types import dense_strides
from rutile.runtime import creation
from rutile.runtime.arrays import ArrayInfo, of_numpy
from rutile.runtime.buffer import Buffer
from rutile.runtime.exchange.lending import callers, lend
from rutile.runtime.interop import dlpack
from rutile.runtime.interop.forms import gpu

_NO_STREAM = -1
_BACKWARDS = "this view has a negative stride, which PyTorch and JAX cannot take: `rt.to_device(view)` makes a copy"


def device_of(buffer: Buffer) -> tuple[int, int]:
    device = buffer._storage.device
    return (dlpack.CUDA, device.ordinal) if device.is_gpu else (dlpack.CPU, 0)


def capsule(
    buffer: Buffer, stream: int | None, version: tuple[int, int] | None, place: tuple[int, int] | None, copy: object
) -> object:
    array, own_place = buffer._info(), device_of(buffer)
    place, is_versioned = own_place if place is None else (int(place[0]), place[1]), bool(version and version[0] >= 1)
    if array.dtype.name not in dlpack.TYPE_NUMBERS:
        raise BufferError("DLPack has no records: `buffer.view(rt.u8)` gives their bytes")
    if place != (dlpack.CPU, 0) and place[0] != dlpack.CUDA:
        raise BufferError(f"a buffer can be given to the CPU or to a CUDA device, not to DLPack's device {place}")
    if place != own_place and copy is not None and not copy:
        raise BufferError(f"this buffer is on {buffer.device.name}, so only a copy can be given to another device")
    handle, is_copied = _handle(stream, is_gpu=place[0] == dlpack.CUDA), bool(copy) or place != own_place

    if is_copied and place[0] == dlpack.CPU:
        array = of_numpy(buffer.numpy())
        return _capsule(array, array.owner, place, is_versioned, dlpack.IS_COPIED)
    if is_copied:
        with DeviceScope(gpu(place[1])):
            buffer = creation.to_device(buffer)
        array = buffer._info()
    _check_consumer(array, is_versioned)
    flags = dlpack.IS_COPIED * is_copied | dlpack.READ_ONLY * (not array.is_writable)
    return _capsule(array, lend(array, buffer._storage.device, handle), place, is_versioned, flags)


def _handle(stream: int | None, *, is_gpu: bool) -> int:
    handle = _NO_STREAM if stream is None else operator.index(stream)
    if handle != _NO_STREAM and (handle < 0 or not is_gpu):
        raise BufferError(f"`stream` is {stream}: it must be {'a CUDA stream, ' * is_gpu}None or -1")
    return max(handle, DEFAULT_STREAM)


def _check_consumer(array: ArrayInfo, is_versioned: bool) -> None:
    """PyTorch aborts the process on a negative stride, and a legacy capsule may be on its way there."""
    if any(stride % array.dtype.itemsize for stride in _strides(array)):
        raise BufferError(f"DLPack counts strides in elements, and this buffer's are {array.strides} bytes")
    if _runs_backwards(array) and (not is_versioned or "torch.utils.dlpack" in callers()):
        raise BufferError(_BACKWARDS)
    if not (array.is_writable or is_versioned or next(callers(), "").startswith("jax.")):  # JAX writes nothing
        raise BufferError("this buffer is read-only, which a capsule can say only from `max_version=(1, 0)` on")


def _strides(array: ArrayInfo) -> tuple[int, ...]:
    """Those that no index is multiplied by are a dense array's, as some consumers judge the layout by them too."""
    axes = zip(array.shape, array.strides, dense_strides(array.shape, array.dtype.itemsize), strict=True)
    return tuple([own if extent > 1 and not array.is_empty else dense for extent, own, dense in axes])


def _runs_backwards(array: ArrayInfo) -> bool:
    return min(_strides(array), default=0) < 0


def _capsule(array: ArrayInfo, keeper: object, place: tuple[int, int], is_versioned: bool, flags: int) -> object:
    """NumPy's for an array of bytes that keeps `keeper`, rewritten.

    So its deleter is native code, which is safe on any thread, with an exception in flight, and at exit.
    """
    steps = tuple([stride // array.dtype.itemsize for stride in _strides(array)])
    carrier = ArrayInfo(keeper, array.address, array.shape, steps, np.dtype(np.uint8)).as_numpy()
    made = carrier.__dlpack__(max_version=(1, 0) if is_versioned else None)
    managed = dlpack.managed_tensor_in(made)
    if isinstance(managed, dlpack.Versioned):
        managed.flags, managed.minor = flags, array.dtype.name.startswith("float8")  # which came with 1.1
    tensor = managed.tensor
    tensor.data, tensor.byte_offset = 0 if array.is_empty else array.address, 0
    tensor.device_type, tensor.device_id = place
    tensor.code, tensor.bits = dlpack.TYPE_NUMBERS[array.dtype.name]
    return made


def array_interface(buffer: Buffer) -> dict[str, Any]:
    """An `AttributeError` sends PyTorch on to DLPack."""
    device: Device = buffer._storage.device
    if not device.is_gpu:
        raise AttributeError(f"this buffer is on {device.description}, so it has no `__cuda_array_interface__`")
    array, consumer = buffer._info(), next(callers(), "").partition(".")[0]
    dtype = array.dtype
    is_unnamed = not dtype.names and dtype.type.__module__ == "ml_dtypes"
    if is_unnamed and consumer != "cupy":
        raise AttributeError(f"`__cuda_array_interface__` has no name for {dtype}: use DLPack")
    if _runs_backwards(array) and "torch" in sys.modules and consumer not in ("cupy", "numba"):
        raise AttributeError(_BACKWARDS)
    buffer._loan = lend(array, device, DEFAULT_STREAM, may_be_over=True)
    strides = _strides(array)
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": dtype.name if is_unnamed else dtype.str,
        **({"descr": dtype.descr} if dtype.names else {}),
        "data": (0 if array.is_empty else array.address, not array.is_writable),
        "strides": None if strides == dense_strides(array.shape, dtype.itemsize) else strides,
        # The default stream follows all work on shared memory. So does CuPy's, which would have the host wait for one.
        "stream": None if consumer == "cupy" else LEGACY_STREAM,
    }
