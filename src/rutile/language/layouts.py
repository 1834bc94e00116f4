"""What an array can hold, and how that lies in memory: numbers, enums, and tuples and records of those."""

from __future__ import annotations

import collections
import enum
import functools
import itertools
import typing
from dataclasses import dataclass
from typing import Annotated, Any, cast

import numpy as np

from rutile.diagnostics.errors import Error
from rutile.ir.types import Element, Field, Scalar
from rutile.language import numbers, records
from rutile.language.annotations import unaliased
from rutile.language.numbers import NumberType

MOST_FIELDS = 1024
"""How many machine numbers one element may hold."""

_CLASS_KEY = "rutile"  # in a dtype's metadata


class BadLayout(Error, TypeError):
    """A type that no array can hold, or a dtype that does not hold the type."""


class Anonymous(tuple[Any, ...]):
    """An element of a structured dtype that names no class. Like NumPy's own, it can be indexed by a field's name."""

    __slots__ = ()
    _names: tuple[str, ...]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._names.index(key) if isinstance(key, str) else key)


@dataclass(frozen=True)
class EnumType:
    """A member, stored as its value."""

    python_class: type[enum.Enum]
    storage: NumberType

    @property
    def element(self) -> Element:
        return self.storage.element

    def __str__(self) -> str:
        return self.python_class.__name__


@dataclass(frozen=True)
class RecordType:
    python_class: type  # a record class, or `tuple`
    names: tuple[str, ...]  # in the NumPy dtype; empty for a subarray
    members: tuple[ElementType, ...]
    offsets: tuple[int, ...]
    size: int

    @functools.cached_property
    def element(self) -> Element:
        paths = records.suffixes(self.python_class, len(self.members))
        fields = (
            Field(offset + field.offset, field.type, path + field.name)
            for offset, member, path in zip(self.offsets, self.members, paths, strict=True)
            for field in member.element.fields
        )
        return Element(tuple(fields), self.size)

    @functools.cached_property
    def attributes(self) -> tuple[str, ...]:
        return () if self.python_class is tuple else records.field_names(self.python_class)

    @property
    def is_anonymous(self) -> bool:
        return self.python_class is tuple or issubclass(self.python_class, Anonymous)

    def first_field(self, position: int) -> int:
        """Where a member starts among the fields of `element`."""
        return sum(len(member.element.fields) for member in self.members[:position])

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.members))})" if self.python_class is tuple else self.python_class.__name__


ElementType = NumberType | EnumType | RecordType


def alignment(type: ElementType) -> int:
    return max(field.type.size for field in type.element.fields)


def dtype(element: object) -> np.dtype[Any]:
    """The NumPy dtype of an array of records, tuples, enums or numbers, laid out as a C struct would be.

    The fields' annotations give their types. An enum is stored as its value, which must be an integer.
    """
    return to_numpy(of_annotation(element))


def to_numpy(type: ElementType) -> np.dtype[Any]:
    if isinstance(type, NumberType):
        return np.dtype(type.python_class)
    if isinstance(type, EnumType):
        return np.dtype(type.storage.python_class, metadata={_CLASS_KEY: type.python_class})
    formats = [to_numpy(member) for member in type.members]
    if not type.names:
        return np.dtype((formats[0], len(formats)))
    layout: Any = {"names": type.names, "formats": formats, "offsets": type.offsets, "itemsize": type.size}
    return cast("np.dtype[Any]", np.dtype(layout, align=True, metadata={_CLASS_KEY: type.python_class}))


def of_annotation(written: Any, within: tuple[type, ...] = ()) -> ElementType:
    """The layout of a class, of `tuple[...]`, or of a dtype. `within` has the records that it is a field of."""
    if isinstance(written, np.dtype):
        return of_dtype(written)
    written = unaliased(written)
    origin, arguments = typing.get_origin(written) or written, typing.get_args(written)
    if origin is Annotated:
        return of_annotation(arguments[0], within)
    if number_type := numbers.of_dtype(origin):
        return number_type
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return _of_enum(origin)
    if origin is tuple and arguments and ... not in arguments:
        members = [of_annotation(argument, (*within, tuple)) for argument in arguments]
        # NumPy would turn an array of bare subarrays into one with another axis.
        is_subarray = within and len(set(members)) == 1
        return _laid_out(tuple, () if is_subarray else tuple(f"f{at}" for at in range(len(members))), members)
    if records.is_record_class(origin) and origin not in within:
        names = records.field_names(origin)
        return _laid_out(origin, names, [_of_field(origin, name, arguments, within) for name in names])
    raise BadLayout(f"an array cannot hold `{getattr(written, '__name__', None) if not arguments else written}`")


