"""What `rt.autotune` makes of a tile kernel."""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack, cast

from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.diagnostics.errors import LaunchError
from rutile.language.tile.memory import Out
from rutile.runtime.autotune.candidates import Args, Candidate, Kwargs, Space, candidates_of, signature_of
from rutile.runtime.autotune.choosing import Memory
from rutile.runtime.autotune.kernel import TunedKernel
from rutile.runtime.autotune.keys import Key, reader_for
from rutile.runtime.autotune.launch import TunedLaunch, Tuner
from rutile.runtime.launch import Launch
from rutile.runtime.partitions import partition
from rutile.tile.kernels import Kernel, OptionNames

if TYPE_CHECKING:
    from rutile.runtime.operations.operation import Operation


@dataclass(frozen=True, eq=False)
class _Cutting(Candidate):
    """Its settings for outputs are the shapes of their pieces, and the caller passes those arrays whole."""

    outputs: Sequence[tuple[int, str, Any]]

    def filled(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        args, kwargs = super().filled(args, kwargs)
        for position, name, shape in self.outputs:
            if isinstance(args[position] if position < len(args) else kwargs.get(name), Out):
                raise LaunchError(f"the pieces of `{name}` are tuned, so pass the array itself")
            if position < len(args):
                args = (*args[:position], partition(args[position], shape), *args[position + 1 :])
            elif name in kwargs:
                kwargs = {**kwargs, name: partition(kwargs[name], shape)}
        return args, kwargs

    @property
    def changes_arguments(self) -> bool:
        return bool(self.parameters or self.outputs)


class _TunedLaunch(TunedLaunch):
    def _launch_of(self, candidate: Candidate, args: Args, kwargs: Kwargs) -> Launch:
        return cast(Kernel, candidate.kernel)._launch_for(*candidate.filled(args, kwargs))


class TunedTileKernel(TunedKernel):
    """A tile kernel that launches the fastest of its candidates."""

    def __init__(self, base: Kernel, key: Key, space: Space) -> None:
        functools.update_wrapper(self, base._parameters.function, updated=())
        self._base, self._key, self._space = base, key, space
        hints = {name: each.annotation for name, each in base._signature().parameters.items()}
        outputs = {name for name, hint in hints.items() if (typing.get_origin(hint) or hint) is Out}
        candidates = [_cutting(candidate, outputs) for candidate in candidates_of(base, space)]
        whole = signature_of(base)
        passed = [each for name, each in whole.parameters.items() if name in outputs or name not in space]
        signature = whole.replace(parameters=passed)
        self._tuner = Tuner(candidates, signature, reader_for(key, signature), Memory(candidates[0]))
        self._only_launch = _TunedLaunch(self._tuner, (), True)
        self._tuned_twins = {}

    def options(self, **options: Unpack[OptionNames]) -> TunedTileKernel:  # type: ignore[override]
        """The same kernel with other options. One that was tuned now has only the value given."""
        return cast(TunedTileKernel, super().options(**options))

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        """The first call with each key times the candidates."""
        self._only_launch(*args, **kwargs)

    def winner(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The settings that a launch with these arguments uses. It tunes if needed, and changes no argument."""
        return self._only_launch.winner(*args, **kwargs)

    def defer(self, /, *args: Any, **kwargs: Any) -> Operation[None]:
        """As `Launch.defer`. It tunes, if needed, when the operation is run or recorded."""
        return self._only_launch.defer(*args, **kwargs)

    def check(self, /, *args: Any, **kwargs: Any) -> Ledger:
        """Of the winner if one is known, else of the first candidate that fits."""
        return self._only_launch.check(*args, **kwargs)

    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        """Of the winner if one is known, else of the first candidate that fits."""
        return self._only_launch.compile(*args, **kwargs)

    def audit(self, reference: Callable[..., object], /, *args: Any, **kwargs: Any) -> Ledger:
        """Of the winner."""
        return self._only_launch.audit(reference, *args, **kwargs)

    def _launch(self, extent: Any, is_shape: bool) -> TunedLaunch:
        return cast(TunedLaunch, self._base[extent])  # which explains that it takes no grid


def _cutting(candidate: Candidate, outputs: set[str]) -> _Cutting:
    by_kind: Mapping[bool, list[tuple[int, str, object]]] = {False: [], True: []}
    for parameter in candidate.parameters:
        by_kind[parameter[1] in outputs].append(parameter)
    return _Cutting(candidate.settings, candidate.kernel, by_kind[False], by_kind[True])
