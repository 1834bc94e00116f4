"""Checks that arrays are still as `interop.describe` found them, in all but their addresses."""

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rutile.devices.base import DEFAULT_STREAM
from rutile.devices.script import Script
from rutile.runtime import interop
from rutile.runtime.arrays import ArrayInfo, address_of
from rutile.runtime.buffer import Buffer
from rutile.runtime.shortcuts.constants import require_same


class Given(NamedTuple):
    """An array of the launch that the shortcut is written from."""

    variable: str
    value: Any
    info: ArrayInfo
    is_mutable: bool


class Found(NamedTuple):
    """The script's expressions for the arrays of one framework."""

    addresses: list[str]
    stream: str = str(DEFAULT_STREAM)


Writer = Callable[[Script, Sequence[Given]], Found]


@functools.lru_cache(maxsize=256)
def writer_for(cls: type) -> Writer | None:
    """None for a subclass, which may answer as it likes."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and cls in (torch.Tensor, torch.nn.Parameter):
        return _tensors
    if cupy and cls is cupy.ndarray:
        return _cupy_arrays
    return _numpy_arrays if cls is np.ndarray else _buffers if cls is Buffer else None


def outline(value: Any) -> Hashable:
    """A cheap first guess at which shortcuts could take an argument."""
    cls: Any = type(value)
    try:
        found: Hashable = value.shape if writer_for(cls) else cls
    except (RuntimeError, TypeError):  # a nested tensor has no shape, and a class need not have a hash
        return None
    return found


def _require_form(script: Script, array: Given) -> None:
    variable, value, info, _ = array
    script.require(
        f"type({variable}) is {script.constant(type(value))}",
        f"{variable}.shape == {script.constant(info.shape)}",
        f"{variable}.strides == {script.constant(info.strides)}",
    )
    require_same(script, f"{variable}.dtype", info.dtype)


def _numpy_arrays(script: Script, arrays: Sequence[Given]) -> Found:
    for array in arrays:
        _require_form(script, array)
        if array.is_mutable:
            script.require(f"{array.variable}.flags.writeable")
    return Found([f"{script.constant(address_of)}({array.variable})" for array in arrays])


def _cupy_arrays(script: Script, arrays: Sequence[Given]) -> Found:
    ordinal, addresses = script.constant(arrays[0].value.device.id), []
    for array in arrays:
        _require_form(script, array)
        memory = script.let(f"{array.variable}.data")
        script.require(f"{memory}.device_id == {ordinal}")
        addresses.append(f"{memory}.ptr")
    return Found(addresses, f"{script.constant(sys.modules['cupy'].cuda.get_current_stream)}({ordinal}).ptr")


def _buffers(script: Script, arrays: Sequence[Given]) -> Found:
    for variable, value, _, _ in arrays:
        script.require(f"type({variable}) is {script.constant(Buffer)}")
        owner = script.let(f"{variable}._storage.owner")  # which keeps the memory, should another thread free it
        script.require(f"{owner} is not None", f"{variable}._form == {script.constant(value._form)}")
    return Found([f"{array.variable}._layout.address" for array in arrays])


def _tensors(script: Script, arrays: Sequence[Given]) -> Found:
    """The guard of `torch.compile` reads in one call what would take seven for each tensor.

    It compares classes, dtypes, devices, shapes, strides and dispatch keys, which include the layout and the conj and
    neg bits. It fails if it is given one tensor twice.
    """
    torch = sys.modules["torch"]
    distinct: dict[int, Given] = {}
    for array in arrays:
        if (first := distinct.setdefault(id(array.value), array)) is not array:
            script.require(f"{array.variable} is {first.variable}")
    tensors = [array.value for array in distinct.values()]
    guard = torch._C._dynamo.guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)
    script.require(f"{script.constant(guard.check)}({', '.join(array.variable for array in distinct.values())})")
    for variable, _, info, _ in distinct.values():
        if not info.is_empty:
            span, size = script.constant(info.byte_range()[1] - info.address), script.constant(info.dtype.itemsize)
            script.require(f"{variable}.untyped_storage().nbytes() >= {variable}.storage_offset() * {size} + {span}")
    if written := "".join(f"{array.variable}, " for array in arrays if array.is_mutable):
        script.act(f"{script.constant(interop.version_bumper())}(({written}))")
    addresses = {key: script.let(f"{array.variable}.data_ptr()") for key, array in distinct.items()}
    found = Found([addresses[id(array.value)] for array in arrays])
    if not arrays[0].info.device:
        return found
    ordinal = script.constant(tensors[0].get_device())
    return found._replace(stream=f"{script.constant(interop.current_torch_stream())}({ordinal})")
