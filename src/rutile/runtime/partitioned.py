"""How a tile kernel is launched, whether it has its source or was loaded from a file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.devices import selection
from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.runtime.kernel import Kernel
from rutile.runtime.launch import Launch
from rutile.runtime.partitions import outputs_in, program_count
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.table import remember
from rutile.runtime.work import Work

if TYPE_CHECKING:
    from rutile.runtime.operations.operation import Operation

_MOST_GRIDS = 512
_MOST_RESIDENT = 2  # blocks on a multiprocessor, as registers allow
_ONE_THREAD = 1, 1, 1  # what the sanitizer runs for a program; compiled code has its own block

Args = Sequence[object]
Kwargs = Mapping[str, object]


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


class PartitionedKernel(Kernel):
    """It is its own launch, as its outputs give the grid."""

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

    def _work(self, args: Args, kwargs: Kwargs) -> Work | None:
        return self._launch_for(args, kwargs)._work(args, kwargs)

    def _launch_for(self, args: Args, kwargs: Kwargs) -> Launch:
        outputs = list(outputs_in(self._parameters.values(args, kwargs)))
        if known := self._by_grid.get(count := program_count(self.__name__, outputs)):
            return known
        shapes = (count, 1, 1), self._options.block or _ONE_THREAD
        launch = _Launch(self._parameters, self._variants, self._options, *shapes, self._shortcuts)
        return remember(self._by_grid, count, launch, _MOST_GRIDS)

    def _has_no_grid(self, _: object) -> NoReturn:
        raise LaunchError(
            f"`{self.__name__}` is a tile kernel, whose outputs give its grid: "
            f"call it as in `{self.__name__}(x, tile.partition(out, tile_shape))`"
        )

    __getitem__ = over = _has_no_grid  # type: ignore[assignment]
