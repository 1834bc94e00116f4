"""Finds the launch for one call of an op."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from rutile.diagnostics.errors import Error, LaunchError
from rutile.runtime.autotune.candidates import Args, Kwargs
from rutile.runtime.autotune.kernel import TunedKernel
from rutile.runtime.kernel import Kernel
from rutile.runtime.launch import Launch
from rutile.runtime.options import extents
from rutile.runtime.shortcuts.table import remember
from rutile.torch.formulas import Formula, Values, place_of_tensor
from rutile.torch.schema import Argument

Finder = Callable[[Values], Callable[..., None]]
Passer = Callable[[Values], tuple[Args, Kwargs]]

_MOST_SHAPES = 512
_HELP = 'Give `custom_op` its threads or its blocks, as in `over="out"`, `over=lambda x: x.numel()` or `grid=...`'


def finder(kernel: Kernel, arguments: Sequence[Argument], over: Any, grid: Any, passed: Passer) -> Finder:
    if over is not None and grid is not None:
        raise LaunchError("`over` and `grid` both say how many threads run: give one of them")
    if over is None and grid is None:
        return _Broadcast(kernel, arguments, passed).find
    if isinstance(over, str):
        at = place_of_tensor(over, arguments, "`over`")
        return lambda values: kernel.over(values[at].shape)
    given, what = (over, "`over`") if grid is None else (grid, "`grid`")
    launch_of: Any = kernel.over if grid is None else kernel.__getitem__
    if not callable(given):
        launch = launch_of(extents(given, what, 0))
        return lambda values: launch
    formula = Formula(given, arguments, what, kernel._space if isinstance(kernel, TunedKernel) else ())
    if names := formula.tuned:
        return lambda values: launch_of(lambda **tuned: formula(values, **{name: tuned[name] for name in names}))
    return lambda values: launch_of(formula(values))


class _Broadcast:
    """A thread for each element of the largest tensor. Where that might leave work undone, it refuses to guess."""

    def __init__(self, kernel: Kernel, arguments: Sequence[Argument], passed: Passer) -> None:
        self._kernel, self._passed = kernel, passed
        self._tensors = {at: argument.name for at, argument in enumerate(arguments) if argument.is_tensor}
        self._launches: dict[Hashable, Callable[..., None]] = {}
        self._checked_ranks: set[tuple[int, ...]] = set()

    def find(self, values: Values) -> Callable[..., None]:
        shapes = tuple([None if (tensor := values[at]) is None else tensor.shape for at in self._tensors])
        return self._launches.get(shapes) or self._find_anew(shapes, values)

    def _find_anew(self, shapes: tuple[Any, ...], values: Values) -> Callable[..., None]:
        pairs = zip(self._tensors.values(), shapes, strict=True)
        named, name = {name: tuple(shape) for name, shape in pairs if shape is not None}, self._kernel.__name__
        whole = next((shape for shape in named.values() if all(_fits(each, shape) for each in named.values())), None)
        if whole is None:
            found = ", ".join(f"`{name}` is {shape}" for name, shape in named.items())
            raise LaunchError(f"the tensors of `{name}` do not all broadcast to one of them ({found}). {_HELP}")
        if len(whole) > 3:
            raise LaunchError(f"the tensors of `{name}` are {whole}, but a grid has at most 3 axes. {_HELP}")
        launch: Callable[..., None] = self._kernel.over(whole)
        if len(whole) > 1 and (ranks := tuple(map(len, named.values()))) not in self._checked_ranks:
            if (axes := _axes_read(self._kernel, whole, *self._passed(values))) is None:
                return launch  # which says why, unless the sanitizer is to run it
            if unread := {*range(1, len(whole))} - axes:
                problem = f"it is not known to read `block.idx.{'xyz'[min(unread)]}`"
                raise LaunchError(f"the tensors of `{name}` are {len(whole)}-D, but {problem}. {_HELP}")
            self._checked_ranks.add(ranks)
        return remember(self._launches, shapes, launch, _MOST_SHAPES)


def _fits(shape: Sequence[int], whole: Sequence[int]) -> bool:
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(extent in (1, other) for extent, other in pairs)


def _axes_read(kernel: Kernel, shape: Sequence[int], args: Args, kwargs: Kwargs) -> frozenset[int] | None:
    """None if the kernel is refused. A launch checks only the axes along which there are several blocks."""
    if isinstance(kernel, TunedKernel):
        found = (_axes_read(each.kernel, shape, *each.filled(args, kwargs)) for each in kernel._tuner.candidates)
        return next((axes for axes in found if axes is not None), None)
    if type(launch := kernel.over(shape)) is not Launch:  # CUDA C++ is told no shapes
        return frozenset()
    try:
        signature, arguments = launch._parameters.bind(args, kwargs)
        return launch._variants.get(signature, launch.block, launch._options.cluster, arguments).program.grid_axes
    except Error:
        return None
