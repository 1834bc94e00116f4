"""What `launch.compile(...)` keeps of a launch, so that the kernel can be saved or exported later."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple

from rutile.compiler.compiled import GpuCode
from rutile.compiler.proofs import Proved
from rutile.compiler.tailoring import Fit
from rutile.devices.tracebacks import hides_frames
from rutile.frontend.signature import Signature
from rutile.optimize.layouts import Layout
from rutile.runtime.options import Options
from rutile.runtime.parameters import Parameters
from rutile.runtime.variants import Variant

if TYPE_CHECKING:
    from rutile.runtime.plan import Plan


class Example(NamedTuple):
    """It holds the types and the forms of the arrays, but none of them."""

    parameters: Parameters
    options: Options
    signature: Signature
    variant: Variant
    numbers: list[Any]
    scalars: list[object]
    mutable: list[int]
    proved: Proved
    fit: Fit  # for a GPU
    host_layouts: tuple[Layout, ...]
    code: GpuCode
    tuned: frozenset[str] = frozenset()  # the parameters that `rt.autotune` fills in

    @classmethod
    def of(cls, parameters: Parameters, plan: Plan, code: GpuCode) -> Example:
        kernel = parameters, plan.options, plan.signature, plan.variant
        launch = plan.numbers, plan.arguments.scalars, plan.mutable, plan.proved
        return cls(*kernel, *launch, plan.fit(None), plan.layouts(on_gpu=False), code)

    @hides_frames
    def save(self, path: str | os.PathLike[str]) -> None:
        from rutile.runtime.saving.writer import save

        save(self, path)

    @hides_frames
    def export(self, path: str | os.PathLike[str], general: bool) -> None:
        from rutile.runtime.saving.exports import export

        export(self, path, general)
