"""The variables of every live frame.

Each path of a branch takes a copy, and each junction asks what differs. Both must cost next to nothing however many
variables there are, so the copies share a tree, in which a change replaces only the nodes above it.
"""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from rutile.frontend.context import Frame
    from rutile.frontend.values import Value

Variable: TypeAlias = tuple["Frame", str]

_Node = dict[int, Any]  # never changed once made; keyed by the high bits of the slots beneath it
_EMPTY: _Node = {}
_SHIFTS = 15, 10, 5, 0


class Variables(MutableMapping[Variable, "Value"]):
    def __init__(self) -> None:
        self._root = _EMPTY
        self._slots: dict[Variable, int] = {}  # this and `_by_slot` only grow, and are shared by all the copies
        self._by_slot: list[Variable] = []

    def copy(self) -> Variables:
        twin = object.__new__(Variables)
        twin._root, twin._slots, twin._by_slot = self._root, self._slots, self._by_slot
        return twin

    def differences(self, other: Variables) -> list[Variable]:
        """The variables that one lacks, or for which the two hold different objects."""
        return [self._by_slot[slot] for slot in _differences(self._root, other._root, len(_SHIFTS))]

    def __getitem__(self, variable: Variable) -> Value:
        slot, node = self._slots[variable], self._root
        for shift in _SHIFTS:
            node = node[slot >> shift]
        return node  # type: ignore[return-value]

    def __setitem__(self, variable: Variable, value: Value) -> None:
        if variable not in self._slots:
            self._slots[variable] = len(self._by_slot)
            self._by_slot.append(variable)
        self._root = _with(self._root, self._slots[variable], value, _SHIFTS)

    def __delitem__(self, variable: Variable) -> None:
        if variable not in self:
            raise KeyError(variable)
        self._root = _with(self._root, self._slots[variable], None, _SHIFTS)

    def __iter__(self) -> Iterator[Variable]:
        return (self._by_slot[slot] for slot in _differences(self._root, _EMPTY, len(_SHIFTS)))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _with(node: _Node, slot: int, value: Value | None, shifts: tuple[int, ...]) -> _Node:
    key = slot >> shifts[0]
    child = _with(node.get(key, _EMPTY), slot, value, shifts[1:]) if shifts[0] else value
    changed = {**node, key: child}
    if not child:
        del changed[key]
    return changed


def _differences(a: _Node, b: _Node, height: int) -> Iterator[int]:
    for key in sorted(a.keys() | b.keys()):
        first, second = a.get(key, _EMPTY), b.get(key, _EMPTY)
        if first is not second:
            yield from _differences(first, second, height - 1) if height > 1 else (key,)
