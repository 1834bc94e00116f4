"""What the readers of all kinds of array share."""

import functools
from typing import Any

import numpy as np

from rutile.devices.base import Device
from rutile.devices.selection import open_device
from rutile.diagnostics.errors import LaunchError
from rutile.ir.types import Scalar

_ML_DTYPES = {scalar.numpy_name: scalar for scalar in Scalar if scalar.is_from_ml_dtypes}


class Unfit(LaunchError):
    """An array that no kernel can take. The message goes on from the array's name."""

    def __str__(self) -> str:
        return f"this array {self.args[0]}"


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(_ML_DTYPES[name].numpy if name in _ML_DTYPES else name)
    except TypeError:
        raise Unfit(f"holds {name}, which kernels do not support") from None


@functools.lru_cache(maxsize=1024)
def in_bytes(strides: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple([stride * itemsize for stride in strides])


@functools.cache
def gpu(ordinal: int) -> Device:
    return open_device(f"cuda:{ordinal}")
