"""The shortcuts of one kernel with one set of options, and when another is worth writing."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from rutile.devices.script import Shortcut
from rutile.runtime.parameters import Parameters
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.arrays import outline

_MOST_FAMILIES = 1024
_MOST_IN_A_FAMILY = 8
_RETRY_PERIOD = 128  # in planned launches, once a family has had its share of attempts

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class _Member(NamedTuple):
    shortcut: Shortcut
    attempt: Callable[..., bool | None]  # None if it launched


def _missed(args: object, kwargs: object) -> bool:
    return True


class Family:
    """The launches that look alike at a glance. They may still differ, as in strides, alignment or a `Const`."""

    __slots__ = ("_members", "_planned")

    def __init__(self) -> None:
        self._members: Sequence[_Member] = ()
        self._planned = 0

    def launch(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Shortcut | None:
        """Gives the shortcut that has run the launch, if any could."""
        for shortcut, attempt in self._members:
            if not attempt(*args, **kwargs):
                return shortcut
        return None

    def learn(
        self, plan: Plan, parameters: Parameters, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> Shortcut | None:
        """Writing one costs as much as several launches, so it waits until this kind has come twice."""
        self._planned += 1
        if not (1 < self._planned <= 1 + _MOST_IN_A_FAMILY or self._planned % _RETRY_PERIOD == 0):
            return None
        from rutile.runtime.shortcuts.writing import write

        if shortcut := write(plan, parameters, args, kwargs, widens=bool(self._members)):
            self._members = [_Member(shortcut, shortcut.or_else(_missed)), *self._members[: _MOST_IN_A_FAMILY - 1]]
        return shortcut


class Shortcuts:
    def __init__(self) -> None:
        self._families: dict[Hashable, Family] = {}

    def family(self, place: Hashable, args: Sequence[object], kwargs: Mapping[str, object]) -> Family:
        """`place` is the grid and the block."""
        key = place, *kwargs, *map(outline, (*args, *kwargs.values()))
        return self._families.get(key) or remember(self._families, key, Family(), _MOST_FAMILIES)


def remember(known: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> _Value:
    """Forgetting all at once needs no lock, and no bookkeeping on a hit."""
    if len(known) >= most:
        known.clear()
    known[key] = value
    return value
