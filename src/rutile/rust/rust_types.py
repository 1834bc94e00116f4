"""Rust's types, as far as passing a value of one takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from rutile.ir.types import Scalar

Kind = Literal["number", "enum", "struct", "array", "opaque", "slice", "reference", "pointer", "code"]
"""An `enum` has no fields; one that has is `opaque`, as is a union. `code` is a function pointer or a `dyn` pointer."""


class Member(NamedTuple):
    name: str
    offset: int
    type: RustType


class RustType(NamedTuple):
    kind: Kind
    name: str
    size: int
    alignment: int
    scalar: Scalar | None = None  # of a number or an enum
    members: tuple[Member, ...] = ()  # of a struct or a slice; of an opaque type, those of every variant
    target: RustType | None = None  # the element, or what is pointed to
    is_mutable: bool = False
    variants: tuple[tuple[str, int], ...] = ()  # of an enum

    @property
    def length(self) -> int:
        """Of an array."""
        assert self.target
        return self.size // (self.target.size or 1)

    @property
    def extents(self) -> list[int]:
        """Those of an array, and of the arrays that are its elements."""
        type = self.unwrapped
        return [type.length, *type.target.extents] if type.kind == "array" and type.target else []

    @property
    def innermost(self) -> RustType:
        """What is left without those."""
        type = self.unwrapped
        return type.target.innermost if type.kind == "array" and type.target else type

    @property
    def unwrapped(self) -> RustType:
        """Without the cells, atomics and tuple structs that hold only one value."""
        held = [each for each in self.members if each.type.size]
        is_wrapper = self.kind == "struct" and len(held) == 1 and held[0].type.size == self.size
        return held[0].type.unwrapped if is_wrapper and (self.has_cells or held[0].name == "0") else self

    @property
    def is_disjoint_slice(self) -> bool:
        return self.kind == "slice" and not self.name.startswith(("&", "*"))

    def parts(self) -> Iterator[RustType]:
        """Itself, and all that it holds by value."""
        yield self
        if self.kind == "array" and self.target:
            yield from self.target.parts()
        elif self.kind != "slice":
            for member in self.members:
                yield from member.type.parts()

    @property
    def holds_addresses(self) -> bool:
        return any(part.kind in ("slice", "reference", "pointer", "code") for part in self.parts())

    @property
    def has_cells(self) -> bool:
        """Whether it can change behind a shared reference."""
        return any(part.name.startswith("UnsafeCell<") for part in self.parts())

    @property
    def has_non_zero(self) -> bool:
        return any(part.name.startswith("NonZero<") for part in self.parts())

    def as_data(self) -> dict[str, Any]:
        return {
            **self._asdict(),
            "scalar": self.scalar and self.scalar.name,
            "members": [[name, offset, type.as_data()] for name, offset, type in self.members],
            "target": self.target and self.target.as_data(),
            "variants": [*map(list, self.variants)],
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> RustType:
        return cls(**data)._replace(
            scalar=data["scalar"] and Scalar[data["scalar"]],
            members=tuple(Member(name, offset, cls.from_data(type)) for name, offset, type in data["members"]),
            target=data["target"] and cls.from_data(data["target"]),
            variants=tuple((name, value) for name, value in data["variants"]),
        )
