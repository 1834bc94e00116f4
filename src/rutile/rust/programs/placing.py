"""Finds the memory behind each address that a launch passes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rutile.devices.allocations import Allocation
from rutile.devices.queues import Queue
from rutile.diagnostics.errors import LaunchError
from rutile.runtime import ordering
from rutile.runtime.arrays import ArrayInfo
from rutile.rust.leaves import Leaf
from rutile.rust.programs.kernels import Loaded
from rutile.rust.programs.memory import copy_now, send
from rutile.rust.programs.regions import Region, Regions

_KEPT_ALIGNMENT = 256


class _Span(NamedTuple):
    low: int
    high: int
    position: int  # among the kernel's arrays
    leaf: Leaf


class Written(NamedTuple):
    """A copy of the host's memory that the kernel may change."""

    copy: ArrayInfo
    home: int


@dataclass(eq=False)
class Placement:
    words: list[int] = field(default_factory=list)  # the address and the length of each of the kernel's arrays
    borrows: ordering.Borrows = ordering.Borrows(())  # noqa: RUF009
    read: list[Allocation] = field(default_factory=list)
    written: list[Allocation] = field(default_factory=list)
    to_copy_back: list[Written] = field(default_factory=list)
    can_repeat: bool = True  # for the same addresses, until one of its allocations is freed
    checked_numbers: tuple[Any, ...] | None = None  # the latest to meet the kernel's contract

    def copy_back(self, queue: Queue) -> None:
        for copy, home in self.to_copy_back:
            copy_now(queue, home, copy.address, copy.shape[0], None, copy)


def place(loaded: Loaded, words: Sequence[int], regions: Regions, queue: Queue) -> Placement:
    """`words` has an address and a length for each array leaf. The host's memory is copied to the device."""
    leaves = [leaf for leaf in loaded.instance.leaves if not leaf.scalar]
    placement, spans, on_host = Placement(), list[_Span](), list[_Span]()
    uses: list[tuple[ArrayInfo, bool]] = []
    for position, leaf in enumerate(leaves):
        address, length = words[2 * position], 1 if leaf.length_offset is None else words[2 * position + 1]
        size, writes = length * leaf.element.size, leaf.is_mutable or position in loaded.program.written
        region = regions.around(address)
        if region and region.is_pinned and not (leaf.is_raw or _is_slice_parameter(loaded, leaf)):
            region = None  # the borrow ends when the launch returns, so it is copied as the host's other memory is
        if leaf.is_raw:
            uses += [(region.whole(), writes)] if region else []
            placement.can_repeat &= bool(region or not address)
        elif not size:
            address = address or leaf.element.alignment
        else:
            _check_can_reach(loaded, leaf, address, size, region)
            spans.append(span := _Span(address, address + size, position, leaf))
            if region:
                uses.append((region.part(address, size), writes))
            else:
                on_host.append(span)
        placement.words += address, length
    _check_apart(loaded, spans)
    for position, region in enumerate(loaded.statics, len(leaves)):
        uses.append((region.whole(), position in loaded.program.written))
        placement.words += region.allocation.address, region.allocation.size
    uses += _stage(on_host, placement, queue)

    placement.borrows = ordering.borrows_of([use[0] for use in uses], [at for at, use in enumerate(uses) if use[1]])
    for allocation, _, _, writes in placement.borrows.accesses:
        (placement.written if writes else placement.read).append(allocation)
    return placement


def _check_can_reach(loaded: Loaded, leaf: Leaf, address: int, size: int, region: Region | None) -> None:
    name = f"`{leaf.name}` of `{loaded.instance.name}`"
    if region:
        if complaint := region.overrun(address, size):
            raise LaunchError(f"{name} {complaint}")
        if region.device is not loaded.device and not region.is_pinned:
            raise LaunchError(f"{name} is on {region.device.name}, but the launch is on {loaded.device.name}")
    elif not address or leaf.type.is_disjoint_slice or _is_slice_parameter(loaded, leaf):
        raise LaunchError(f"{name} is at {address:#x}, which is not in the device's memory, or has been freed")
    elif leaf.element.holds_addresses:
        raise LaunchError(
            f"{name} is a `{leaf.type.name}` that borrows the host's memory, and that holds addresses itself, so it "
            "cannot be copied to the device: capture plain values, as a `move` closure does, or pass a buffer"
        )
    if address % leaf.element.alignment:
        raise LaunchError(f"{name} is at {address:#x}, which is not aligned to {leaf.element.alignment} bytes")


def _is_slice_parameter(loaded: Loaded, leaf: Leaf) -> bool:
    return loaded.instance.parameters[leaf.parameter].type.kind == "slice"


def _check_apart(loaded: Loaded, spans: Sequence[_Span]) -> None:
    """Rust's borrows see to this, but for launches that are raw or whose buffers are."""
    for one, other in itertools.permutations(spans, 2):
        if one.leaf.type.is_mutable and one.low < other.high and other.low < one.high:
            raise LaunchError(
                f"`{one.leaf.name}` of `{loaded.instance.name}` is mutable, but it shares memory with "
                f"`{other.leaf.name}`: pass a copy of one"
            )


def _stage(spans: Sequence[_Span], placement: Placement, queue: Queue) -> list[tuple[ArrayInfo, bool]]:
    """Spans that overlap share one copy, so that an atomic which is borrowed twice stays one atomic."""
    groups: list[list[_Span]] = []
    for span in sorted(spans, key=lambda span: span.low):
        if groups and span.low < max(each.high for each in groups[-1]):
            groups[-1].append(span)
        else:
            groups.append([span])
    uses = []
    for group in groups:
        low, high = group[0].low, max(span.high for span in group)
        region = Region(queue.device.allocate(low % _KEPT_ALIGNMENT + high - low, queue), queue.device)
        shift = region.end - high
        send(queue, region.part(low + shift, high - low), low)
        for span in group:
            placement.words[2 * span.position] += shift
            uses.append((copy := region.part(span.low + shift, span.high - span.low), span.leaf.is_mutable))
            placement.to_copy_back += [Written(copy, span.low)] * span.leaf.is_mutable
        placement.can_repeat = False
    return uses
