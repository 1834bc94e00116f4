"""A launch that has met its contract, with all that is needed to compile and run it."""

from typing import Any, NamedTuple

from rutile.compiler.ledger import Ledger
from rutile.compiler.ledger_rows import ledger_of
from rutile.compiler.program import Merged
from rutile.compiler.proofs import Proved
from rutile.compiler.shared_memory import SharedUse
from rutile.compiler.tailoring import Fit, Tailored
from rutile.devices import selection
from rutile.devices.base import Device
from rutile.optimize.layouts import Layout, layout_of
from rutile.optimize.switches import ALL_PASSES, Pass
from rutile.runtime import transfer, validation
from rutile.runtime.arguments import Arguments
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.options import Options
from rutile.runtime.variants import Variant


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

    @property
    def device(self) -> Device:
        return self.owning_device or selection.current_device()

    @property
    def device_claims(self) -> list[validation.Claim]:
        return [claim for claim in self.claims if claim.is_for_device]

    def tailored(self, device: Device | None) -> Tailored:
        """For a device, or else for any GPU."""
        on_gpu = device is None or device.is_gpu
        layouts = tuple([_layout(array.info, on_gpu) for array in self.arguments.arrays])
        passes = (device.passes if device else ALL_PASSES) if self.options.passes is None else self.options.passes
        gated = tuple([claim.position for claim in self.device_claims])
        return self.variant.tailor.get(
            Fit(layouts, self.merged, self.proved.proof.tickets, gated, passes), self.numbers
        )

    def ledger(self) -> Ledger:
        passes = Pass.BOUNDS if self.options.passes is None else self.options.passes & Pass.BOUNDS
        fit = Fit((Layout(),) * len(self.arguments.arrays), self.merged, self.proved.proof.tickets, (), passes)
        bounds = self.variant.tailor.get(fit, self.numbers).bounds
        return ledger_of(self.variant.program, self.merged, self.proved, bounds)


def _layout(array: ArrayInfo, on_gpu: bool) -> Layout:
    is_staged = on_gpu and not array.device
    address, strides = transfer.staged_place(array) if is_staged else (array.address, array.strides)
    return layout_of(address, array.shape, strides, array.dtype.itemsize)
