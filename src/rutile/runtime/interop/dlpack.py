"""DLPack's structures and numbers."""

import ctypes
from ctypes import POINTER, Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

from rutile.runtime.interop.forms import Unfit

CPU, CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
ON_HOST, ON_GPU = (CPU, _PINNED), (CUDA, _MANAGED)

READ_ONLY, IS_COPIED = 1, 2

TYPE_NAMES = {
    **{(0, bits): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16): "bfloat16",
    **{(5, bits): f"complex{bits}" for bits in (64, 128)},
    (6, 8): "bool",
    (10, 8): "float8_e4m3fn",
    (12, 8): "float8_e5m2",
}
"""By code and bits."""

TYPE_NUMBERS = {name: numbers for numbers, name in TYPE_NAMES.items()}


class Tensor(Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Legacy(Structure):
    _fields_ = (("tensor", Tensor), ("manager", c_void_p), ("deleter", c_void_p))
    flags = 0


class Versioned(Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def managed_tensor_in(capsule: object) -> _Legacy | Versioned:
    """It lasts as long as the capsule."""
    capsule = ctypes.py_object(capsule)
    if _is_named(capsule, b"dltensor"):
        return _Legacy.from_address(pointer_in(capsule, b"dltensor"))
    if not _is_named(capsule, b"dltensor_versioned"):
        raise Unfit("has a `__dlpack__` that gives no DLPack capsule, or one that has been used already")
    managed = Versioned.from_address(pointer_in(capsule, b"dltensor_versioned"))
    if managed.major != 1:
        raise Unfit(f"comes in version {managed.major} of DLPack, and Rutile knows only version 1")
    return managed
