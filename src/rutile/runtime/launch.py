"""A kernel with a grid, ready for its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rutile.codegen.architectures import LEAST_SHARED_BYTES, OLDEST
from rutile.compiler import pipeline
from rutile.compiler.compiled import Compiled
from rutile.compiler.ledger import Ledger
from rutile.compiler.program import Program
from rutile.devices import selection
from rutile.devices.base import DEFAULT_STREAM, Device, Executable
from rutile.diagnostics.errors import Error
from rutile.ir.ops import Dim3
from rutile.runtime import contract, interpreted, transfer, validation
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.audit import Audit
from rutile.runtime.options import Options
from rutile.runtime.parameters import Parameters
from rutile.runtime.plan import Plan
from rutile.runtime.variants import Variants


class Launch:
    """What `kernel[blocks]` and `kernel.over(shape)` give. Call it with the kernel's arguments."""

    def __init__(self, parameters: Parameters, variants: Variants, options: Options, grid: Dim3, block: Dim3) -> None:
        self._parameters, self._variants, self._options = parameters, variants, options
        self._grid, self._block = grid, block

    @property
    def grid(self) -> tuple[int, int, int]:
        """How many blocks there are along x, y and z."""
        return self._grid

    @property
    def block(self) -> tuple[int, int, int]:
        """How many threads a block has along x, y and z."""
        return self._block

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        """Compiles if needed, checks the contract, and runs.

        With only GPU arrays it returns at once. Otherwise it waits, and host arrays hold the results.
        """
        try:
            selection.raise_known_fault()
            interpreter = selection.current_interpreter()
            if interpreter and interpreted.launch(interpreter, self._parameters, self._grid, self._block, args, kwargs):
                return
            plan = self._plan(args, kwargs)
            validation.check_on_host(plan.claims)
            if 0 not in self._grid:
                self._run(plan, plan.device)
        except Error as error:
            raise error.with_traceback(None) from None  # the message has the cause; the compiler's frames would hide it

    def check(self, /, *args: Any, **kwargs: Any) -> Ledger:
        """The ledger, with nothing run. It raises as the launch would, on any device."""
        try:
            plan = self._plan(args, kwargs)
            validation.check_on_host(plan.claims)
            if plan.shared.size > LEAST_SHARED_BYTES:
                contract.check_shared_memory(plan.shared, plan.device, self._options.arch)
            if plan.variant.program.is_cooperative:
                self._check_residence(plan)
            return plan.ledger()
        except Error as error:
            raise error.with_traceback(None) from None

    def resident_blocks(self, /, *args: Any, **kwargs: Any) -> int:
        """How many blocks can run at once with these arguments: the largest grid that can call `grid.sync()`.

        It compiles if needed, and runs nothing. The launch's own grid matters only if it sizes shared memory.
        """
        try:
            return self._resident_blocks(self._plan(args, kwargs))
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
            return Compiled(code, plan.ledger(), plan.shared.size)
        except Error as error:
            raise error.with_traceback(None) from None

    def _plan(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Plan:
        contract.check_shape(self._grid, self._block)
        signature, arguments = self._parameters.bind(args, kwargs)
        variant = self._variants.get(signature, self._block)
        for name, read in variant.program.captured:
            arguments.add_array(name, read())
        contract.check_grid_is_read(variant.program, self._grid)
        device = contract.owning_device(arguments.arrays)
        mutable = contract.mutable_positions(variant.program, arguments.arrays)
        merged = contract.check_arrays(arguments.arrays, mutable)
        extents = [extent for array in arguments.arrays for extent in array.info.shape]
        numbers = [*(blocks or 1 for blocks in self._grid), *extents, *arguments.scalars]
        shared = variant.program.shared.use(numbers)
        arguments.scalars += shared.extents
        numbers += shared.extents
        proved = variant.proofs.get(merged, numbers)
        claims = validation.claims(arguments.arrays, proved.entry_limit)
        return Plan(variant, arguments, numbers, mutable, merged, proved, device, claims, shared, self._options)

    def _executable(self, plan: Plan, device: Device, program: Program) -> Executable:
        options, executables = self._options, plan.variant.executables
        if plan.shared.size > LEAST_SHARED_BYTES:
            contract.check_shared_memory(plan.shared, device, options.arch)
        if (key := (device, program, options.tuning, options.arch)) not in executables:
            executables[key] = device.load(program, options.tuning, options.arch)
        return executables[key]

    def _resident_blocks(self, plan: Plan) -> int:
        program = plan.tailored(plan.device).program
        return (
            self._executable(plan, plan.device, program).resident_blocks(plan.shared.size)
            * program.kernel.merged_blocks
        )

    def _check_residence(self, plan: Plan) -> None:
        contract.check_grid_is_resident(plan.variant.program, self._grid, self._resident_blocks(plan), plan.device)

    def _run(self, plan: Plan, device: Device) -> None:
        program, claims, on_gpu = plan.tailored(device).program, plan.device_claims, device.is_gpu
        executable, shared_bytes = self._executable(plan, device, program), plan.shared.size
        if program.is_cooperative:
            self._check_residence(plan)
        grid, last_scalars = program.kernel.real_grid(self._grid)
        scalars = plan.arguments.scalars + last_scalars
        given = [array.info for array in plan.arguments.arrays]
        passed, merged = list(given), dict(plan.merged)
        for at, info in enumerate(given):
            if on_gpu and not info.device:
                passed[at] = passed[merged[at]] if at in merged else transfer.stage(device, info)
        for at in plan.mutable:
            if on_write := given[at].on_write:
                on_write()
        stream, others = _streams(passed, plan.mutable)
        if claims:
            with validation.check_on_device(claims, device, stream) as verdict:
                numbers = _numbers([*passed, verdict]) + scalars
                executable(grid, shared_bytes, numbers, stream, others)
        else:
            executable(grid, shared_bytes, _numbers(passed) + scalars, stream, others)
        # Nothing would order later uses of a host array, or of one whose owner names no stream, after the kernel.
        # And with no array at all, the user has nothing to wait on for what the kernel prints.
        if on_gpu and (any(info.stream is None or not info.device for info in given) or (program.prints and not given)):
            device.synchronize()
            for at in program.written:
                if passed[at] is not given[at]:
                    transfer.download(passed[at], given[at].as_numpy())

    def __repr__(self) -> str:
        return f"<Launch of {self._grid} blocks of {self._block} threads>"


def _numbers(arrays: Sequence[ArrayInfo]) -> list[object]:
    return [number for info in arrays for number in (info.address, *info.shape, *info.strides)]


def _streams(arrays: Sequence[ArrayInfo], mutable: Sequence[int]) -> tuple[int, set[int]]:
    """The stream to run on, which is the first mutable argument's if it has one, and the others to order against."""
    candidates = [*(arrays[at] for at in mutable), *arrays]
    stream = next((info.stream for info in candidates if info.has_own_stream), None) or DEFAULT_STREAM
    return stream, {info.stream or DEFAULT_STREAM for info in arrays} - {stream}
