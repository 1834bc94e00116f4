"""The parameters of a kernel in CUDA C++ or PTX, and the binding of a launch's arguments to them."""

import ctypes
import functools
import inspect
import keyword
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rutile.cuda import values
from rutile.cuda.ptx import Entry, Slot
from rutile.cuda.types import CType
from rutile.cuda.uses import Use, Uses
from rutile.diagnostics.errors import LaunchError
from rutile.ir.types import is_contiguous
from rutile.language import numbers
from rutile.language.annotations import Array, MutArray
from rutile.language.numbers import Kind
from rutile.runtime import interop
from rutile.runtime.arguments import Arguments, ArrayArgument
from rutile.runtime.arrays import ArrayInfo

_POINTER_SIZE = 8
_HOST_ALIGNMENT = 16  # NumPy gives no more, and a host array is copied to a place that has it all
_FLOATS = {4: numbers.F32, 8: numbers.F64}  # 16 bits may be either of two kinds


class Parameter(NamedTuple):
    """One that PTX declares as 64 bits may take both an array and a number."""

    keyword: str | None
    pointer: CType | None
    value: values.Value | None


class Bound(NamedTuple):
    packed: list[object]  # for each parameter, with 0 for an array
    arrays: list[ArrayArgument]
    places: list[int]  # the parameter of each array

    @property
    def mutable(self) -> list[int]:
        return [at for at, array in enumerate(self.arrays) if array.declared is MutArray]

    def with_addresses(self, arrays: Sequence[ArrayInfo]) -> list[object]:
        packed = list(self.packed)
        for place, array in zip(self.places, arrays, strict=False):
            packed[place] = array.address
        return packed


