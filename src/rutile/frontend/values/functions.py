"""Functions and generators."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rutile.frontend.source import Definition
from rutile.frontend.values.leaves import Value

if TYPE_CHECKING:
    from rutile.frontend.context import Frame
    from rutile.frontend.variables import Variable


@dataclass(frozen=True, eq=False)
class Closure(Value):
    """A function defined inside a kernel. It sees the variables of `frame` as they are when it is called."""

    definition: Definition
    frame: Frame
    defaults: dict[str, Value]

    @property
    def parts(self) -> Sequence[Value]:
        return tuple(self.defaults.values())

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return replace(self, defaults=dict(zip(self.defaults, parts, strict=True)))

    @property
    def structure(self) -> Hashable:
        return self.definition.node, self.frame

    def __str__(self) -> str:
        return f"`{self.definition.name}`"


@dataclass(frozen=True, eq=False)
class Generator(Value):
    """A generator expression whose first iterable has been evaluated. It sees the variables of `frame`."""

    node: ast.AST
    frame: Frame
    first: Value
    is_fresh: Variable  # deleted when the generator is consumed, which branches and loops then keep track of
    unrolls: bool = False

    @property
    def parts(self) -> Sequence[Value]:
        return (self.first,)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return replace(self, first=parts[0])

    @property
    def structure(self) -> Hashable:
        return self.is_fresh, self.unrolls


@dataclass(frozen=True, eq=False)
class Method(Value):
    """A function with some arguments bound: a method, or a `functools.partial`."""

    function: Value
    arguments: tuple[Value, ...]
    keywords: tuple[str, ...] = ()  # the names of the last arguments

    @property
    def parts(self) -> Sequence[Value]:
        return self.function, *self.arguments

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Method(parts[0], tuple(parts[1:]), self.keywords)

    @property
    def structure(self) -> Hashable:
        return self.function.kind, len(self.arguments), self.keywords
