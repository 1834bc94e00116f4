"""What the compiler is told about a launch's arguments. Equal signatures share one compiled kernel."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from rutile.ir.types import Promise
from rutile.language.layouts import ElementType
from rutile.language.numbers import NumberType


class ArraySpec(NamedTuple):
    dtype: ElementType
    rank: int
    borrowed: bool = False  # annotated as read-only
    promise: Promise | None = None


class RecordSpec(NamedTuple):
    """A record, a tuple or a list."""

    python_class: type
    items: tuple[Spec, ...]


@dataclass(frozen=True)
class ConstantSpec:
    key: Hashable
    value: object = field(compare=False)


Spec = NumberType | ArraySpec | RecordSpec | ConstantSpec

Signature = tuple[Spec, ...]
"""A spec for each parameter. The kernel's arrays, and likewise its scalars, are the leaves in depth-first order."""
