"""What the compiler is told about a launch's arguments. Equal signatures share one compiled kernel."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from rutile.ir.types import Promise
from rutile.language.numbers import NumberType


class ArraySpec(NamedTuple):
    dtype: NumberType
    rank: int
    borrowed: bool = False  # annotated as read-only
    promise: Promise | None = None


class TupleSpec(NamedTuple):
    items: tuple[Spec, ...]


@dataclass(frozen=True)
class ConstantSpec:
    key: Hashable
    value: object = field(compare=False)


Spec = NumberType | ArraySpec | TupleSpec | ConstantSpec

Signature = tuple[Spec, ...]
"""A spec for each parameter. The kernel's arrays, and likewise its scalars, are the leaves in depth-first order."""
