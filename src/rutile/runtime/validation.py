"""Validates what a proof assumes about the entries of arrays: `Distinct`, `Ascending`, and limits on their size.

Host arrays are read here and now. A device array is read by a kernel ahead of the launch on its stream, so that nothing
waits; that kernel leaves a verdict for the launch's gate (`compiler/gate.py`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rutile.compiler import gate
from rutile.devices.base import Device
from rutile.diagnostics.errors import LaunchError
from rutile.ir.types import Promise
from rutile.language import atomic, grid
from rutile.language.annotations import Array, MutArray
from rutile.language.helpers import cdiv, unroll
from rutile.language.numbers import i64, of_dtype, u32, u64
from rutile.runtime import own_kernels
from rutile.runtime.arguments import ArrayArgument
from rutile.runtime.arrays import ArrayInfo

_MOST_BLOCKS = 4096


class Claim(NamedTuple):
    """What must hold of one 1-D array of integers."""

    position: int
    name: str
    info: ArrayInfo
    promise: Promise | None
    limit: int | None  # no entry is further from 0

    @property
    def is_for_device(self) -> bool:
        return self.info.device is not None


def claims(arrays: Sequence[ArrayArgument], limit: int | None = None) -> list[Claim]:
    return [
        Claim(position, array.name, array.info, array.promise, limit)
        for position, array in enumerate(arrays)
        if array.promise
    ]


def check_on_host(claims: Sequence[Claim]) -> None:
    """Raises a `LaunchError` for a false claim about a host array. It passes over the others."""
    for _, name, info, promise, limit in (claim for claim in claims if not claim.is_for_device):
        values = info.as_numpy()
        if limit is not None and len(wrong := np.flatnonzero((values < -limit) | (values > limit))):
            raise LaunchError(gate.beyond_limit(name).format(wrong[0], values[wrong[0]], limit))
        if promise and (pair := _first_repeat(values) if promise == "distinct" else _first_descent(values)):
            first, second = pair
            raise LaunchError(gate.broken_promise(name, promise).format(first, values[first], second, values[second]))


def _first_repeat(values: np.ndarray[Any, Any]) -> tuple[int, int] | None:
    ordered = np.sort(values)
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return None
    first, second = np.flatnonzero(values == repeated[0])[:2]
    return first, second


def _first_descent(values: np.ndarray[Any, Any]) -> tuple[int, int] | None:
    wrong = np.flatnonzero(values[:-1] > values[1:])
    return (wrong[0], wrong[0] + 1) if len(wrong) else None


@contextmanager
def check_on_device(
    claims: Sequence[Claim], device: Device, stream: int, saved: Mapping[tuple[str, ...], Any] | None = None
) -> Iterator[ArrayInfo]:
    """Queues the checks on the stream, and gives the verdict, which lasts for what is queued inside the `with`.

    `saved` has the validators of a loaded kernel, by what they check and by the types of their entries and table.
    """

    def enqueue(checks: str, *arguments: object) -> None:
        types = (str(of_dtype(each.dtype)) for each in arguments if isinstance(each, ArrayInfo))
        own_kernels.enqueue(
            saved[checks, *types] if saved else VALIDATORS[checks], blocks, (verdict, *arguments), stream
        )

    with _zeros(device, stream, gate.VERDICT_WORDS, i64) as verdict:
        for position, _, entries, promise, limit in claims:
            count, code = entries.shape[0], gate.broken_promise_code(position)
            blocks = min(cdiv(count, own_kernels.THREADS), _MOST_BLOCKS)
            if limit is not None:
                low, high = max(-limit, -(2**63)), min(limit, 2**64 - 1)
                enqueue("limit", gate.beyond_limit_code(position), entries, low, high)
            if promise == "ascending":
                enqueue("ascending", code, entries)
            elif promise == "distinct":
                slots = 2 << max(count - 1, 0).bit_length()  # a power of two, and at most half full
                with _zeros(device, stream, slots, u32 if count < 2**32 else i64) as table:
                    enqueue("distinct", code, entries, table)
        yield verdict


@contextmanager
def _zeros(device: Device, stream: int, count: int, type: type) -> Iterator[ArrayInfo]:
    dtype, where = np.dtype(type), device if device.is_gpu else None
    with device.scratch(count * dtype.itemsize, stream) as address:
        yield ArrayInfo(None, address, (count,), (dtype.itemsize,), dtype, where)


def _validate_limit(verdict: MutArray[i64], code: int, entries: Array[Any], low: i64, high: u64) -> None:
    for at in grid.stride(len(entries)):
        if not low <= entries[at] <= high:
            _reject(verdict, code, at, entries[at], high)


def _validate_ascending(verdict: MutArray[i64], code: int, entries: Array[Any]) -> None:
    for at in grid.stride(len(entries) - 1):
        if entries[at] > entries[at + 1]:
            _reject(verdict, code, at, entries[at], at + 1, entries[at + 1])


def _validate_distinct(verdict: MutArray[i64], code: int, entries: Array[Any], table: MutArray[Any]) -> None:
    """Each entry takes the first free slot from its hash on, with its position plus 1.

    A slot never changes hands and equal entries walk the same slots, so of two such, one meets the other.
    """
    mask = len(table) - 1
    for at in grid.stride(len(entries)):
        entry = entries[at]
        slot = _hash(entry) & mask
        while holder := atomic.compare_exchange(table, slot, 0, at + 1):
            other = int(holder) - 1
            if entries[other] == entry:
                _reject(verdict, code, min(at, other), entry, max(at, other), entry)
                return
            slot = (slot + 1) & mask


VALIDATORS: dict[str, Callable[..., None]] = {
    "limit": _validate_limit,
    "ascending": _validate_ascending,
    "distinct": _validate_distinct,
}
"""Their parameters are part of the format of saved kernels."""


def _hash(entry: Any) -> int:
    """SplitMix64's mixing step, in which every bit of the entry reaches every bit of the result."""
    bits = u64(entry)
    bits = (bits ^ bits >> 30) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * u64(0x94D049BB133111EB)
    return int(bits ^ bits >> 31)


def _reject(verdict: MutArray[i64], code: int, *numbers: Any) -> None:
    """The first thread to come here writes the verdict."""
    if atomic.load(verdict, 0) == 0 and atomic.compare_exchange(verdict, 0, 0, code) == 0:
        for at in unroll(range(len(numbers))):
            atomic.store(verdict, 1 + at, numbers[at])
