"""Values that stand for one of several things, or perhaps for nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rutile.diagnostics.span import Label
from rutile.frontend.values.leaves import Number, Value


@dataclass(frozen=True, eq=False)
class Union(Value):
    """`choices[tag]`, where each choice is of another kind. One that has been ruled out is `ABSENT`."""

    tag: Number
    choices: tuple[Value, ...]
    origins: tuple[Label, ...] = ()  # where each came from, for messages

    @property
    def parts(self) -> Sequence[Value]:
        return self.tag, *self.choices

    def with_parts(self, parts: Sequence[Value]) -> Value:
        tag, *choices = parts
        assert isinstance(tag, Number)
        return Union(tag, tuple(choices), self.origins)

    def __str__(self) -> str:
        return " or ".join(str(choice) for _, choice in choices_of(self))


def choices_of(value: Value) -> list[tuple[int, Value]]:
    """What the value may be, each with its tag."""
    return (
        [pair for pair in enumerate(value.choices) if pair[1] is not ABSENT]
        if isinstance(value, Union)
        else [(0, value)]
    )


@dataclass(frozen=True, eq=False)
class IfSet(Value):
    """What a loop variable holds after a loop that may have been empty. Reading it checks `is_set`."""

    value: Value
    is_set: Value

    @property
    def parts(self) -> Sequence[Value]:
        return self.value, self.is_set

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return IfSet(*parts)

    def __str__(self) -> str:
        return str(self.value)


ABSENT = Value()
"""No value. Where it meets one, they make an `IfSet`."""


@dataclass(frozen=True, eq=False)
class Unusable(Value):
    """What a variable holds where branches that disagree about it meet. Only reading it is an error."""

    reason: str
    help: str
    labels: tuple[Label, ...] = ()


UNSET = Unusable("may be unset here", "give it a value on every path: for example, before the `if` or the loop")
