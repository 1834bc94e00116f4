"""What a program says about a launch: a header, the size of each argument, and then their bytes."""

from __future__ import annotations

import itertools
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rutile.diagnostics.errors import LaunchError
from rutile.ir.ops import Dim3
from rutile.rust.instances import Instance
from rutile.rust.programs.table import HOST_MEMORY

HEADER = struct.Struct("<3Q10IQ")
WORD = 8

Reader = Callable[[bytes], tuple[Any, ...]]

_UNCOUNTED = 2**64 - 1


class Header(NamedTuple):
    stream: int
    kernel: int
    grid: Dim3
    block: Dim3
    cluster: Dim3  # zeros for the kernel's own
    shared_bytes: int
    argument_count: int

    @classmethod
    def of(cls, request: bytes) -> Header:
        stream, low, high, x, y, z, *rest = HEADER.unpack_from(request)
        return cls(stream, low | high << 64, (x, y, z), tuple(rest[:3]), tuple(rest[3:6]), *rest[6:])

    @classmethod
    def at(cls, address: int) -> Header:
        return cls.of(HOST_MEMORY[address : address + HEADER.size])


def checked_sizes(instance: Instance, request: bytes) -> tuple[int, ...]:
    """A `DisjointSlice` may come without its row width, which is then 0."""
    sizes = struct.unpack_from(f"<{Header.of(request).argument_count}Q", request, HEADER.size)
    if len(sizes) != (count := len(instance.parameters)):
        raise LaunchError(f"`{instance.name}` takes {count} argument{'s' * (count != 1)}, and was given {len(sizes)}")
    for (name, type), size in zip(instance.parameters, sizes, strict=True):
        if size != type.size and not (type.is_disjoint_slice and size == 2 * WORD):
            raise LaunchError(
                f"`{name}` of `{instance.name}` is a `{type.name}`, which takes {type.size} bytes, and was given {size}"
            )
    return sizes


def reader(instance: Instance, sizes: Sequence[int], formats: Sequence[str]) -> Reader:
    """Gives the address and the length of each array leaf, and then each number, which has one of the formats.

    Where a leaf has no length, its address is there twice.
    """
    first, whole = HEADER.size + WORD * len(sizes), [type.size for _, type in instance.parameters]
    read = _whole_reader(instance, list(itertools.accumulate(whole, initial=first)), formats)
    if list(sizes) == whole:
        return read
    given, padded = (struct.Struct(f"{first}s" + "".join(f"{size}s" for size in each)) for each in (sizes, whole))
    return lambda request: read(padded.pack(*given.unpack(request)))


def _whole_reader(instance: Instance, starts: Sequence[int], formats: Sequence[str]) -> Reader:
    fields: list[tuple[int, str]] = []
    for leaf in (leaf for leaf in instance.leaves if not leaf.scalar):
        length = leaf.offset if leaf.length_offset is None else leaf.length_offset
        fields += (starts[leaf.parameter] + leaf.offset, "Q"), (starts[leaf.parameter] + length, "Q")
    numbers = [starts[leaf.parameter] + leaf.offset for leaf in instance.leaves if leaf.scalar]
    fields += zip(numbers, formats, strict=True)

    in_order, layout, end = sorted(set(fields)), "<", 0
    for offset, format in in_order:
        layout, end = f"{layout}{offset - end}x{format}", offset + struct.calcsize(f"<{format}")
    unpack = struct.Struct(layout).unpack_from
    if fields == in_order:
        return unpack
    places = {field: at for at, field in enumerate(in_order)}
    rearrange = operator.itemgetter(*map(places.__getitem__, fields))
    return lambda request: rearrange(unpack(request))


def of_raw_launch(instance: Instance, header_at: int, pointers_at: int) -> bytes:
    """From a pointer to each value that has a size, where each field of a slice counts as a value."""
    pieces = [
        (position, offset, part.size)
        for position, (_, type) in enumerate(instance.parameters)
        for offset, part in ([each[1:] for each in type.members] if type.kind == "slice" else [(0, type)])
        if part.size
    ]
    if (given := Header.at(header_at).argument_count) not in (len(pieces), _UNCOUNTED):
        raise LaunchError(
            f"a raw launch of `{instance.name}` takes {len(pieces)} pointers, and was given {given}: "
            "one for each value that has a size, and for a slice one to its address and one to its length"
        )
    pointers = struct.unpack(f"<{len(pieces)}Q", HOST_MEMORY[pointers_at : pointers_at + WORD * len(pieces)])
    arguments = [bytearray(type.size) for _, type in instance.parameters]
    for (position, offset, size), pointer in zip(pieces, pointers, strict=True):
        if not pointer:
            raise LaunchError(f"the pointer to `{instance.parameters[position].name}` of `{instance.name}` is null")
        arguments[position][offset : offset + size] = HOST_MEMORY[pointer : pointer + size]
    sizes = struct.pack(f"<{1 + len(arguments)}Q", len(arguments), *map(len, arguments))
    return b"".join([HOST_MEMORY[header_at : header_at + HEADER.size - WORD], sizes, *arguments])
