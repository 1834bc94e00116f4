"""A launch that has met its contract, with all that is needed to compile and run it."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from rutile.codegen.architectures import LEAST_SHARED_BYTES
from rutile.compiler.ledger import Ledger
from rutile.compiler.program import Merged, Program
from rutile.compiler.proofs import Proved
from rutile.compiler.shared_memory import SharedUse
from rutile.compiler.tailoring import Fit, Tailored
from rutile.devices import selection
from rutile.devices.base import Device, Executable
from rutile.frontend.signature import Signature
from rutile.ir.ops import Dim3
from rutile.optimize.layouts import WIDEST_ACCESS, Layout, layout_of
from rutile.optimize.switches import ALL_PASSES, Pass
from rutile.runtime import contract, ordering, transfer, validation
from rutile.runtime.arguments import Arguments
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.options import Options
from rutile.runtime.overlap import are_same_view
from rutile.runtime.variants import Variant
from rutile.runtime.work import Work

_NOWHERE = 4096  # the address of an empty slice, which Rust takes to be aligned and not null


class Plan(NamedTuple):
    variant: Variant
    arguments: Arguments
    numbers: list[Any]  # the grid, then the extents of the arrays, then the scalars
    mutable: list[int]
    merged: Merged
    proved: Proved
    owning_device: Device | None
    claims: list[validation.Claim]
    shared: SharedUse
    options: Options
    signature: Signature
    grid: Dim3

    @property
    def device(self) -> Device:
        return self.owning_device or selection.current_device()

    @property
    def device_claims(self) -> list[validation.Claim]:
        return [claim for claim in self.claims if claim.is_for_device]

    @property
    def mapped(self) -> Collection[int]:
        """The positions of the arrays that TMA reaches, under any name."""
        if not (maps := self.variant.program.tensor_maps):
            return ()
        arrays = [array.info for array in self.arguments.arrays]
        return {at for at, info in enumerate(arrays) if any(are_same_view(info, arrays[m.position]) for m in maps)}

    def tailored(self, device: Device | None) -> Tailored:
        """For a device, or else for any GPU."""
        return self.variant.tailor.get(self.fit(device), self.numbers)

    def layouts(self, on_gpu: bool) -> tuple[Layout, ...]:
        mapped = self.mapped
        return tuple([_layout(array.info, on_gpu, at in mapped) for at, array in enumerate(self.arguments.arrays)])

    def fit(self, device: Device | None) -> Fit:
        on_gpu = device is None or device.is_gpu
        passes = (device.passes if device else ALL_PASSES) if self.options.passes is None else self.options.passes
        if self.options.min_blocks:  # which counts blocks of the user's size, and their registers
            passes &= ~Pass.COARSENING
        gated = tuple([claim.position for claim in self.device_claims]) if self.claims else ()
        return Fit(self.layouts(on_gpu), self.merged, self.proved.proof.tickets, gated, passes, on_gpu)

    def ledger(self) -> Ledger:
        return self.ledger_maker()()

    def ledger_maker(self) -> Callable[[], Ledger]:
        """For a ledger that may never be asked for. It keeps no argument alive."""
        return self.variant.tailor.ledger_maker(self.fit(None), self.proved, self.numbers)

    def executable(self, device: Device, program: Program) -> Executable:
        options, executables = self.options, self.variant.executables
        if self.shared.size > LEAST_SHARED_BYTES:
            contract.check_shared_memory(self.shared, device, options.arch)
        if (executable := executables.get(key := (device, program, options.tuning, options.arch))) is None:
            executable = executables[key] = device.load(program, options.tuning, options.arch)
        return executable

    def resident_blocks(self) -> int:
        program = self.tailored(self.device).program
        return self.executable(self.device, program).resident_blocks(self.shared.size) * program.kernel.merged_blocks

    def check_residence(self) -> None:
        if self.variant.program.is_cooperative:
            name = self.variant.program.kernel.name
            contract.check_grid_is_resident(name, self.grid, self.resident_blocks(), self.device)

    def real_call(self, program: Program, arrays: Sequence[ArrayInfo]) -> tuple[Dim3, list[object]]:
        """The grid and the arguments for the executable of a tailored program."""
        grid, last_scalars = program.kernel.real_grid(self.grid)
        numbers: list[object] = []
        for info in arrays:
            numbers += info.address or _NOWHERE * program.takes_contiguous_arrays, *info.shape, *info.strides
        return grid, [*numbers, *self.arguments.scalars, *last_scalars]

    def work(self, device: Device) -> Work:
        program = self.tailored(device).program
        executable = self.executable(device, program)
        self.check_residence()
        arrays = [array.info for array in self.arguments.arrays]
        enqueue = functools.partial(self._enqueue, device, program, executable)
        return Work(device, arrays, self.mutable, enqueue, program.written, self.merged, program.prints, self.mapped)

    def _enqueue(
        self, device: Device, program: Program, executable: Executable, arrays: Sequence[ArrayInfo], stream: int
    ) -> None:
        if self.claims:
            validation.check_on_host(self.claims)  # only now are the entries sure to be the ones that it will read
        if claims := self.device_claims:
            with validation.check_on_device(claims, device, stream, self.variant.validators) as verdict:
                grid, arguments = self.real_call(program, [*arrays, verdict])
                executable(grid, self.shared.size, arguments, stream)
        else:
            grid, arguments = self.real_call(program, arrays)
            executable(grid, self.shared.size, arguments, stream)

    def check_entries(self) -> None:
        """For a launch that is not run."""
        with ordering.reading(*(claim.info for claim in self.claims if not claim.is_for_device)):
            validation.check_on_host(self.claims)


_layout_of = functools.lru_cache(maxsize=1024)(layout_of)


def _layout(array: ArrayInfo, on_gpu: bool, is_mapped: bool) -> Layout:
    is_staged = on_gpu and not array.device
    address, strides = (
        transfer.staged_place(array, is_mapped=is_mapped) if is_staged else (array.address, array.strides)
    )
    return _layout_of(address % WIDEST_ACCESS, array.shape, strides, array.dtype.itemsize)
