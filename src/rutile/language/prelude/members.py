"""Finding the member of an enum that has a value."""

from typing import Any

from rutile.language.primitives import check


def search(members: tuple[Any, ...], value: Any, message: str) -> Any:
    for member in members:
        if member.value == value:
            return member
    check(False, ValueError, message)
    return members[0]


def check_value(value: Any, runs: tuple[tuple[int, int], ...], message: str) -> None:
    """`runs` has the first and the last of each run of consecutive values."""
    is_known = False
    for first, last in runs:
        is_known |= (first <= value) & (value <= last)
    check(is_known, ValueError, message, value)


def flag_value(value: int, mask: int, keeps: bool, conforms: bool, message: str) -> int:
    """The value of `cls(value)`, for a class of flags whose members have the bits in `mask`."""
    if conforms:
        return value & mask
    every_bit = (1 << mask.bit_length()) - 1
    is_known = ~every_bit <= value <= every_bit and not value & (every_bit ^ mask)
    if not keeps:
        check(is_known, ValueError, message, value)
    if value >= 0:
        return value
    if not is_known:
        check(value >= -(2**62), OverflowError, "the flag {} needs more than 64 bits", value)
        return value + max(every_bit + 1, 1 << value.bit_length())
    return value + every_bit + 1
