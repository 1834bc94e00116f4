"""Describes a PyTorch tensor to the native launcher, which reads one in a tenth of the time that Python takes.

It asks through DLPack's exchange API, and through functions of libtorch for what that leaves out: the size of the
storage, and the conj and neg bits. With a PyTorch that lacks any of these, tensors are read in Python.
"""

import ctypes
import functools
import sys
from typing import Any

from rutile.devices.launcher import Tensor, address_of_function
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.interop.dlpack import pointer_in

_OF_LIBTORCH = (
    "_ZN2at6native7is_conjERKNS_6TensorE",  # at::native::is_conj(const at::Tensor&)
    "_ZN2at6native6is_negERKNS_6TensorE",
    "aoti_torch_get_storage_size",
    "aoti_torch_get_storage_offset",
)
_HANDLE_OFFSET = object.__basicsize__  # a tensor's first field is its `at::Tensor`


class _ExchangeApi(ctypes.Structure):
    _fields_ = (("major", ctypes.c_uint32), ("unused", ctypes.c_void_p * 4), ("describe", ctypes.c_void_p))


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_uint64),
        ("rank_and_dtype", ctypes.c_uint64),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_Describe = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(_DLTensor))


@functools.cache
def _functions() -> tuple[int, ...]:
    torch = sys.modules["torch"]
    try:
        capsule, library = torch.Tensor.__dlpack_c_exchange_api__, ctypes.CDLL(torch._C.__file__)
        address = pointer_in(capsule, b"dlpack_exchange_api")
        api, others = _ExchangeApi.from_address(address), [getattr(library, name) for name in _OF_LIBTORCH]
    except (AttributeError, ValueError):
        return ()
    return (api.describe, *map(address_of_function, others)) if api.major == 1 and api.describe else ()


def native_form(tensor: Any, info: ArrayInfo) -> Tensor | None:
    """None unless native code finds the tensor just as Python did."""
    if info.is_empty or not (functions := _functions()):
        return None
    if ctypes.c_size_t.from_address(id(tensor) + _HANDLE_OFFSET).value != tensor._cdata:
        return None
    try:
        _Describe(functions[0])(tensor, found := _DLTensor())
    except (BufferError, RuntimeError):
        return None
    rank, size = len(info.shape), info.dtype.itemsize
    shape, strides = tuple(found.shape[:rank]), found.strides[:rank]
    if (found.data + found.byte_offset, shape, tuple([size * step for step in strides])) != (
        info.address,
        info.shape,
        info.strides,
    ):
        return None
    kind = found.device, found.rank_and_dtype
    return Tensor(functions, type(tensor), _HANDLE_OFFSET, *kind, shape, strides, size, info.footprint().high)
