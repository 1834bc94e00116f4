"""Turns the records that threads printed into text on the standard output."""

import sys
from collections.abc import Sequence

from rutile.codegen import abi
from rutile.devices.faults import decode_number

_SITE_MASK = (1 << abi.SITE_BITS) - 1


def read_records(words: Sequence[int], start: int, sites: Sequence[abi.PrintSite]) -> tuple[str, int]:
    """The text of the complete records from `start` on, and where the next record begins."""
    printed = []
    while start < len(words) and (header := words[start]):
        text, types = sites[(header & _SITE_MASK) - 1]
        numbers = [decode_number(type, words[at]) for at, type in enumerate(types, start + 1)]
        printed.append((header >> abi.SITE_BITS, text.render(numbers)))
        start += 1 + len(types)
    return "".join(text for _, text in sorted(printed, key=lambda record: record[0])), start


def show(text: str, dropped: int = 0) -> None:
    if text:
        print(text, end="")
    if dropped:
        size = abi.PRINT_WORDS * 8 >> 20
        print(f"rutile: dropped {dropped:,} prints, for which a buffer of {size} MiB had no room", file=sys.stderr)
