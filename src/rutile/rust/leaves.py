"""Takes a kernel's parameters apart into the arrays and the numbers that a launch passes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.ir.types import Scalar, unsigned
from rutile.rust.rust_types import RustType

_MOST_BYTES = 4096
_WORD = 8


class Parameter(NamedTuple):
    name: str
    type: RustType


class Leaf(NamedTuple):
    """A number, or an array of `type.target`: a slice, or what a reference or a raw pointer points to."""

    name: str  # a path, such as `config.weights[2]`
    parameter: int
    offset: int  # in that argument, of the number or the address
    type: RustType
    scalar: Scalar | None = None  # None for an array
    length_offset: int | None = None  # of a slice
    is_row_width: bool = False  # of the array just before it
    is_non_zero: bool = False

    @property
    def element(self) -> RustType:
        assert self.type.target
        return self.type.target

    @property
    def is_raw(self) -> bool:
        return self.type.name.startswith("*")

    @property
    def is_mutable(self) -> bool:
        """By its type. Unsafe code may write others too."""
        return self.type.is_mutable or self.element.has_cells


def leaves_of(parameters: Sequence[Parameter], *, is_unsafe: bool) -> list[Leaf]:
    """In the order in which fields are declared. A kernel takes the arrays among them first, and then the numbers."""
    if (size := sum(type.size for _, type in parameters)) > _MOST_BYTES:
        raise CompileError(
            f"the kernel's arguments take {size:,} bytes, and the limit is {_MOST_BYTES:,}",
            help="pass a slice in place of a large value",
        )
    leaves = [leaf for at, (name, type) in enumerate(parameters) for leaf in _split(Leaf(name, at, 0, type))]
    for leaf in leaves:
        if not (leaf.scalar or is_unsafe or leaf.is_raw):
            _check_can_be_shared(leaf)
    return leaves


def _split(whole: Leaf) -> Iterator[Leaf]:
    type = whole.type

    def part(suffix: str, offset: int, of: RustType) -> Leaf:
        return Leaf(whole.name + suffix, whole.parameter, whole.offset + offset, of)

    if not type.size:
        return
    if scalar := type.unwrapped.scalar:
        yield whole._replace(type=type.unwrapped, scalar=scalar, is_non_zero=type.has_non_zero)
    elif type.kind == "struct":
        for name, offset, member in type.members:
            yield from _split(part(f".{name}", offset, member))
    elif type.kind == "array" and (element := type.target):
        for at in range(type.length):
            yield from _split(part(f"[{at}]", at * element.size, element))
    elif type.kind == "slice":
        address, length, *others = type.members
        yield part("", address.offset, type)._replace(length_offset=whole.offset + length.offset)
        for name, offset, member in others:
            yield from (leaf._replace(is_row_width=True) for leaf in _split(part(f".{name}", offset, member)))
    elif type.kind in ("reference", "pointer"):
        yield whole
    elif any(each.kind == "code" or each.name.startswith("&") for each in type.parts()):
        raise CompileError(
            f"`{whole.name}` is a `{type.name}`, which holds an address that only the host can follow",
            help="pass slices as parameters or as fields of structs, and functions as closures of a generic type",
        )
    else:
        word = min(type.alignment, _WORD)
        yield from (part("", at, type)._replace(scalar=unsigned(word)) for at in range(0, type.size, word))


def _check_can_be_shared(leaf: Leaf) -> None:
    if leaf.type.is_mutable and not leaf.type.is_disjoint_slice:
        raise CompileError(
            f"`{leaf.name}` is a `{leaf.type.name}`, which every thread would hold at once",
            help="take a `DisjointSlice`, or make the kernel an `unsafe fn`",
        )
    if not leaf.type.is_mutable and _has_plain_cells(leaf.element):
        raise CompileError(
            f"`{leaf.name}` is a `{leaf.type.name}`, through which all threads could write at once",
            help="take a `DisjointSlice`, or a slice of atomics",
        )


def _has_plain_cells(type: RustType) -> bool:
    """An atomic is told by its name, and by holding its `UnsafeCell` itself, which only unsafe code can write."""
    is_atomic = "Atomic" in type.name.partition("<")[0] and any(_is_cell(each.type) for each in type.members)
    if is_atomic or not type.has_cells:
        return False
    inner = [type.target] if type.kind == "array" and type.target else [member.type for member in type.members]
    return _is_cell(type) or any(map(_has_plain_cells, inner))


def _is_cell(type: RustType) -> bool:
    return type.name.startswith("UnsafeCell<")
