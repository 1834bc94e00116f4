"""Serves a launch from Python with a Rust kernel's parameters and programs, in place of a Python function's."""

import dataclasses
import functools
import inspect
import keyword
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from rutile.compiler.imported import ImportedProgram
from rutile.compiler.ledger import Ledger
from rutile.compiler.proofs import Proofs, Proved
from rutile.compiler.tailoring import Fit, Tailor, Tailored
from rutile.devices import selection
from rutile.devices.base import Device
from rutile.diagnostics.errors import LaunchError
from rutile.frontend.host import CapturedArray
from rutile.frontend.signature import Signature
from rutile.ir.ops import Dim3
from rutile.optimize.bounds import Bounds
from rutile.optimize.launch_test import LaunchTest
from rutile.optimize.layouts import WIDEST_ACCESS
from rutile.runtime import contract
from rutile.runtime.arguments import Arguments
from rutile.runtime.converters import converter_for
from rutile.runtime.parameters import Parameters
from rutile.runtime.shortcuts.table import remember
from rutile.runtime.stand_ins import stand_in
from rutile.runtime.variants import Variant, Variants
from rutile.rust.arguments import annotation_of, converter_of
from rutile.rust.contracts import refusal
from rutile.rust.instances import Instance
from rutile.rust.rust_types import RustType
from rutile.rust.statics import StaticMemory

_MOST_VARIANTS = 256


def python_names(described: Mapping[str, Any]) -> list[str]:
    """Of a kernel's parameters. One that is a keyword here gets underscores, until it is no other's."""
    names = [each["name"].removeprefix("r#") for each in described["parameters"]]
    for at, name in enumerate(names):
        while keyword.iskeyword(name) or name in names[:at] + names[at + 1 :]:
            name += "_"
        names[at] = name
    return names


class RustParameters(Parameters):
    has_source = False
    may_merge = False

    def __init__(self, described: Mapping[str, Any], types: Sequence[RustType | None]) -> None:
        """A type is None where it is generic."""
        typed, kind = [*zip(python_names(described), types, strict=True)], inspect.Parameter.POSITIONAL_OR_KEYWORD
        declared = [
            inspect.Parameter(name, kind, annotation=annotation_of(type) if type else Any) for name, type in typed
        ]
        super().__init__(stand_in(described["name"], described["doc"] or None, inspect.Signature(declared)))
        self._converters = [(name, converter_of(type) if type else converter_for(Any)) for name, type in typed]


class RustVariants(Variants):
    def __init__(self, instance: Instance, memory: StaticMemory, shared_bytes: int | None) -> None:
        self._instance, self._memory, self._shared_bytes = instance, memory, shared_bytes
        self._made: dict[Hashable, Variant] = {}

    def get(self, signature: Signature, block: Dim3, cluster: Dim3, arguments: Arguments) -> Variant:
        """Of the arguments, only the ranks of the arrays matter, and where the statics must be."""
        ranks = tuple([len(array.info.shape) for array in arguments.arrays])
        device = None
        if self._instance.statics:
            device = contract.owning_device(arguments.arrays) or selection.current_device()
            arguments.is_typed_by_value |= not contract.owning_device(arguments.arrays)
        if (variant := self._made.get(key := (ranks, block, cluster, device))) is None:
            variant = remember(self._made, key, self._make(*key), _MOST_VARIANTS)
        for name, read, _ in variant.program.captured:
            arguments.add_array(name, read())
        return variant

    def _make(self, ranks: Sequence[int], block: Dim3, cluster: Dim3, device: Device | None) -> Variant:
        from rutile.rust.programs_of import program_of

        if self._shared_bytes is None and "@rutile_dynamic_shared(" in self._instance.code.for_gpu:
            help = f"give its size, as in `{self._instance.name}.options(shared_bytes=4096)`"
            raise refusal(self._instance, "uses dynamic shared memory", help)
        program = program_of(self._instance, block, self._shared_bytes or 0, cluster, ranks)
        if device:
            reads = [
                (each.name, functools.partial(self._memory.buffer, each, device)) for each in self._instance.statics
            ]
            captured = [CapturedArray(name, read, Arguments().add_array(name, read())) for name, read in reads]
            program = dataclasses.replace(program, captured=captured)
        return Variant(program, Proofs(program), _Forms(program), {}, frozenset())


class _Forms(Tailor):
    def __init__(self, program: ImportedProgram) -> None:
        self._imported = program

    def get(self, fit: Fit, numbers: Sequence[Any]) -> Tailored:
        program = self._imported
        for array, actual, needed in zip(program.kernel.arrays, fit.layouts, program.layouts, strict=True):
            if actual.alignment < min(needed.alignment, WIDEST_ACCESS):  # its converter checks any more
                raise LaunchError(
                    f"`{array.name}` is not aligned: its address must be a multiple of {needed.alignment}"
                )
        return Tailored(program.for_device(fit.is_for_gpu), LaunchTest(), Bounds([], [], []))

    def ledger_maker(self, fit: Fit, proved: Proved, numbers: Sequence[Any]) -> Callable[[], Ledger]:
        self.get(fit, numbers)
        return lambda: Ledger(self._imported.rows)
