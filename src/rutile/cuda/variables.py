"""A module's `__device__` and `__constant__` variables, as buffers, so that the work on them is ordered."""

import contextlib
import math
from typing import Any

import numpy as np

from rutile.cuda import mangling, probe
from rutile.cuda.builds import Build, needs_gpu
from rutile.cuda.library import Library
from rutile.cuda.ptx import Slot
from rutile.devices import selection
from rutile.devices.allocations import Allocation
from rutile.devices.base import Device
from rutile.diagnostics.errors import CompileError, LaunchError
from rutile.ir.types import dense_strides
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.buffer import Buffer, Storage

_Form = tuple[tuple[int, ...], np.dtype[Any]]
_BYTE = np.dtype(np.uint8)


def buffer_of(library: Library, symbol: str) -> Buffer:
    """On the current device, with its own type and shape."""
    if not (device := selection.current_device()).is_gpu:
        raise needs_gpu(mangling.name_of(symbol).qualified, device)
    with library.lock:
        known = library.placed.get((device, mangling.without_unnamed_scopes(symbol)))
        build = known[0] if known else library.build(library.options, device.architecture)
        slot = build.counterpart(symbol, build.ptx.variables).slot
        if symbol not in library.forms:
            library.forms[symbol] = form_of(library, build, slot)
        return _buffer(device, _place(library, build, slot, device), *library.forms[symbol])


def bytes_of(library: Library, build: Build, slot: Slot, device: Device) -> Buffer:
    return _buffer(device, _place(library, build, slot, device), (slot.size,), _BYTE)


def form_of(library: Library, build: Build, slot: Slot) -> _Form:
    """A vector or a struct adds an axis, of its numbers or its bytes."""
    if not library.is_ptx:
        library.check_is_unchanged()
        with contextlib.suppress(CompileError):
            type, shape = probe.variable_type(library.signatures(build).ask, mangling.name_of(slot.symbol).qualified)
            dtype = np.dtype(type.number.python_class if type.number else np.uint64 if "*" in type.name else np.uint8)
            if math.prod(shape) * type.size == slot.size:
                return shape if type.size == dtype.itemsize else (*shape, type.size // dtype.itemsize), dtype
    if slot.item_size > np.dtype(np.uint64).itemsize:
        return (slot.size,), _BYTE
    kind = {"s": "i", "f": "f"}.get(slot.letter, "u")
    return () if slot.length is None else (slot.length,), np.dtype(f"{kind}{slot.item_size}")


def _place(library: Library, build: Build, slot: Slot, device: Device) -> Allocation:
    """Each build has its own copy of a variable, so only the first to use one may."""
    key = device, mangling.without_unnamed_scopes(slot.symbol)
    with library.lock:
        if key not in library.placed:
            library.placed[key] = build, Allocation(build.on(device).address_of(slot.symbol), slot.size)
        owner, allocation = library.placed[key]
    if owner is not build:
        raise LaunchError(
            f"this kernel was compiled apart from the rest of its module, so it would not share the variable "
            f"`{mangling.name_of(slot.symbol).qualified}`: give `rt.cuda.compile` its options, or its name in "
            "`instantiate`"
        )
    return allocation


def _buffer(device: Device, allocation: Allocation, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
    layout = ArrayInfo(None, allocation.address, shape, dense_strides(shape, dtype.itemsize), dtype, device)
    return Buffer(Storage(device, allocation), layout)
