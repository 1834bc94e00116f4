"""A tuned kernel with a grid or a shape, ready for its arguments."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.devices.script import Shortcut
from rutile.diagnostics.errors import Error, LaunchError
from rutile.runtime.audit import Audit
from rutile.runtime.autotune.candidates import Args, Candidate, Kwargs, call_with
from rutile.runtime.autotune.choosing import Choice, Memory
from rutile.runtime.autotune.keys import Reader
from rutile.runtime.example import Example
from rutile.runtime.launch import Launch
from rutile.runtime.shortcuts.arrays import outline
from rutile.runtime.shortcuts.table import remember
from rutile.runtime.work import Work

if TYPE_CHECKING:
    from rutile.runtime.operations.operation import Operation

_MOST_OUTLINES = 1024
_MOST_FOR_AN_OUTLINE = 8

_Result = TypeVar("_Result")


class _Repeat(NamedTuple):
    """A winner's shortcut. It checks shapes, dtypes, constants, globals and the device, so all of the default key."""

    candidate: Candidate
    extent: object
    shortcut: Shortcut
    attempt: Callable[..., bool | None]  # None if it launched


@dataclass
class Tuner:
    """What the launches of one tuned kernel share."""

    candidates: Sequence[Candidate]
    signature: inspect.Signature  # without the tuned parameters
    read_key: Reader | None
    memory: Memory
    repeats: dict[Hashable, Sequence[_Repeat]] = field(default_factory=dict)


