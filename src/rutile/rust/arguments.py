"""Checks an argument from Python against its Rust type, and takes it apart into leaves."""

import enum
from typing import Any

from rutile.diagnostics.errors import LaunchError
from rutile.frontend.signature import RecordSpec, Spec
from rutile.language import numbers, records
from rutile.language.annotations import Array, MutArray
from rutile.language.layouts import ElementType, EnumType, RecordType
from rutile.language.numbers import Kind, NumberType
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.runtime.arguments import Arguments, wrong
from rutile.runtime.converters import Converter, converter_for
from rutile.rust.rust_types import RustType


def annotation_of(type: RustType) -> Any:
    """The nearest in Python."""
    type = type.unwrapped
    if type.scalar:
        return type.scalar.numpy
    if type.target and type.kind != "array":
        element, declared = type.target.innermost, MutArray if type.is_mutable or type.target.has_cells else Array
        return declared[element.scalar.numpy if element.scalar else Any]
    return Any


def converter_of(type: RustType) -> Converter:
    type = type.unwrapped
    if type.kind == "enum":
        return _enum(type)
    if type.scalar:
        return converter_for(type.scalar.numpy)
    if type.kind in ("struct", "array"):
        return _fields(type)
    if type.target and not (type.name in ("&str", "&mut str") or type.target.has_non_zero):
        return _array(type, type.target)

    def refuse(name: str, value: object, arguments: Arguments) -> Spec:
        raise LaunchError(
            f"`{name}` is a `{type.name}`, which Python cannot pass: "
            "it passes numbers, arrays, enums with no fields, and structs and tuples of those"
        )

    return refuse


def _enum(type: RustType) -> Converter:
    """The contract checks that the number is one of its variants."""
    assert type.scalar
    number = converter_for(type.scalar.numpy)

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        if isinstance(value, enum.Enum):
            if (found := _discriminant(value, type)) is None:
                raise wrong(name, f"one of {', '.join(dict(type.variants))}", value.name)
            if isinstance(value, int) and value != found:  # a saved kernel would take it as that number
                raise LaunchError(f"`{name}` is `{value.name}`, which is {int(value)} in Python but {found} in Rust")
            value, arguments.is_typed_by_value = found, True
        return number(name, value, arguments)

    return convert


def _discriminant(member: enum.Enum, type: RustType) -> int | None:
    """Of the variant that has its name, in any case and with or without underscores."""
    variants, bare = dict(type.variants), str(member.name).replace("_", "").lower()
    found = [value for name, value in variants.items() if name.replace("_", "").lower() == bare]
    return variants.get(member.name, found[0] if len(found) == 1 else None)


def _fields(type: RustType) -> Converter:
    """A record must have the struct's fields, in their order. A plain tuple will do too."""
    members = [(each.name, each.type) for each in type.members if each.type.size]
    if type.kind == "array" and type.target:
        members = [(str(at), type.target) for at in range(type.length)]
    names = tuple(name for name, _ in members)
    fields = [(f"[{name}]" if name.isdigit() else f".{name}", converter_of(each)) for name, each in members]
    is_named = not all(map(str.isdigit, names))
    expected = f"a dataclass with the fields {', '.join(names)}, or " * is_named + f"a tuple of {len(names)}"

    def convert(name: str, value: Any, arguments: Arguments) -> Spec:
        cls = value.__class__
        if records.is_record(value) and is_named:
            if (given := records.field_names(cls)) != names:
                raise LaunchError(
                    f"`{name}` is a `{type.name}`, with the fields {', '.join(names)}, "
                    f"but a `{cls.__name__}` has {', '.join(given) or 'none'}"
                )
        elif not isinstance(value, tuple) or len(value) != len(names):
            raise wrong(name, f"{expected}, as it is a `{type.name}`", value)
        items = zip(fields, records.fields_of(value), strict=True)
        return RecordSpec(cls, tuple([each(name + suffix, item, arguments) for (suffix, each), item in items]))

    return convert


def _array(type: RustType, element: RustType) -> Converter:
    """The last axes of the array stand for any arrays that its elements are."""
    wanted, declared = element.innermost, MutArray if type.is_mutable or element.has_cells else Array
    extents, alignment = element.extents, element.alignment

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        spec = arguments.add_array(name, value, declared)
        if not _is_laid_out_as(spec.dtype, wanted):
            raise LaunchError(
                f"`{name}` is a `{type.name}`, so it must be an array of {_shown(wanted)}, "
                f"but it holds {_held(spec.dtype)}"
            )
        if spec.rank < len(extents):
            raise LaunchError(f"`{name}` is a `{type.name}`, so its shape must end with {tuple(extents)}")
        if alignment > WIDEST_ACCESS and type.kind != "pointer":  # which is more than a shortcut would compare
            arguments.is_typed_by_value, info = True, arguments.arrays[-1].info
            if info.address % alignment and not info.is_empty:
                raise LaunchError(f"`{name}` is not aligned: its address must be a multiple of {alignment}")
        return spec

    return convert


def _is_laid_out_as(given: ElementType, wanted: RustType) -> bool:
    """An enum must be a Python one with the same names and values, as nothing checks each element."""
    wanted = wanted.unwrapped
    if isinstance(given, EnumType):
        agrees = all(member.value == _discriminant(member, wanted) for member in given.python_class)
        return agrees and given.storage.part.size == wanted.size
    if isinstance(given, NumberType) and given.kind is not Kind.COMPLEX:
        return wanted.kind == "number" and wanted.scalar is given.part
    parts = _parts(given)
    members = [(each.name, each.offset, each.type) for each in wanted.members if each.type.size]
    if wanted.kind == "array" and wanted.target:
        members = [("0", at * wanted.target.size, wanted.target) for at in range(wanted.length)]
    if wanted.kind not in ("struct", "array") or given.element.size != wanted.size or len(parts) != len(members):
        return False
    return all(
        offset == at and (name is None or field.isdigit() or name == field) and _is_laid_out_as(part, member)
        for (name, offset, part), (field, at, member) in zip(parts, members, strict=True)
    )


def _parts(given: NumberType | RecordType) -> list[tuple[str | None, int, ElementType]]:
    """Of a record or a complex number."""
    if isinstance(given, NumberType):
        return [(None, at * given.part.size, numbers.real_part(given)) for at in range(2)]
    names = given.attributes or [None] * len(given.members)
    return [*zip(names, given.offsets, given.members, strict=True)]


def _shown(type: RustType) -> str:
    if type.kind == "enum":
        listed = ", ".join(f"{name} = {value}" for name, value in type.variants)
        return f"an `Enum` like `{type.name}` ({listed}; {type.scalar}), which `rt.dtype` makes if that is i32"
    if type.kind != "struct":
        return type.name
    fields = ", ".join(f"{name}: {each.name} at {offset}" for name, offset, each in type.members if each.size)
    return f"records like `{type.name}` ({fields}; {type.size} bytes), which `rt.dtype` makes if that is `#[repr(C)]`"


def _held(given: ElementType) -> str:
    if not isinstance(given, RecordType):
        return str(given)
    fields = ", ".join(f"{name or at}: {part} at {offset}" for at, (name, offset, part) in enumerate(_parts(given)))
    return f"`{given}` ({fields}; {given.size} bytes)"
