"""A kernel with a grid, ready for its arguments."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rutile.codegen.architectures import LEAST_SHARED_BYTES, OLDEST
from rutile.compiler import pipeline
from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.devices import selection
from rutile.devices.script import Shortcut
from rutile.diagnostics.errors import Error
from rutile.ir.ops import Dim3
from rutile.runtime import contract, interpreted, tensor_maps, validation
from rutile.runtime.audit import Audit
from rutile.runtime.example import Example
from rutile.runtime.options import Options
from rutile.runtime.parameters import Parameters
from rutile.runtime.plan import Plan
from rutile.runtime.shortcuts.table import Shortcuts
from rutile.runtime.variants import Variants
from rutile.runtime.work import Work

if TYPE_CHECKING:
    from rutile.runtime.operations.operation import Operation


class Launch:
    """What `kernel[blocks]` and `kernel.over(shape)` give. Call it with the kernel's arguments.

    A call compiles if needed, checks the contract, and runs. With only GPU arrays it returns at once. Otherwise it
    waits, and host arrays hold the results.
    """

    def __init__(
        self,
        parameters: Parameters,
        variants: Variants,
        options: Options,
        grid: Dim3,
        block: Dim3,
        shortcuts: Shortcuts,
    ) -> None:
        self._parameters, self._variants, self._options = parameters, variants, options
        self._grid, self._block, self._shortcuts = grid, block, shortcuts
        self._entry: Callable[..., None] = self._first_entry

    @property
    def grid(self) -> tuple[int, int, int]:
        """How many blocks there are along x, y and z."""
        return self._grid

    @property
    def block(self) -> tuple[int, int, int]:
        """How many threads a block has along x, y and z."""
        return self._block

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...

    else:
        __call__ = property(operator.attrgetter("_entry"))  # the latest shortcut, with no Python frame before it

    def _first_entry(self, /, *args: Any, **kwargs: Any) -> None:
        try:
            self._launch(args, kwargs)
        except Error as error:
            raise error.with_traceback(None) from None

    def _launch(self, args: Sequence[object], kwargs: Mapping[str, object], tried: Shortcut | None = None) -> None:
        """By another shortcut than the latest, or else in full."""
        try:
            if shortcut := self._run(args, kwargs, tried):
                self._entry = shortcut.or_else(functools.partial(self._launch, tried=shortcut))
        except Error as error:
            raise error.with_traceback(None) from None  # the message has the cause; the compiler's frames would hide it

    def _run(
        self, args: Sequence[object], kwargs: Mapping[str, object], tried: Shortcut | None = None
    ) -> Shortcut | None:
        """Gives a shortcut that can repeat the launch, if there is one."""
        return self._shortcuts.launch(self._grid, self._block, args, kwargs, self._launch_in_full, tried)

    def _launch_in_full(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Plan | None:
        """Gives the plan, if compiled code has run."""
        selection.raise_known_fault()
        if work := self._interpreted_work(args, kwargs):
            work.run()
            return None
        plan = self._plan(args, kwargs)
        if 0 in self._grid:
            plan.check_entries()
            return None
        plan.work(plan.device).run()
        return plan

    def _work(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Work | None:
        """Checked and ready to be queued. None if the grid is empty."""
        return self._interpreted_work(args, kwargs) or self._compiled_work(args, kwargs)

    def _interpreted_work(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Work | None:
        if not (self._parameters.has_source and (interpreter := selection.current_interpreter())):
            return None
        compiled = functools.partial(self._compiled_work, args, kwargs)
        shape = self._grid, self._block, self._options.cluster
        return interpreted.work(interpreter, self._parameters, shape, args, kwargs, compiled)

    def _compiled_work(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Work | None:
        plan = self._plan(args, kwargs)
        return None if 0 in self._grid else plan.work(plan.device)

    def defer(self, /, *args: Any, **kwargs: Any) -> Operation[None]:
        """The same launch as an operation. Nothing is compiled, checked or run until that is."""
        from rutile.runtime.operations.steps import Deferred  # which a plain launch has no need of

        return Deferred(self._work, args, kwargs)

    def check(self, /, *args: Any, **kwargs: Any) -> Ledger:
        """The ledger, with nothing run. It raises as the launch would, on any device."""
        try:
            plan = self._plan(args, kwargs)
            plan.check_entries()
            if plan.shared.size > LEAST_SHARED_BYTES:
                contract.check_shared_memory(plan.shared, plan.device, self._options.arch)
            plan.check_residence()
            return plan.ledger()
        except Error as error:
            raise error.with_traceback(None) from None

    def resident_blocks(self, /, *args: Any, **kwargs: Any) -> int:
        """How many blocks can run at once with these arguments: the largest grid that can call `grid.sync()`.

        It compiles if needed, and runs nothing. The launch's own grid matters only if it sizes shared memory.
        """
        try:
            return self._plan(args, kwargs).resident_blocks()
        except Error as error:
            raise error.with_traceback(None) from None

    def audit(self, reference: Callable[..., object], /, *args: Any, **kwargs: Any) -> Ledger:
        """The ledger with its measured rows, from runs on copies of the arguments on every device that is available.

        `reference` is host code. It takes NumPy copies of all the arguments, or of those that are not mutable, and
        writes the mutable arrays or returns what each should hold.
        """
        ledger, plan = self.check(*args, **kwargs), self._plan(args, kwargs)
        given = inspect.signature(self._parameters.function, follow_wrapped=False).bind(*args, **kwargs)
        audit = Audit(self, self._grid, plan.variant.program, given, plan.arguments.arrays, plan.mutable)
        return Ledger({**ledger, **audit.rows(reference)})

    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        """The GPU code that these arguments would run. It needs no GPU, and NumPy arrays serve as examples."""
        try:
            plan = self._plan(args, kwargs)
            device = plan.owning_device or (None if self._options.arch else selection.likely_device())
            arch = self._options.arch or (device and device.architecture) or OLDEST
            contract.check_shared_memory(plan.shared, None if self._options.arch else device, self._options.arch)
            code = pipeline.compile_for_gpu(plan.tailored(None).program, self._options.tuning, arch)
            return Compiled(code, plan.ledger_maker(), plan.shared.size, Example.of(self._parameters, plan, code))
        except Error as error:
            raise error.with_traceback(None) from None

    def _plan(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Plan:
        contract.check_shape(self._grid, self._block, self._options.cluster)
        signature, arguments = self._parameters.bind(args, kwargs)
        variant = self._variants.get(signature, self._block, self._options.cluster, arguments)
        contract.check_grid_is_read(variant.program, self._grid)
        device = contract.owning_device(arguments.arrays)
        mutable = contract.mutable_positions(variant.program, arguments.arrays)
        merged = contract.check_arrays(arguments.arrays, mutable, self._parameters.may_merge)
        if variant.program.takes_contiguous_arrays:
            contract.check_contiguous(arguments.arrays)
        tensor_maps.check(variant.program.tensor_maps, arguments.arrays)
        extents = [extent for array in arguments.arrays for extent in array.info.shape]
        numbers = [*(blocks or 1 for blocks in self._grid), *extents, *arguments.scalars]
        shared = variant.program.shared.use(numbers)
        arguments.scalars += shared.extents
        numbers += shared.extents
        proved = variant.proofs.get(merged, numbers)
        claims = validation.claims(arguments.arrays, proved.entry_limit)
        verdict = mutable, merged, proved, device, claims, shared
        return Plan(variant, arguments, numbers, *verdict, self._options, signature, self._grid)

    def __repr__(self) -> str:
        return f"<Launch of {self._grid} blocks of {self._block} threads>"
