"""`tile.kernel`, and the object that it makes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict, Unpack, cast, overload

from rutile.codegen.architectures import Architecture
from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.devices import selection
from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.runtime.kernel import Kernel as ThreadKernel
from rutile.runtime.launch import Launch
from rutile.runtime.partitions import outputs_in, program_count
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.table import remember
from rutile.runtime.work import Work
from rutile.tile.variants import TileVariants

if TYPE_CHECKING:
    from rutile.runtime.autotune.candidates import Space
    from rutile.runtime.autotune.kernel import TunedKernel
    from rutile.runtime.autotune.keys import Key
    from rutile.runtime.operations.operation import Operation

_MOST_GRIDS = 512
_MOST_RESIDENT = 2  # blocks on a multiprocessor, as registers allow
_ONE_THREAD = 1, 1, 1  # what the sanitizer runs for a program; compiled code has its own block

Args = Sequence[object]
Kwargs = Mapping[str, object]


class OptionNames(TypedDict, total=False):
    fast_math: bool
    fma: bool
    arch: str | None


class _Launch(Launch):
    """Blocks that have pipelines stay on a GPU, so that one program's loads overlap the end of the last."""

    def _plan(self, args: Args, kwargs: Kwargs) -> Plan:
        plan = super()._plan(args, kwargs)
        device = plan.owning_device or selection.likely_device()
        if not (device and device.is_gpu and plan.variant.program.has_pipelines):
            return plan
        blocks = device.multiprocessors * min(max(device.shared_bytes // plan.shared.size, 1), _MOST_RESIDENT)
        if blocks >= plan.grid[0]:
            return plan
        return plan._replace(grid=(blocks, 1, 1), numbers=[blocks, *plan.numbers[1:]])


class Kernel(ThreadKernel):
    """A function that runs once for each piece of its outputs. `tile.kernel` makes one, and calling it launches it."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._by_architecture: dict[Architecture | None, TileVariants] = {}  # which all its twins share
        super().__init__(function)
        self._parameters.may_merge = False

    def _start_afresh(self) -> None:
        super()._start_afresh()
        arch = self._options.arch
        self._variants = self._by_architecture.setdefault(arch, TileVariants(self._parameters.function, arch))

    def options(self, **options: Unpack[OptionNames]) -> Kernel:  # type: ignore[override]
        """The same kernel with other options."""
        for name in options.keys() & {"block", "cluster", "min_blocks"}:
            raise LaunchError(f"a tile kernel has no option `{name}`, as the compiler chooses its threads")
        twin = self._twin(self._options.updated(cast(Any, options)), bool(options))
        assert isinstance(twin, Kernel)
        return twin

    @hides_frames
    def __call__(self, /, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        """Compiles if needed, checks the contract, and runs, as a `Launch` does."""
        self._launch_for(args, kwargs)(*args, **kwargs)

    def defer(self, /, *args: Any, **kwargs: Any) -> Operation[None]:
        """As `Launch.defer`."""
        from rutile.runtime.operations.steps import Deferred  # which a plain launch has no need of

        return Deferred(self._work, args, kwargs)

    @hides_frames
    def check(self, /, *args: Any, **kwargs: Any) -> Ledger:
        """As `Launch.check`."""
        return self._launch_for(args, kwargs).check(*args, **kwargs)

    @hides_frames
    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        """As `Launch.compile`."""
        return self._launch_for(args, kwargs).compile(*args, **kwargs)

    @hides_frames
    def audit(self, reference: Callable[..., object], /, *args: Any, **kwargs: Any) -> Ledger:
        """As `Launch.audit`."""
        return self._launch_for(args, kwargs).audit(reference, *args, **kwargs)

    def _tuned(self, key: Key, space: Space) -> TunedKernel:
        from rutile.tile.tuning import TunedTileKernel

        return TunedTileKernel(self, key, space)

    def _work(self, args: Args, kwargs: Kwargs) -> Work | None:
        return self._launch_for(args, kwargs)._work(args, kwargs)

    def _launch_for(self, args: Args, kwargs: Kwargs) -> Launch:
        if not (outputs := list(outputs_in(self._parameters.values(args, kwargs)))):
            self._parameters.bind(args, kwargs)  # which names a parameter that should have been partitioned
        if known := self._by_grid.get(count := program_count(self.__name__, outputs)):
            return known
        launch = _Launch(self._parameters, self._variants, self._options, (count, 1, 1), _ONE_THREAD, self._shortcuts)
        return remember(self._by_grid, count, launch, _MOST_GRIDS)

    def _has_no_grid(self, _: object) -> NoReturn:
        raise LaunchError(
            f"`{self.__name__}` is a tile kernel, whose outputs give its grid: "
            f"call it as in `{self.__name__}(x, tile.partition(out, tile_shape))`"
        )

    __getitem__ = over = _has_no_grid  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<Tile kernel {self.__name__}>"


@overload
def kernel(function: Callable[..., object], /, **options: Unpack[OptionNames]) -> Kernel: ...
@overload
def kernel(**options: Unpack[OptionNames]) -> Callable[[Callable[..., object]], Kernel]: ...
def kernel(
    function: Callable[..., object] | None = None, /, **options: Unpack[OptionNames]
) -> Kernel | Callable[[Callable[..., object]], Kernel]:
    """Makes a function a tile kernel, as `@tile.kernel` or `@tile.kernel(fast_math=True)`.

    The options are `fast_math`, `fma` and `arch`, as for `rt.kernel`.
    """
    decorate = functools.partial(_made, options=options)
    return decorate if function is None else decorate(function)


def _made(function: Callable[..., object], options: OptionNames) -> Kernel:
    return Kernel(function).options(**options)
