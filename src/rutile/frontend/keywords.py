"""Binds a call's arguments to parameters. A kernel has no dicts, so a `**` parameter can only be passed on."""

import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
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


def bind(
    name: str, signature: inspect.Signature, args: Sequence[object], kwargs: Mapping[str, Value]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **kwargs)
    except TypeError as error:
        unknown = next((keyword for keyword in kwargs if keyword not in signature.parameters), None)
        help = did_you_mean(unknown, signature.parameters) if unknown else None
        raise CompileError(f"wrong arguments for `{name}`: {error}", help=help) from None
