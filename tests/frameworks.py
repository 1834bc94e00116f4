"""Helpers for the tests that mix Rutile with other frameworks."""

import os
import time
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, f32, thread
from tests.holding import held

N = 1 << 18  # a MiB of f32, the least for which memory that is kept counts

PLACES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@rt.kernel
def _accumulate(x: Array[f32], out: MutArray[f32]):
    if (i := thread.index_1d()) < len(out):
        out[i] += x[i]


def new_launch():
    """Of `out += x`, with no shortcut yet."""
    return _accumulate.options().over(N)


accumulate = new_launch()


def jax_module():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


def only(array):
    """The value of all the elements of any framework's array."""
    if isinstance(array, rt.Buffer):
        array = array.numpy()
    [value] = np.unique(array.cpu() if hasattr(array, "cpu") else array.get() if hasattr(array, "get") else array)
    return value


@contextmanager
def _delayed(stream):
    with held(stream if isinstance(stream, rt.Stream) else rt.Stream.wrap(stream)):
        yield
        time.sleep(0.03)  # for work that is wrongly free to run


def delays():
    """For a scene's rehearsals, which load its kernels and leave shortcuts, and then for a run with a stream held."""
    return [nullcontext] * 3 + [_delayed]


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OnlyInterface:
    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes


class Framework:
    """What the tests ask of PyTorch and CuPy alike, on the GPU."""

    def __init__(self, name):
        self.module, self._is_torch = pytest.importorskip(name), name == "torch"

    def full(self, value, size=N):
        torch = cupy = self.module
        return torch.full((size,), float(value), device="cuda") if self._is_torch else cupy.full(size, value, f32)

    def stream(self):
        return self.module.cuda.Stream() if self._is_torch else self.module.cuda.Stream(non_blocking=True)

    def using(self, stream):
        """Its own stream, or Rutile's."""
        cuda = self.module.cuda
        if isinstance(stream, rt.Stream):
            stream = cuda.ExternalStream(stream.handle) if self._is_torch else cuda.Stream.from_external(stream)
        return cuda.stream(stream) if self._is_torch else stream