def _of_field(cls: type, name: str, type_arguments: tuple[Any, ...], within: tuple[type, ...]) -> ElementType:
    try:
        written = records.annotation_of(cls, name, type_arguments)
    except Exception as error:  # evaluating an annotation runs the user's own code
        raise BadLayout(f"cannot evaluate the annotation of `{cls.__name__}.{name}`: {error}") from None
    try:
        return of_annotation(written, (*within, cls))
    except BadLayout as error:
        raise BadLayout(f"{error}, in `{cls.__name__}.{name}`") from None


def _of_enum(cls: type[enum.Enum]) -> EnumType:
    values = [member.value for member in cls.__members__.values()]
    for storage in Scalar.I32, Scalar.I64:
        if values and all(type(value) is int and value in storage.limits for value in values):
            return EnumType(cls, numbers.OF_SCALAR[storage])
    raise BadLayout(f"an array cannot hold `{cls.__name__}`, whose values are not all 64-bit integers")


def _laid_out(cls: type, names: tuple[str, ...], members: list[ElementType]) -> RecordType:
    offsets, end = [], 0
    for member in members:
        offsets.append(end + -end % alignment(member))
        end = offsets[-1] + member.element.size
    size = end + -end % max(map(alignment, members), default=1)
    return _checked(RecordType(cls, names, tuple(members), tuple(offsets), size))


def _checked(type: RecordType) -> RecordType:
    if not 0 < len(type.element.fields) <= MOST_FIELDS:
        raise BadLayout(f"an element holds 1 to {MOST_FIELDS:,} numbers, and `{type}` has {len(type.element.fields):,}")
    if any(offset % alignment(member) for offset, member in zip(type.offsets, type.members, strict=True)):
        raise BadLayout("its fields are not aligned: make the dtype with `rt.dtype`, or with `align=True`")
    placed = sorted(type.element.fields, key=lambda field: field.offset)
    if any(a.offset + a.type.size > b.offset for a, b in itertools.pairwise(placed)):
        raise BadLayout("its fields overlap")
    return type


def of_dtype(actual: np.dtype[Any], wanted: ElementType | None = None) -> ElementType:
    """The elements of an array, at the dtype's own offsets. They take their classes from `wanted`, if it is given."""
    noted: Any = actual.metadata and actual.metadata.get(_CLASS_KEY)
    if not (actual.names or actual.subdtype):
        return _of_plain_dtype(actual, wanted, noted)
    names = actual.names or ()
    if actual.subdtype:
        base, (count, *rest) = actual.subdtype
        if count > MOST_FIELDS:
            raise BadLayout(f"an element holds 1 to {MOST_FIELDS:,} numbers")
        item = np.dtype((base, tuple(rest))) if rest else base
        placed = [(item, position * item.itemsize) for position in range(count)]
    else:
        placed = [cast(Any, actual.fields)[name][:2] for name in names]
    if wanted is None:
        is_noted = noted is tuple or (records.is_record_class(noted) and records.field_names(noted) == names)
        cls, expected = noted if is_noted else _class_for(names), [None] * len(placed)
    elif not isinstance(wanted, RecordType) or len(wanted.members) != len(placed):
        raise BadLayout(f"it does not hold `{wanted}`")
    elif names and wanted.python_class is not tuple and names != wanted.names:
        raise BadLayout(f"its fields are {', '.join(names)}, and those of `{wanted}` are {', '.join(wanted.names)}")
    else:
        cls, expected = wanted.python_class, list(wanted.members)  # type: ignore[arg-type]
    members = tuple(of_dtype(member, other) for (member, _), other in zip(placed, expected, strict=True))
    return _checked(RecordType(cls, names, members, tuple(offset for _, offset in placed), actual.itemsize))


def _of_plain_dtype(actual: np.dtype[Any], wanted: ElementType | None, noted: Any) -> ElementType:
    number_type = numbers.of_dtype(actual)
    if number_type is None:
        raise BadLayout(f"kernels do not support {actual}")
    if wanted is None and isinstance(noted, enum.EnumType):
        wanted = _of_enum(noted)  # type: ignore[arg-type]
    if isinstance(wanted, EnumType) and number_type.part.is_integer and number_type is not numbers.U64:
        if all(member.value in number_type.part.limits for member in wanted.python_class.__members__.values()):
            return EnumType(wanted.python_class, number_type)
    elif wanted in (None, number_type):
        return number_type
    raise BadLayout(f"it has {number_type} in place of `{wanted}`")


@functools.lru_cache(maxsize=256)
def _class_for(names: tuple[str, ...]) -> type:
    if not names:
        return tuple
    fields: Any = collections.namedtuple("Record", names, rename=True)  # type: ignore[misc]
    return type("Record", (fields, Anonymous), {"__slots__": (), "_names": names})