class Parameters:
    def __init__(self, kernel: str, parameters: Sequence[Parameter], *, has_types: bool) -> None:
        """Unless it `has_types`, they are what the PTX suggests."""
        self._kernel, self.all, self.has_types = kernel, parameters, has_types
        self.names = [each.keyword or f"argument {at + 1}" for at, each in enumerate(parameters)]
        self.layout = struct.Struct("@" + "".join(each.value.field if each.value else "Q" for each in parameters))

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        """Those up to the last with no name that Python could write are positional."""
        names = [each.keyword if each.keyword and not keyword.iskeyword(each.keyword) else None for each in self.all]
        stem = "arg" if not any(re.fullmatch(r"arg\d+", name or "") for name in names) else "_unnamed"
        positional = max((at + 1 for at, name in enumerate(names) if not name), default=0)
        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.POSITIONAL_ONLY
        return inspect.Signature(
            [
                inspect.Parameter(name or f"{stem}{at}", kinds[at < positional], annotation=_annotation(parameter))
                for at, (name, parameter) in enumerate(zip(names, self.all, strict=True))
            ]
        )

    def in_order(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        later, count = [each.keyword or "" for each in self.all[len(args) :]], len(args) + len(kwargs)
        if unknown := [name for name in kwargs if not name or name not in later]:
            is_known = any(each.keyword == unknown[0] for each in self.all)
            problem = f"`{unknown[0]}` is given twice" if is_known else f"it has no parameter `{unknown[0]}`"
        elif count != len(self.all):
            missing = [f"`{name}`" for name in self.names[len(args) :] if name not in kwargs]
            problem = f"it takes {len(self.all)} argument{'s' * (len(self.all) != 1)}, but got {count}"
            problem += f", and is missing {', '.join(missing)}" * bool(missing)
        else:
            return [*args, *map(kwargs.get, later)] if kwargs else args
        raise LaunchError(f"wrong arguments for `{self}`: {problem}")

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Bound:
        arguments, packed, places = Arguments(), list[object](), []
        for name, (_, pointer, by_value), value in zip(self.names, self.all, self.in_order(args, kwargs), strict=True):
            if pointer and (value is None or isinstance(value, ctypes.c_void_p)):
                packed.append((value is not None and value.value) or 0)
            elif by_value and not (pointer and interop.is_array(value)):
                packed.append(by_value.convert(name, value))
            elif pointer:
                _check_array(arguments.take_array(name, value, Array if pointer.is_const else MutArray), pointer)
                places.append(len(packed))
                packed.append(0)
        return Bound(packed, arguments.arrays, places)

    def __str__(self) -> str:
        def spelt(parameter: Parameter) -> str:
            value = parameter.value
            type = value.type if isinstance(value, values.Aggregate) else value.spelling if value else parameter.pointer
            return f"{type} {parameter.keyword or ''}".rstrip()

        return f"{self._kernel}({', '.join(map(spelt, self.all))})"


def of_types(types: Sequence[CType], names: Sequence[str | None]) -> list[Parameter]:
    return [
        Parameter(name, type, None) if type.is_pointer else Parameter(name, None, values.of_type(type))
        for name, type in zip(names, types, strict=True)
    ]


def agree(types: Sequence[CType], slots: Sequence[Slot]) -> bool:
    return [_POINTER_SIZE if type.is_pointer else type.size for type in types] == [slot.size for slot in slots]


def of_ptx(entry: Entry, names: Sequence[str | None]) -> list[Parameter]:
    uses = Uses(entry)
    return [Parameter(name, *_of_slot(slot, uses)) for name, slot in zip(names, entry.slots, strict=True)]


def names_in_ptx(entry: Entry) -> list[str | None]:
    """Not those that a compiler made up."""
    return [None if re.search(r"_param_\d+$|[$%]|^$", slot.symbol) else slot.symbol for slot in entry.slots]


def _of_slot(slot: Slot, uses: Uses) -> tuple[CType | None, values.Value | None]:
    spelling = f".{slot.letter}{8 * slot.item_size}"
    if slot.length is not None or slot.size > _POINTER_SIZE:
        return None, values.Aggregate(CType(f".b8[{slot.size}]", slot.size, slot.alignment))
    use = Use.FLOAT if slot.letter == "f" else uses.of(slot) | (Use(0) if slot.letter == "b" else Use.INTEGER)
    if use & ~Use.NUMBER == Use.FLOAT and slot.size in _FLOATS:
        return None, values.Number(_FLOATS[slot.size], spelling)
    pointer = None
    if slot.size == _POINTER_SIZE and (slot.is_pointer or Use.ADDRESS in use or not use & (Use.NUMBER | Use.FLOAT)):
        alignment = slot.alignment if slot.is_pointer else 1
        pointer = CType("void", 0, alignment, is_pointer=True, is_const=not uses.may_write_through(slot))
        if slot.is_pointer or Use.ADDRESS in use:
            return pointer, None
    return pointer, values.Word(slot.size, Use.INTEGER in use and Use.FLOAT not in use, spelling)


def _annotation(parameter: Parameter) -> object:
    _, pointer, value = parameter
    if value or not pointer:
        return value and value.annotation
    borrow: Any = Array if pointer.is_const else MutArray
    return borrow[pointer.number.python_class] if pointer.number and pointer.lanes == 1 else borrow


def _check_array(array: ArrayArgument, type: CType) -> None:
    name, info, _ = array
    if not info.dtype.isnative:
        raise LaunchError(f"`{name}` is not in this machine's byte order: convert it with `.astype(...)`")
    if info.dtype.hasobject:
        raise LaunchError(f"`{name}` holds Python objects, which kernels do not support")
    if wanted := _mismatch(info, type):
        held = numbers.of_dtype(info.dtype) or (f"records of {info.dtype.itemsize} bytes" * bool(info.dtype.names))
        raise LaunchError(
            f"`{name}` is `{type}`, so it must be an array of {wanted}, but it holds {held or info.dtype}"
        )
    if not is_contiguous(info.shape, info.strides, info.dtype.itemsize):
        raise LaunchError(
            f"`{name}` must be contiguous and in C's order, as the kernel gets only its address, but it has the shape "
            f"{info.shape} and the strides {info.strides}: pass a contiguous copy"
        )
    alignment = type.alignment if info.device else min(type.alignment, _HOST_ALIGNMENT)
    if info.address % alignment and not info.is_empty:
        raise LaunchError(f"`{name}` is not aligned: for `{type}`, its address must be a multiple of {alignment} bytes")


def _mismatch(array: ArrayInfo, type: CType) -> str | None:
    """What the array should hold, if it does not."""
    dtype, number = array.dtype, type.number
    held = numbers.of_dtype(dtype)
    if not type.size or (type.name == "char" and dtype.itemsize == 1):
        return None
    if type.name.endswith("*"):
        return None if held in (numbers.I64, numbers.U64) else "addresses, as u64"
    if number and type.lanes == 1:
        return None if held is number else str(number)
    if dtype.kind == "V" and not held and dtype.itemsize == type.size:
        return None
    if number:
        is_pair = held and held.kind is Kind.COMPLEX and held.part is number.part
        return None if held is number or is_pair else str(number)
    is_rows = held and len(array.shape) > 1 and array.shape[-1] * dtype.itemsize == type.size
    return None if is_rows or dtype == numbers.u8 else f"records or rows of {type.size} bytes, or of u8"
