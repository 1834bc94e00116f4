"""The shortcuts of one kernel with one set of options, and when another is worth writing."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from rutile.devices.script import Shortcut
from rutile.ir.ops import Dim3
from rutile.runtime.parameters import Parameters
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.arrays import outline
from rutile.runtime.shortcuts.reach import Reach

_MOST_FAMILIES = 1024
_MOST_IN_A_FAMILY = 8
_RETRY_PERIOD = 128  # in missed launches, once a family has had its share of attempts

# How many launches must miss before a shortcut is written for the next, as writing costs as much as several.
_EXACT_PATIENCE = 1
_FLEXIBLE_PATIENCE = 3
_FLEXIBLE_RELIEF = 8  # how much longer an exact one can wait where a flexible one may serve

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

Args = Sequence[object]
Kwargs = Mapping[str, object]


class _Member(NamedTuple):
    shortcut: Shortcut
    attempt: Callable[..., bool | None]  # None if it launched


class _Family:
    """The shortcuts for launches that look alike at a glance. They may still differ, as in alignment or a `Const`."""

    __slots__ = ("members", "misses")

    def __init__(self) -> None:
        self.members: Sequence[_Member] = ()
        self.misses = 0

    def launch(self, args: Args, kwargs: Kwargs, tried: Shortcut | None = None) -> Shortcut | None:
        for shortcut, attempt in self.members:
            if shortcut is not tried and not attempt(*args, **kwargs):
                return shortcut
        return None

    def is_due(self, patience: int) -> bool:
        late = self.misses - patience
        return late >= 0 and (late < _MOST_IN_A_FAMILY or late % _RETRY_PERIOD == 0)

    def add(self, shortcut: Shortcut | None) -> Shortcut | None:
        if shortcut:
            member = _Member(shortcut, shortcut.or_else(lambda args, kwargs: True))
            self.members = [member, *self.members[: _MOST_IN_A_FAMILY - 1]]
        return shortcut


class Shortcuts:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._exact: dict[Hashable, _Family] = {}
        self._flexible: dict[Hashable, _Family] = {}

    def launch(
        self,
        grid: Dim3,
        block: Dim3,
        args: Args,
        kwargs: Kwargs,
        in_full: Callable[[Args, Kwargs], Plan | None],
        tried: Shortcut | None,
    ) -> Shortcut | None:
        """Runs the launch by the quickest way known. Gives an exact shortcut that can repeat it, if there is one."""
        values = (*args, *kwargs.values()) if kwargs else args
        exact = _family(self._exact, (grid, block, *kwargs, *map(outline, values)))
        if shortcut := exact.launch(args, kwargs, tried):
            return shortcut
        flexible = _family(self._flexible, (block, *kwargs, *map(id, map(type, values))))
        if exact.is_due(_EXACT_PATIENCE * (_FLEXIBLE_RELIEF if flexible.members else 1)):
            if not (plan := in_full(args, kwargs)):
                return None
            reach = Reach.SCALARS if exact.members else Reach.ADDRESSES
            shortcut = exact.add(self._write(plan, args, kwargs, reach))
        elif not flexible.launch((grid, args), kwargs):
            if not (plan := in_full(args, kwargs)):
                return None
            if flexible.is_due(_FLEXIBLE_PATIENCE):
                flexible.add(self._write(plan, args, kwargs, Reach.SHAPES))
            flexible.misses += 1
        exact.misses += 1
        return shortcut

    def _write(self, plan: Plan, args: Args, kwargs: Kwargs, reach: Reach) -> Shortcut | None:
        from rutile.runtime.shortcuts.writing import write  # which a first launch has no need of

        return write(plan, self._parameters, args, kwargs, reach)


def _family(families: dict[Hashable, _Family], key: Hashable) -> _Family:
    return families.get(key) or remember(families, key, _Family(), _MOST_FAMILIES)


def remember(known: dict[_Key, _Value], key: _Key, value: _Value, most: int) -> _Value:
    """Forgetting all at once needs no lock, and no bookkeeping on a hit."""
    if len(known) >= most:
        known.clear()
    known[key] = value
    return value
