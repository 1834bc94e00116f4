"""Reads the arrays of PyTorch, CuPy and JAX, of which the protocols say too little, and say it too slowly."""

import functools
import sys
from typing import Any

import numpy as np

from rutile.devices.queues import DEFAULT_STREAM, LEGACY_STREAM
from rutile.runtime.arrays import ArrayInfo, of_numpy
from rutile.runtime.interop import protocols
from rutile.runtime.interop.forms import Unfit, dtype_named, gpu, in_bytes
from rutile.runtime.interop.lifetimes import held
from rutile.runtime.interop.streams import current_torch_stream


def version_bumper() -> Any:
    """Takes a tuple of tensors. It tells autograd that a tensor which it saved has been overwritten."""
    return sys.modules["torch"]._C._increment_version


def _bump_version(tensor: Any) -> None:
    version_bumper()((tensor,))


@functools.cache
def _torch_dtype(dtype: object) -> np.dtype[Any]:
    return dtype_named(str(dtype).removeprefix("torch."))


def of_tensor(tensor: Any) -> ArrayInfo:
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
        info.device, info.stream = gpu(ordinal), current_torch_stream()(ordinal)
        info.has_own_stream = info.is_pooled = True
    return info


def of_cupy(array: Any) -> ArrayInfo:
    ordinal = array.data.device_id
    stream = sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr
    form = array.data.ptr, array.shape, array.strides, array.dtype, gpu(ordinal)
    return ArrayInfo(array, *form, stream=stream, has_own_stream=True, is_pooled=True)


def of_tracer(tracer: Any) -> ArrayInfo:
    raise Unfit("is a JAX tracer, which has no memory: launch outside `jit`, `vmap` and `grad`")


def of_jax(array: Any) -> ArrayInfo:
    """The capsule, or NumPy's view, keeps the memory through `delete()`, and keeps JAX from taking it as a donation."""
    if not hasattr(array, "is_deleted") or not isinstance(array.dtype, np.dtype):
        raise Unfit(f"is a `{type(array).__name__}` of JAX's, which holds no plain numbers")
    if array.is_deleted():
        raise Unfit("is a JAX array that has been deleted or donated")
    if len(devices := array.devices()) > 1:
        raise Unfit(f"is sharded over {len(devices)} devices: pass the `.data` of one of its `.addressable_shards`")
    if all(device.platform == "cpu" for device in devices):
        info = of_numpy(np.asarray(array))
    else:
        is_ready = array.is_ready() or array.sharding.memory_kind != "device"
        info = protocols.of_capsule(protocols.capsule_of(array, stream=None if is_ready else LEGACY_STREAM))
        info.owner, info.stream, info.is_frozen = held(info.owner, array, array.nbytes), DEFAULT_STREAM, is_ready
    info.is_writable = False
    return info
