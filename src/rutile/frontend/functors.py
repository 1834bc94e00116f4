"""An instance of a plain class with a `__call__`, which has been passed to the kernel."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from rutile.frontend.values import Value


@dataclass(frozen=True, eq=False)
class Functor(Value):
    python_class: type
    attributes: Mapping[str, Value]

    @property
    def parts(self) -> Sequence[Value]:
        return tuple(self.attributes.values())

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Functor(self.python_class, dict(zip(self.attributes, parts, strict=True)))

    @property
    def structure(self) -> Hashable:
        return self.python_class, tuple(self.attributes)

    def __str__(self) -> str:
        return f"an object of type `{self.python_class.__name__}`"