class TunedLaunch:
    """What `tuned[blocks]` and `tuned.over(shape)` give. The first call with each key times the candidates."""

    def __init__(self, tuner: Tuner, extent: tuple[int, ...] | Callable[..., object], is_shape: bool) -> None:
        self._tuner, self._extent, self._is_shape = tuner, extent, is_shape
        self._entry: Callable[..., None] = self._first_entry

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...

    else:
        __call__ = property(operator.attrgetter("_entry"))

    def defer(self, /, *args: Any, **kwargs: Any) -> Operation[None]:
        """As `Launch.defer`. It tunes, if needed, when the operation is run or recorded."""
        from rutile.runtime.operations.steps import Deferred  # which a plain launch has no need of

        return Deferred(self._work, args, kwargs)

    def _work(self, args: Args, kwargs: Kwargs) -> Work | None:
        def work(candidate: Candidate) -> Work | None:
            return self._launch_of(candidate, args, kwargs)._work(*candidate.filled(args, kwargs))

        return self._apply(work, args, kwargs, tunes=True)[0]

    def winner(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The settings that a launch with these arguments uses. It tunes if needed, and changes no argument."""
        return dict(self._checked_winner(args, kwargs).settings)

    def check(self, /, *args: Any, **kwargs: Any) -> Ledger:
        """As `Launch.check`: of the winner if one is known, else of the first candidate that fits. Nothing is run."""
        return self._ask(Launch.check, args, kwargs)

    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        """As `Launch.compile`: of the winner if one is known, else of the first candidate that fits."""
        compiled = self._ask(Launch.compile, args, kwargs)
        example = cast(Example, compiled._saver)
        compiled._saver = example._replace(tuned=frozenset(name for _, name, _ in self._tuner.candidates[0].parameters))
        return compiled

    def resident_blocks(self, /, *args: Any, **kwargs: Any) -> int:
        """As `Launch.resident_blocks`: of the winner if one is known, else of the first candidate that fits."""
        return self._ask(Launch.resident_blocks, args, kwargs)

    def audit(self, reference: Callable[..., object], /, *args: Any, **kwargs: Any) -> Ledger:
        """As `Launch.audit`, of the winner. Like a launch, `reference` takes none of the tuned parameters."""
        winner = self._checked_winner(args, kwargs)
        launch = self._launch_of(winner, args, kwargs)
        plan = launch._plan(*winner.filled(args, kwargs))

        def run(*args: Any, **kwargs: Any) -> None:
            launch._launch(*winner.filled(args, kwargs))

        given = self._tuner.signature.bind(*args, **kwargs)
        audit = Audit(run, launch.grid, plan.variant.program, given, plan.arguments.arrays, plan.mutable)
        return Ledger({**plan.ledger(), **audit.rows(reference)})

    def _checked_winner(self, args: Args, kwargs: Kwargs) -> Candidate:
        def checked(candidate: Candidate) -> Candidate:
            self._call(Launch.check, candidate, args, kwargs)
            return candidate

        return self._apply(checked, args, kwargs, tunes=True)[0]

    def _ask(self, method: Callable[..., _Result], args: Args, kwargs: Kwargs) -> _Result:
        return self._apply(lambda candidate: self._call(method, candidate, args, kwargs), args, kwargs, tunes=False)[0]

    def _call(self, method: Callable[..., _Result], candidate: Candidate, args: Args, kwargs: Kwargs) -> _Result:
        launch, (args, kwargs) = self._launch_of(candidate, args, kwargs), candidate.filled(args, kwargs)
        return method(launch, *args, **kwargs)

    def _apply(
        self, action: Callable[[Candidate], _Result], args: Args, kwargs: Kwargs, *, tunes: bool
    ) -> tuple[_Result, bool]:
        tuner, has_fixed_grid = self._tuner, not (self._is_shape or callable(self._extent))
        try:
            if has_fixed_grid and len({each.kernel._options.cluster for each in tuner.candidates}) > 1:
                raise LaunchError(
                    "with a fixed grid, a larger `cluster` means fewer clusters, and could win by leaving work undone: "
                    "give the grid as a function, as in `tuned[lambda cluster: rows * cluster]`"
                )
            read_key = tuner.read_key
            key = read_key(args, kwargs) if read_key else (self._is_shape, self._extent_of(tuner.candidates[0]))
            launch_of = functools.partial(self._launch_of, args=args, kwargs=kwargs)
            known = tuner.candidates, tuner.memory, launch_of, has_fixed_grid
            return Choice(*known, key, not read_key, args, kwargs).apply(action, tunes=tunes)
        except Error as error:
            raise error.with_traceback(None) from None

    def _extent_of(self, candidate: Candidate) -> Any:
        if callable(self._extent):
            return call_with(self._extent, candidate.settings, "the shape" if self._is_shape else "the grid")
        return self._extent

    def _launch_of(self, candidate: Candidate, args: Args, kwargs: Kwargs) -> Launch:
        """Only a tile kernel's depends on the arguments."""
        extent = self._extent_of(candidate)
        return candidate.kernel.over(extent) if self._is_shape else candidate.kernel[extent]

    def _first_entry(self, /, *args: Any, **kwargs: Any) -> None:
        self._launch(args, kwargs)

    def _launch(self, args: Args, kwargs: Kwargs) -> None:
        """By another shortcut than the latest, or else in full."""
        tuner, is_fixed = self._tuner, not callable(self._extent)
        key = tuner.read_key and tuner.read_key(args, kwargs)
        place = self._is_shape, is_fixed and self._extent, key, *map(outline, (*args, *kwargs.values()))
        known = tuner.repeats.get(place, ())
        for repeat in known:
            if is_fixed or self._extent_of(repeat.candidate) == repeat.extent:
                all_args, all_kwargs = repeat.candidate.filled(args, kwargs)
                if not repeat.attempt(*all_args, **all_kwargs):
                    return self._adopt(repeat, key) if is_fixed else None

        def run(candidate: Candidate) -> tuple[Candidate, Shortcut | None]:
            return candidate, self._launch_of(candidate, args, kwargs)._run(*candidate.filled(args, kwargs))

        (candidate, shortcut), is_winner = self._apply(run, args, kwargs, tunes=True)
        if shortcut and is_winner:
            repeat = _Repeat(candidate, self._extent_of(candidate), shortcut, shortcut.or_else(lambda *_: True))
            remember(tuner.repeats, place, [repeat, *known[: _MOST_FOR_AN_OUTLINE - 1]], _MOST_OUTLINES)
        return None

    def _adopt(self, repeat: _Repeat, key: object) -> None:
        """Has the next call try this shortcut first."""
        read_key, filled, attempt, miss = self._tuner.read_key, repeat.candidate.filled, repeat.attempt, self._launch

        def entry(*args: Any, **kwargs: Any) -> None:
            all_args, all_kwargs = filled(args, kwargs)
            if (read_key and read_key(args, kwargs) != key) or attempt(*all_args, **all_kwargs):
                miss(args, kwargs)

        self._entry = entry if read_key or repeat.candidate.changes_arguments else repeat.shortcut.or_else(miss)

    def __repr__(self) -> str:
        return f"<Tuned launch {'over' if self._is_shape else 'with the grid'} {self._extent}>"
