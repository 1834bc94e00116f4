"""What the compiler is told about a launch's arguments. Equal signatures share one compiled kernel."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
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
    """A record, a tuple, a list, or a callable object."""

    python_class: type
    items: tuple[Spec, ...]
    attributes: tuple[str, ...] | None = None  # for a callable object, the name of each item


@dataclass(frozen=True)
class ConstantSpec:
    key: Hashable
    value: object = field(compare=False)


@dataclass(frozen=True)
class CapturedSpec:
    """A number that a function among the arguments holds. It is passed either way, but once pinned is a constant."""

    type: NumberType
    value: object = field(compare=False)
    is_pinned: bool = False


@dataclass(frozen=True)
class FunctionSpec:
    """A function with its captures, and then its defaults, as `items`."""

    key: Hashable
    function: FunctionType = field(compare=False)  # a twin that holds none of them, so as not to keep arrays alive
    captures: tuple[str, ...]
    defaults: tuple[str, ...]
    items: tuple[Spec, ...]


@dataclass(frozen=True)
class MethodSpec:
    """A function, and then the arguments that are bound to it, as `items`. The last of those go by `keywords`."""

    keywords: tuple[str, ...]
    items: tuple[Spec, ...]


Spec = NumberType | ArraySpec | RecordSpec | ConstantSpec | CapturedSpec | FunctionSpec | MethodSpec

Signature = tuple[Spec, ...]
"""A spec for each parameter. The kernel's arrays, and likewise its scalars, are the leaves in depth-first order."""


def captured_numbers(specs: Sequence[Spec]) -> Iterator[object]:
    for spec in specs:
        if isinstance(spec, CapturedSpec):
            yield spec.value
        elif isinstance(spec, RecordSpec | FunctionSpec | MethodSpec):
            yield from captured_numbers(spec.items)


def pinned(signature: Signature, positions: Collection[int]) -> Signature:
    """The signature with some of its `captured_numbers` pinned."""
    counter = itertools.count()

    def visit(spec: Spec) -> Spec:
        if isinstance(spec, CapturedSpec):
            return replace(spec, is_pinned=next(counter) in positions)
        if isinstance(spec, RecordSpec):
            return spec._replace(items=tuple(map(visit, spec.items)))
        return (
            replace(spec, items=tuple(map(visit, spec.items))) if isinstance(spec, FunctionSpec | MethodSpec) else spec
        )

    return tuple(map(visit, signature))
