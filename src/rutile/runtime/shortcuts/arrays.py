"""Reads each framework's arrays as `interop.describe` does, and checks all of that but their places and forms."""

import functools
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from rutile.devices.script import Script
from rutile.runtime.arrays import ArrayInfo, address_of, allocation_under
from rutile.runtime.buffer import Buffer
from rutile.runtime.interop.forms import in_bytes
from rutile.runtime.interop.frameworks import version_bumper
from rutile.runtime.interop.streams import current_torch_stream
from rutile.runtime.shortcuts.constants import require_same


class Given(NamedTuple):
    """An array of the launch that the shortcut is written from."""

    variable: str
    value: Any
    info: ArrayInfo
    is_mutable: bool


class Found(NamedTuple):
    """The script's expressions for an array."""

    address: str
    shape: str
    strides: str
    room: str | None = None  # how many bytes it may span, if its owner does not see to that


Writer = Callable[[Script, Given], Found]


@functools.lru_cache(maxsize=256)
def writer_for(cls: type) -> Writer | None:
    """None for a subclass, which may answer as it likes."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and cls in (torch.Tensor, torch.nn.Parameter):
        return _tensor
    if cupy and cls is cupy.ndarray:
        return _cupy_array
    return _numpy_array if cls is np.ndarray else _buffer if cls is Buffer else None


def writer_of(array: Given) -> Writer | None:
    cls: Any = type(array.value)
    return writer_for(cls)


def is_tensor(array: Given) -> bool:
    return writer_of(array) is _tensor


def is_buffer(array: Given) -> bool:
    return writer_of(array) is _buffer


def outline(value: Any) -> Hashable:
    """A cheap first guess at which shortcuts could take an argument."""
    cls: Any = type(value)
    try:
        found: Hashable = value.shape if writer_for(cls) else cls
    except (RuntimeError, TypeError):  # a nested tensor has no shape, and a class need not have a hash
        return None
    return found


def find(script: Script, array: Given) -> Found:
    script.require(f"type({array.variable}) is {script.constant(type(array.value))}")
    writer = writer_of(array)
    assert writer
    found = writer(script, array)
    return found._replace(address=script.let(found.address))


def _numpy_array(script: Script, array: Given) -> Found:
    variable = array.variable
    require_same(script, f"{variable}.dtype", array.info.dtype)
    script.require(f"{variable}.base is None or not {script.constant(allocation_under)}({variable})")
    if array.is_mutable:
        script.require(f"{variable}.flags.writeable")
    return Found(f"{script.constant(address_of)}({variable})", f"{variable}.shape", f"{variable}.strides")


def _cupy_array(script: Script, array: Given) -> Found:
    variable = array.variable
    require_same(script, f"{variable}.dtype", array.info.dtype)
    memory = script.let(f"{variable}.data")
    script.require(f"{memory}.device_id == {script.constant(array.value.data.device_id)}")
    return Found(f"{memory}.ptr", f"{variable}.shape", f"{variable}.strides")


def _buffer(script: Script, array: Given) -> Found:
    layout = script.let(f"{array.variable}._layout")
    script.require(f"{layout}.device is {script.constant(array.info.device)}")
    require_same(script, f"{layout}.dtype", array.info.dtype)
    if array.is_mutable:
        script.require(f"{layout}.is_writable")
    return Found(f"{layout}.address", f"{layout}.shape", f"{layout}.strides")


def _tensor(script: Script, array: Given) -> Found:
    variable, tensor, info, _ = array
    for name in ("layout", "dtype", "device"):
        script.require(f"{variable}.{name} == {script.constant(getattr(tensor, name))}")
    script.require(f"not ({variable}.is_nested or {variable}.is_conj() or {variable}.is_neg())")
    address, size, room = script.let(f"{variable}.data_ptr()"), script.constant(info.dtype.itemsize), None
    if not info.is_empty:
        start = script.let(f"{variable}.storage_offset() * {size}")
        script.require(f"{address} != {start}")
        room = f"{variable}.untyped_storage().nbytes() - {start}"
    return Found(address, f"{variable}.shape", f"{script.constant(in_bytes)}({variable}.stride(), {size})", room)


def stream_of(script: Script, array: Given) -> str:
    """The current stream of a tensor's or a CuPy array's framework."""
    if is_tensor(array):
        return f"{script.constant(current_torch_stream())}({script.constant(array.value.get_device())})"
    ask = sys.modules["cupy"].cuda.get_current_stream
    return f"{script.constant(ask)}({script.constant(array.value.data.device_id)}).ptr"


def bump_versions(script: Script, arrays: Iterable[Given]) -> None:
    if written := "".join(f"{array.variable}, " for array in arrays if array.is_mutable and is_tensor(array)):
        script.act(f"{script.constant(version_bumper())}(({written}))")
