"""The range of each operation on terms, from the ranges of its operands."""

from collections.abc import Sequence
from typing import Any

Interval = tuple[int, int]

CONDITIONS = frozenset(("nonnegative", "zero", "nonzero", "all", "any"))


def of(op: str, data: Any, operands: Sequence[Interval]) -> Interval:
    if op == "sum":
        low = high = data[0]
        for factor, (least, most) in zip(data[1], operands, strict=True):
            low += factor * (least if factor > 0 else most)
            high += factor * (most if factor > 0 else least)
        return low, high
    if op in CONDITIONS:
        return 0, 1
    if op == "product":
        low = high = 1
        for least, most in operands:
            corners = low * least, low * most, high * least, high * most
            low, high = min(corners), max(corners)
        return low, high
    if op == "choice":
        return hull(operands[1:])
    if op == "wrap":
        return operands[0] if fits(operands[0], data.limits) else (data.limits[0], data.limits[-1])
    if op == "lookup":
        entries: Interval = data.range_of(operands[0])
        return entries
    if op == "power":
        low, high = operands[0]
        return (1 << low, 1 << high) if low >= 0 and high < 64 else (0, 1 << max(min(high, 63), 0))
    return (_quotient if op == "div" else _remainder)(*operands) if op in ("div", "mod") else _bitwise(op, *operands)


def of_entries(entries: Sequence[int], positions: Interval) -> Interval:
    reached = entries[max(positions[0], 0) : max(positions[1] + 1, 0)] or entries
    return min(reached), max(reached)


def hull(intervals: Sequence[Interval]) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def fits(interval: Interval, limits: range) -> bool:
    return limits.start <= interval[0] and interval[1] < limits.stop


def _quotient(a: Interval, b: Interval) -> Interval:
    divisors = [divisor for divisor in (*b, -1, 1) if b[0] <= divisor <= b[1]]
    corners = [dividend // divisor if divisor else 0 for dividend in a for divisor in divisors]
    corners += [0] * (b[0] <= 0 <= b[1])
    return min(corners), max(corners)


def _remainder(a: Interval, b: Interval) -> Interval:
    low, high = min(b[0] + 1, 0), max(b[1] - 1, 0)
    return low, min(high, a[1]) if a[0] >= 0 else high


def _bitwise(op: str, a: Interval, b: Interval) -> Interval:
    if op == "and" and (a[0] >= 0 or b[0] >= 0):
        return 0, min(high for low, high in (a, b) if low >= 0)
    size = 1 << max(end.bit_length() for end in (*a, *b))
    return 0 if a[0] >= 0 and b[0] >= 0 else -size, size - 1
