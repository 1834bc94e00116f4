"""What a `**` parameter holds. A kernel has no dicts, so it can only be passed on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from rutile.diagnostics.errors import CompileError
from rutile.frontend.values import Value


@dataclass(frozen=True, eq=False)
class Keywords(Value):
    given: Mapping[str, Value]

    @property
    def parts(self) -> Sequence[Value]:
        return tuple(self.given.values())

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Keywords(dict(zip(self.given, parts, strict=True)))

    @property
    def structure(self) -> Hashable:
        return tuple(self.given)

    def __str__(self) -> str:
        return "a `**` parameter (which can only be passed on)"


def add_keywords(kwargs: dict[str, Value], name: str | None, value: Value) -> None:
    """Adds `name=value` to a call's keywords, or `**value` if there is no name."""
    more = {name: value} if name else value.given if isinstance(value, Keywords) else None
    if more is None:
        raise CompileError(f"`**` can only pass on a `**` parameter, but this is {value}", help="name each argument")
    if repeated := kwargs.keys() & more.keys():
        raise CompileError(f"the argument `{min(repeated)}` is given twice")
    kwargs.update(more)
