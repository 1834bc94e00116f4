"""How a member of an enum is held at run time: as its value if all are 64-bit integers, else as its position."""

import enum
import functools
from collections.abc import Mapping

from rutile.ir.types import Scalar


@functools.lru_cache(maxsize=256)
def members(cls: type[enum.Enum]) -> tuple[enum.Enum, ...]:
    """Every named member once, with the combinations of flags that iterating over the class leaves out."""
    return tuple({id(member): member for member in cls.__members__.values()}.values())


@functools.lru_cache(maxsize=256)
def is_held_as_value(cls: type[enum.Enum]) -> bool:
    return all(
        type(member.value) is int
        and member.value in Scalar.I64.limits
        and (not isinstance(member, int) or int(member) == member.value)
        for member in members(cls)
    )


def code_of(member: enum.Enum) -> int | None:
    """None for a flag or an integer that does not fit 64 bits."""
    if is_held_as_value(type(member)):
        return int(member.value) if member.value in Scalar.I64.limits else None
    if isinstance(member, int | enum.Flag):
        return None
    return next(position for position, other in enumerate(members(type(member))) if other is member)


@functools.lru_cache(maxsize=256)
def by_code(cls: type[enum.Enum]) -> Mapping[int, enum.Enum]:
    return {code: member for member in members(cls) if (code := code_of(member)) is not None}


def all_have_codes(cls: type[enum.Enum]) -> bool:
    return len(by_code(cls)) == len(members(cls))
