"""Reads any array that speaks the CUDA array interface or DLPack."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rutile.devices.queues import DEFAULT_STREAM, LEGACY_STREAM
from rutile.devices.selection import current_device, device_holding
from rutile.diagnostics.errors import Error
from rutile.ir.types import dense_strides
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.interop.forms import Unfit, dtype_named, gpu, in_bytes

_REFUSALS = (AttributeError, BufferError, RuntimeError, TypeError, ValueError)


def of_masked(array: Any) -> ArrayInfo:
    raise Unfit("is a masked array, whose mask would be ignored: pass `.data` or `.filled()`")


def of_either(array: Any) -> ArrayInfo:
    """The array interface comes first, as only it names the stream of the owner's later work."""
    has_dlpack = hasattr(array, "__dlpack__")
    try:
        interface = array.__cuda_array_interface__
    except _REFUSALS as error:
        if has_dlpack:
            return _of_dlpack(array)
        raise Unfit(f"cannot be shared with CUDA: {error}") from None
    try:
        info = _of_interface(array, interface)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Unfit(f"has a malformed `__cuda_array_interface__`: {error!r}") from None
    is_unnamed = info.dtype.kind == "V" and not info.dtype.names  # as bf16 is
    return _of_dlpack(array) if is_unnamed and has_dlpack else info


def _of_interface(array: Any, interface: Mapping[str, Any]) -> ArrayInfo:
    if interface.get("mask") is not None:
        return of_masked(array)
    (address, is_read_only), shape = interface["data"], tuple(map(int, interface["shape"]))
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and any(field[0] for field in interface.get("descr", ())):
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    strides = tuple(map(int, interface.get("strides") or dense_strides(shape, dtype.itemsize)))
    if len(strides) != len(shape) or min(shape, default=0) < 0 or not (address or 0 in shape):
        raise ValueError(f"no array has the address {address}, the shape {shape} and the strides {strides}")
    device = device_holding(address) if address else current_device()
    stream = DEFAULT_STREAM if interface.get("stream") == LEGACY_STREAM else interface.get("stream")
    where = device if device.is_gpu else None
    return ArrayInfo(array, address or 0, shape, strides, dtype, where, not is_read_only, stream, stream is not None)


def _of_dlpack(array: Any) -> ArrayInfo:
    """The default stream waits for its owner's work so far. Where the owner will go on is unknown."""
    from rutile.runtime.interop import dlpack  # which a launch with no such array has no need of

    try:
        kind, _ = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (dlpack.CPU, 0)
    except _REFUSALS as error:
        raise _refused(error) from None
    return of_capsule(capsule_of(array, stream=LEGACY_STREAM if kind in dlpack.ON_GPU else None))


def capsule_of(array: Any, stream: int | None) -> object:
    keywords = {} if stream is None else {"stream": stream}
    try:
        try:
            return array.__dlpack__(**keywords, max_version=(1, 1))
        except TypeError:  # which is how the standard has an older producer answer
            return array.__dlpack__(**keywords)
    except _REFUSALS as error:
        raise _refused(error) from None


def _refused(error: Exception) -> Exception:
    return error if isinstance(error, Error) else Unfit(f"cannot be shared through DLPack: {error}")


def of_capsule(capsule: object) -> ArrayInfo:
    """The capsule stays unconsumed and is the owner, so the producer's own destructor calls the deleter."""
    from rutile.runtime.interop import dlpack

    managed = dlpack.managed_tensor_in(capsule)
    tensor = managed.tensor
    if tensor.device_type not in (*dlpack.ON_HOST, *dlpack.ON_GPU):
        raise Unfit(f"is on neither the CPU nor a CUDA device, but on one of DLPack's type {tensor.device_type}")
    if tensor.lanes != 1 or not (name := dlpack.TYPE_NAMES.get((tensor.code, tensor.bits))):
        kind = f"code {tensor.code}, {tensor.bits} bits and {tensor.lanes} lanes"
        raise Unfit(f"holds DLPack's type of {kind}, which kernels do not support")
    dtype, shape = dtype_named(name), tuple(tensor.shape[: tensor.rank])
    size, address = dtype.itemsize, tensor.data + tensor.byte_offset
    strides = in_bytes(tuple(tensor.strides[: tensor.rank]), size) if tensor.strides else dense_strides(shape, size)
    info = ArrayInfo(capsule, address, shape, strides, dtype, None, not managed.flags & dlpack.READ_ONLY, None)
    if tensor.device_type in dlpack.ON_GPU:  # managed memory has no number of its own
        info.device = gpu(tensor.device_id) if tensor.device_type == dlpack.CUDA else device_holding(address)
    return info
