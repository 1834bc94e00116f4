"""A generic Rust kernel, whose arguments choose the instance that runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rutile.compiler.compiled import Compiled
from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.frontend.signature import Signature
from rutile.ir.ops import Dim3
from rutile.language import numbers, records
from rutile.language.layouts import RecordType
from rutile.language.numbers import Kind, NumberType
from rutile.runtime import interop
from rutile.runtime.arguments import Arguments
from rutile.runtime.launch import Launch
from rutile.runtime.plan import Plan
from rutile.runtime.variants import Variant, Variants
from rutile.rust.kernel import InstanceKernel, RustKernel
from rutile.rust.variants import RustParameters, python_names

Args = Sequence[object]
Kwargs = Mapping[str, object]


class GenericKernel(RustKernel):
    _parameters: _GenericParameters

    def __init__(self, described: Mapping[str, Any], instantiate: Callable[[str], InstanceKernel]) -> None:
        """`instantiate` takes the generic arguments, as Rust spells them."""
        super().__init__(described, _GenericParameters(described, instantiate))

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._variants = _GenericVariants(self._parameters.chosen, self._options.shared_bytes)

    def _launch_of(self, grid: Dim3, block: Dim3) -> Launch:
        return _GenericLaunch(self._parameters, self._variants, self._options, grid, block, self._shortcuts)


class _GenericParameters(RustParameters):
    def __init__(self, described: Mapping[str, Any], instantiate: Callable[[str], InstanceKernel]) -> None:
        super().__init__(described, [None] * len(described["parameters"]))
        self._described, self._instantiate = described, instantiate
        self.chosen: dict[Signature, InstanceKernel] = {}

    def bind(self, args: Args, kwargs: Kwargs, *, opens_callables: bool = True) -> tuple[Signature, Arguments]:
        kernel = self.kernel_for(args, kwargs)
        signature, arguments = kernel._parameters.bind(args, kwargs)
        self.chosen[signature] = kernel
        return signature, arguments

    def kernel_for(self, args: Args, kwargs: Kwargs) -> InstanceKernel:
        described = self._described
        types = (each["type"] for each in described["parameters"])
        given = [*zip(python_names(described), types, self.values(args, kwargs), strict=True)]
        inferred = [None if each["const"] else _inferred(each["name"], given) for each in described["generics"]]
        if None in inferred:
            names = [generic["name"] for generic in described["generics"]]
            example = ", ".join(found or name for name, found in zip(names, inferred, strict=True))
            raise LaunchError(
                f"the arguments do not say what `{names[inferred.index(None)]}` is: name an instance of "
                f'`{described["name"]}`, as in `module["{described["name"]}<{example}>"]`'
            )
        return self._instantiate(", ".join(filter(None, inferred)))


def _inferred(generic: str, given: Sequence[tuple[str, str, object]]) -> str | None:
    """An array's type goes before a number's, and that before a Python number's."""
    of_arrays, of_values = list[str | None](), list[tuple[bool, str | None]]()
    element = rf"(?:[\[<&]|'\w+[ ,]|\bconst |\bmut ){re.escape(generic)}(?:[\];,>]|$)"
    for name, written, value in given:
        if written in (generic, f"Uniform<{generic}>") and (type := numbers.of_number(value)):
            of_values.append((type.weak, _name_of(type)))
        elif written == generic and records.is_record(value):
            of_values.append((False, value.__class__.__name__))
        elif re.search(element, written) and interop.is_array(value):
            dtype = Arguments().add_array(name, value).dtype
            is_named = isinstance(dtype, RecordType) and not dtype.is_anonymous and f"{dtype}<" not in written
            of_arrays.append(_name_of(dtype) if isinstance(dtype, NumberType) else str(dtype) if is_named else None)
    found = [*of_arrays, *(name for _, name in sorted(of_values, key=lambda pair: pair[0]))]
    return next((name for name in found if name and name.isidentifier()), None)


def _name_of(type: NumberType) -> str | None:
    return None if type.kind is Kind.COMPLEX else str(type.part)


class _GenericVariants(Variants):
    def __init__(self, chosen: Mapping[Signature, InstanceKernel], shared_bytes: int | None) -> None:
        self._chosen, self._shared_bytes = chosen, shared_bytes

    def get(self, signature: Signature, block: Dim3, cluster: Dim3, arguments: Arguments) -> Variant:
        return self._chosen[signature]._variants_for(self._shared_bytes).get(signature, block, cluster, arguments)


class _GenericLaunch(Launch):
    """It is planned as its instance's is, whose launch bounds may depend on the generic arguments."""

    _parameters: _GenericParameters

    def _of_instance(self, args: Args, kwargs: Kwargs) -> Launch:
        kernel = self._parameters.kernel_for(args, kwargs)
        options = replace(self._options, min_blocks=self._options.min_blocks or kernel._options.min_blocks)
        return kernel._twin(options, is_kept=True)._launch_of(self._grid, self._block)

    def _plan(self, args: Args, kwargs: Kwargs) -> Plan:
        return self._of_instance(args, kwargs)._plan(args, kwargs)

    @hides_frames
    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled:
        return self._of_instance(args, kwargs).compile(*args, **kwargs)
