"""Reads other frameworks' arrays in place. None is imported: if one of its arrays is here, it is loaded already."""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, Queue
from rutile.devices.selection import current_device, device_holding, open_device
from rutile.diagnostics.errors import LaunchError
from rutile.ir.types import Scalar, dense_strides
from rutile.runtime.arrays import ArrayInfo, of_numpy

_Reader = Callable[[Any], ArrayInfo]

_LEGACY_STREAM = 1  # another name for the default stream

_ML_DTYPES = {scalar.numpy_name: scalar for scalar in Scalar if scalar.is_from_ml_dtypes}

_registered: dict[type, _Reader] = {}


class Unfit(LaunchError):
    """An array that no kernel can take. The message goes on from the array's name."""

    def __str__(self) -> str:
        return f"this array {self.args[0]}"


def register(cls: type, reader: _Reader) -> None:
    _registered[cls] = reader


def describe(value: object) -> ArrayInfo | None:
    """None if the value is not an array."""
    reader = _reader_for(cast(type, type(value)))
    return reader(value) if reader else None


def of_values(values: object) -> ArrayInfo:
    """For an array, or anything that NumPy makes one from."""
    return (not isinstance(values, np.ndarray) and describe(values)) or of_numpy(np.asarray(values))


def current_queues(device: Device) -> list[Queue]:
    """Where the frameworks would queue work on this device now."""
    if not device.is_gpu:
        return []
    torch, cupy, handles = sys.modules.get("torch"), sys.modules.get("cupy"), {DEFAULT_STREAM}
    if torch and torch.cuda.is_initialized():
        handles.add(current_torch_stream()(device.ordinal))
    if cupy:
        handles.add(cupy.cuda.get_current_stream(device.ordinal).ptr)
    return [device.queue(handle) for handle in handles]


def is_array(value: object) -> bool:
    return _reader_for(cast(type, type(value))) is not None


@functools.lru_cache(maxsize=256)
def _reader_for(cls: type) -> _Reader | None:
    if cls in _registered:
        return _registered[cls]
    for module, name, reader in _FRAMEWORKS:
        base = getattr(sys.modules.get(module), name, None)
        if base and issubclass(cls, base):
            return reader
    if cls.__module__.startswith("jaxlib") and hasattr(cls, "block_until_ready"):
        return _of_jax
    return _of_cuda_array if hasattr(cls, "__cuda_array_interface__") else None


def _of_masked(array: Any) -> ArrayInfo:
    raise Unfit("is a masked array, and a kernel would ignore the mask: pass `.data` or `.filled()`")


@functools.cache
def _torch_dtype(dtype: object) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    try:
        return np.dtype(_ML_DTYPES[name].numpy if name in _ML_DTYPES else name)
    except TypeError:
        raise Unfit(f"holds {dtype}, which kernels do not support") from None


def version_bumper() -> Any:
    """Takes a tuple of tensors. It tells autograd that a tensor which it saved has been overwritten."""
    return sys.modules["torch"]._C._increment_version


def current_torch_stream() -> Any:
    """Takes a GPU's ordinal. `torch.cuda.current_stream` wraps it, and takes thirty times as long."""
    return sys.modules["torch"]._C._cuda_getCurrentRawStream


def _of_torch(tensor: Any) -> ArrayInfo:
    is_cuda = tensor.is_cuda
    if tensor.layout is not sys.modules["torch"].strided or tensor.is_nested or not (is_cuda or tensor.is_cpu):
        raise Unfit(f"must be a dense tensor on the CPU or a CUDA device, not {tensor.layout} on {tensor.device}")
    if tensor.is_conj() or tensor.is_neg():
        raise Unfit("is a lazily conjugated or negated tensor: call `.resolve_conj().resolve_neg()`")
    dtype = _torch_dtype(tensor.dtype)
    try:
        address, storage = tensor.data_ptr(), tensor.untyped_storage()
        end = (start := storage.data_ptr()) and start + storage.nbytes()
    except RuntimeError:
        address = end = 0
    info = ArrayInfo(tensor, address, (*tensor.shape,), in_bytes(tensor.stride(), dtype.itemsize), dtype)
    if address + info.footprint().high > end and not info.is_empty:
        raise Unfit("is a tensor whose storage is missing, or has been freed or shrunk")
    info.on_write = functools.partial(_bump_version, tensor)
    if is_cuda:
        ordinal = tensor.get_device()
        info.device, info.stream = _gpu(ordinal), current_torch_stream()(ordinal)
        info.has_own_stream = info.is_pooled = True
    return info


@functools.lru_cache(maxsize=1024)
def in_bytes(strides: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple([stride * itemsize for stride in strides])


def _bump_version(tensor: Any) -> None:
    version_bumper()((tensor,))


@functools.cache
def _gpu(ordinal: int) -> Device:
    return open_device(f"cuda:{ordinal}")


def _of_cupy(array: Any) -> ArrayInfo:
    ordinal = array.data.device_id
    stream = sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr
    form = array.data.ptr, array.shape, array.strides, array.dtype, _gpu(ordinal)
    return ArrayInfo(array, *form, stream=stream, has_own_stream=True, is_pooled=True)


def _of_jax(array: Any) -> ArrayInfo:
    on_host = all(device.platform == "cpu" for device in array.devices())
    info = of_numpy(np.asarray(array)) if on_host else _of_cuda_array(array.block_until_ready())
    info.is_writable = False
    return info


def _of_cuda_array(array: Any) -> ArrayInfo:
    try:
        interface = array.__cuda_array_interface__
    except (AttributeError, RuntimeError, TypeError) as error:
        raise Unfit(f"cannot be shared with CUDA: {error}") from None
    if interface.get("mask") is not None:
        return _of_masked(array)
    (address, is_read_only), shape, dtype = interface["data"], tuple(interface["shape"]), np.dtype(interface["typestr"])
    strides = tuple(interface.get("strides") or dense_strides(shape, dtype.itemsize))
    device = device_holding(address) if address else current_device()
    stream = DEFAULT_STREAM if interface.get("stream") == _LEGACY_STREAM else interface.get("stream")
    where = device if device.is_gpu else None
    return ArrayInfo(array, address, shape, strides, dtype, where, not is_read_only, stream, stream is not None)


_FRAMEWORKS: tuple[tuple[str, str, _Reader], ...] = (
    ("numpy.ma", "MaskedArray", _of_masked),
    ("numpy", "ndarray", of_numpy),
    ("torch", "Tensor", _of_torch),
    ("cupy", "ndarray", _of_cupy),
)
