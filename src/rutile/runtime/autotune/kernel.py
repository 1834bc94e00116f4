"""`rt.autotune`, and the object that it makes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Unpack, overload

from rutile.diagnostics.errors import LaunchError
from rutile.runtime.autotune.candidates import Candidate, Space, candidates_of, listed, signature_of
from rutile.runtime.autotune.choosing import Memory
from rutile.runtime.autotune.keys import Key, reader_for
from rutile.runtime.autotune.launch import TunedLaunch, Tuner
from rutile.runtime.kernel import Extents, Kernel, is_tuple_of_ints
from rutile.runtime.options import OptionNames, extents
from rutile.runtime.shortcuts.table import remember

_MOST_LAUNCHES = 512
_MOST_TWINS = 64


class TunedKernel(Kernel):
    """A kernel that launches the fastest of its candidates. `rt.autotune` makes one."""

    def __init__(self, base: Kernel, key: Key, space: Space) -> None:
        functools.update_wrapper(self, base._parameters.function, updated=())
        self._base, self._key, self._space = base, key, space
        candidates, whole = self._candidates(), signature_of(base)
        filled = {name for _, name, _ in candidates[0].parameters}
        signature = whole.replace(parameters=[each for name, each in whole.parameters.items() if name not in filled])
        self._tuner = Tuner(candidates, signature, reader_for(key, signature), Memory(candidates[0]))
        self._launches: dict[Hashable, TunedLaunch] = {}
        self._tuned_twins: dict[Hashable, TunedKernel] = {}

    def _candidates(self) -> Sequence[Candidate]:
        return candidates_of(self._base, self._space)

    def options(self, **options: Unpack[OptionNames]) -> TunedKernel:
        """The same kernel with other options. One that was tuned now has only the value given."""
        place = (base := self._base.options(**options)), *options
        if known := self._tuned_twins.get(place):
            return known
        pinned = {name: [value] for name, value in options.items() if name in self._space}
        return remember(self._tuned_twins, place, base._tuned(self._key, {**self._space, **pinned}), _MOST_TWINS)

    def __getitem__(self, grid: Extents | Callable[..., Extents]) -> TunedLaunch:  # type: ignore[override]
        """A launch with this many blocks, or with as many as a function of the tuned values gives."""
        return self._launch(grid, False)

    def over(self, shape: Extents | Callable[..., Extents]) -> TunedLaunch:  # type: ignore[override]
        """A launch with a thread for each index of `shape`, which may be a function of the tuned values."""
        return self._launch(shape, True)

    def _launch(self, extent: Any, is_shape: bool) -> TunedLaunch:
        if (type(extent) is int or is_tuple_of_ints(extent)) and (known := self._launches.get((extent, is_shape))):
            return known
        if callable(extent):
            return TunedLaunch(self._tuner, extent, is_shape)
        numbers = extents(extent, "the shape" if is_shape else "the grid", 0)
        place = extent if type(extent) is int else numbers, is_shape
        return remember(self._launches, place, TunedLaunch(self._tuner, numbers, is_shape), _MOST_LAUNCHES)

    def _signature(self) -> inspect.Signature:
        whole = self._base._signature()
        return whole.replace(parameters=[whole.parameters[name] for name in self._tuner.signature.parameters])

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__}, tuned over {', '.join(self._space) or 'nothing'}>"


@overload
def autotune(kernel: Kernel, /, *, key: Key = None, **candidates: Any) -> TunedKernel: ...
@overload
def autotune(*, key: Key = None, **candidates: Any) -> Callable[[Kernel], TunedKernel]: ...
def autotune(
    kernel: Kernel | None = None, /, *, key: Key = None, **candidates: Any
) -> TunedKernel | Callable[[Kernel], TunedKernel]:
    """A kernel that times the candidates once per key, on copies of mutable arguments, and keeps the winner on disk.

    Without `kernel` it is a decorator, to go above `@rt.kernel`.

    candidates: for each option or parameter to tune, a list of values, or a function of the other tuned values, as in
        `tile=[16, 32], block=lambda tile: (tile, tile)`. Every combination is tried. Launches omit these parameters.
        For a `tile.Out` the values are shapes of its pieces, and launches pass the array.
    key: which launches share a winner: a function of the arguments, or names of parameters, where an array stands for
        its shape and dtype. By default, all the arrays and the launch's extent. The device, the candidates and the
        kernel's content, with its types and constants, always count too.
    """
    space = {name: listed(name, given) for name, given in candidates.items()}

    def decorate(kernel: Kernel) -> TunedKernel:
        if isinstance(kernel, TunedKernel):
            return kernel._base._tuned(kernel._key if key is None else key, {**kernel._space, **space})
        if not isinstance(kernel, Kernel):
            kind = type(kernel).__name__
            raise LaunchError(f"`autotune` takes a kernel, not an object of type `{kind}`: apply `rt.kernel` first")
        return kernel._tuned(key, space)

    return decorate if kernel is None else decorate(kernel)
