"""The leaves of a launch's arguments: arrays and scalars."""

from __future__ import annotations

import functools
import reprlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from rutile.diagnostics.errors import BorrowError, CompileError, Error, LaunchError
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.host import is_huge
from rutile.frontend.signature import ArraySpec
from rutile.ir.types import Promise
from rutile.language import layouts, numbers
from rutile.language.annotations import Ascending, Distinct, MutArray
from rutile.language.layouts import ElementType
from rutile.language.numbers import Kind, NumberType
from rutile.runtime import interop
from rutile.runtime.arrays import ArrayInfo

_PROMISES: dict[type | None, Promise] = {Distinct: "distinct", Ascending: "ascending"}


class ArrayArgument(NamedTuple):
    name: str
    info: ArrayInfo
    declared: type | None  # `Array` or a subclass

    @property
    def promise(self) -> Promise | None:
        return _PROMISES.get(self.declared)


class CapturedArgument(ArrayArgument):
    """An array that a function among the arguments holds."""


class Arguments:
    """The leaves of a launch's arguments, in the order of the compiled kernel's."""

    def __init__(self, opens_callables: bool = True) -> None:
        self.opens_callables = opens_callables  # whether what they capture is among the leaves, or they are constants
        self.arrays: list[ArrayArgument] = []
        self.scalars: list[object] = []
        self.is_typed_by_value = False  # whether another number could have picked an earlier member of a union

    def take_array(self, name: str, value: object, declared: type | None) -> ArrayArgument:
        """Whatever it holds."""
        try:
            info = interop.describe(value)
        except interop.Unfit as unfit:
            raise LaunchError(f"`{name}` {unfit.args[0]}") from None
        except BorrowError:
            raise BorrowError(f"`{name}` is a buffer that has been freed") from None
        if info is None:
            raise wrong(name, "an array (NumPy's, PyTorch's, CuPy's or a `Buffer`)", value)
        self.arrays.append(array := ArrayArgument(name, info, declared))
        return array

    def add_array(
        self, name: str, value: object, declared: type | None = None, wanted: ElementType | None = None
    ) -> ArraySpec:
        info = self.take_array(name, value, declared).info
        if info.dtype.metadata is None and (spec := _plain_spec(info.dtype, len(info.shape), declared, wanted)):
            return spec
        if not info.dtype.isnative:
            raise LaunchError(f"`{name}` is not in this machine's byte order: convert it with `.astype(...)`")
        return _spec(_element_type(name, info.dtype, wanted), len(info.shape), declared)

    def add_number(self, number: Any, type: NumberType) -> NumberType:
        if type.kind is Kind.COMPLEX:
            self.scalars += number.real, number.imag
        else:
            self.scalars.append(number.tobytes() if type.part.is_narrow else number)
        return type


def _spec(element: ElementType, rank: int, declared: type | None) -> ArraySpec:
    return ArraySpec(element, rank, declared not in (None, MutArray), _PROMISES.get(declared))


@functools.lru_cache(maxsize=256)
def _plain_spec(
    actual: np.dtype[Any], rank: int, declared: type | None, wanted: ElementType | None
) -> ArraySpec | None:
    """For the common case, in which the dtype is a number's with no metadata, and is the one that is wanted."""
    plain = numbers.of_dtype(actual)
    return _spec(plain, rank, declared) if plain and (wanted is None or wanted is plain) else None


def _element_type(name: str, actual: np.dtype[Any], wanted: ElementType | None) -> ElementType:
    plain = numbers.of_dtype(actual)
    if plain and (wanted is plain or (wanted is None and not actual.metadata)):
        return plain
    if not (plain or actual.names):
        raise LaunchError(f"`{name}` holds {actual}, which kernels do not support")
    try:
        return _layout(fingerprint(actual), actual, wanted)
    except layouts.BadLayout as error:
        if wanted is None:
            raise LaunchError(f"`{name}` has a dtype that kernels do not support: {error}") from None
        reason = f"it holds {plain or 'records'}" if plain or isinstance(wanted, NumberType) else error
        help = f": make it with `rt.dtype({wanted})`" * bool(plain and isinstance(wanted, layouts.RecordType))
        raise LaunchError(f"`{name}` must be an array of {wanted}, but {reason}{help}") from None


@functools.lru_cache(maxsize=256)
def _layout(key: Hashable, actual: np.dtype[Any], wanted: ElementType | None) -> ElementType:
    """`key` tells apart equal dtypes that name different classes."""
    return layouts.of_dtype(actual, wanted)


def probe(value: object) -> ArraySpec | None:
    """The type of an array that a kernel reaches through a global or a capture."""
    try:
        return Arguments().add_array("it", value) if interop.is_array(value) else None
    except Error as error:
        raise CompileError(f"a kernel cannot use this array: {str(error).replace('`it`', 'it')}") from None


def wrong(name: str, expected: str, value: object) -> LaunchError:
    is_short = numbers.of_number(value) or value is None or isinstance(value, str | tuple)
    found = reprlib.repr(value) if is_short and not is_huge(value) else f"of type `{type(value).__name__}`"
    return LaunchError(f"`{name}` must be {expected}, but it is {found}")
