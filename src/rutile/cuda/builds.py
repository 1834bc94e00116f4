"""A source's machine code, for one architecture and one set of options."""

import contextlib
import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from rutile.codegen import nvidia
from rutile.codegen.architectures import Architecture
from rutile.compiler.cache import stages
from rutile.cuda import logs, mangling, nvrtc
from rutile.cuda.ptx import Ptx
from rutile.cuda.source import Source
from rutile.devices.base import Device
from rutile.devices.cuda.foreign import ForeignModule
from rutile.diagnostics.errors import CompileError, DeviceError, LaunchError

_Item = TypeVar("_Item")


class NeedsGpu(LaunchError, DeviceError):
    """Either the launch or the machine may be at fault, so this is both errors."""


def needs_gpu(name: str, device: Device) -> NeedsGpu:
    return NeedsGpu(
        f"`{name}` is written in CUDA C++ or PTX, so it needs a GPU, but the device is {device.name}. "
        "Only `launch.check(...)` and `launch.compile(...)` work without one"
    )


class Recipe(NamedTuple):
    architecture: Architecture
    fma: bool
    fast_math: bool
    names: tuple[str, ...]  # of the templates to instantiate


class Build:
    def __init__(self, source: Source, recipe: Recipe, is_ptx: bool) -> None:
        self.source, self.recipe, self.is_ptx = source, recipe, is_ptx
        self._output = None
        self._loaded: dict[Device, ForeignModule] = {}
        if not is_ptx:
            architecture, fma, fast_math, names = recipe
            self._output = nvrtc.compile(source, architecture, names=names, fma=fma, fast_math=fast_math)
        self._text = self._output.ptx if self._output else source.text
        self.cubin = self._output.image if self._output else self._assembled(recipe.architecture)[0]
        self.symbols = dict(zip(recipe.names, self._output.symbols, strict=True)) if self._output else {}

    @functools.cached_property
    def ptx(self) -> Ptx:
        return Ptx(self._text)

    def counterpart(self, symbol: str, items: Mapping[str, _Item]) -> _Item:
        """Of a symbol of any build. An unnamed namespace may be mangled anew by each compile."""
        wanted = mangling.without_unnamed_scopes(symbol)
        for other in [symbol] if symbol in items else items:
            if mangling.without_unnamed_scopes(other) == wanted:
                return items[other]
        name, architecture = mangling.name_of(symbol).qualified, self.recipe.architecture.name
        raise CompileError(f"{self.source.path} has no `{name}` when it is compiled for {architecture}")

    def on(self, gpu: Any) -> ForeignModule:
        """Call it with the library's lock held."""
        if gpu not in self._loaded:
            self._loaded[gpu] = ForeignModule(gpu, self.recipe.architecture, self._cubin_for)
        return self._loaded[gpu]

    def _cubin_for(self, architecture: Architecture) -> bytes:
        """For its own architecture, or a later one."""
        is_own = architecture.capability == self.recipe.architecture.capability
        return self.cubin if is_own else self._assembled(architecture)[0]

    def resources(self, symbol: str) -> nvidia.Resources:
        if self._output:
            return nvidia.resources_in(self._output.log, symbol)
        return self._assembled(self.recipe.architecture, symbol)[1]

    def _assembled(self, architecture: Architecture, symbol: str = "module") -> tuple[bytes, nvidia.Resources]:
        """As written, it is held to its own version and target. As a whole program it is faster."""
        try:
            assembled = stages.cubin(self._text, symbol, architecture, as_written=True)
        except DeviceError as error:
            if not error.call:
                raise
            raise logs.ptxas_error(str(error), self.source, self._output and self._text) from None
        text, count = re.subn(r"^[ \t]*\.address_size\s+64\b", ".address_size 64\n", self._text, count=1, flags=re.M)
        with contextlib.suppress(DeviceError):
            return stages.cubin(text, symbol, architecture, as_written=False) if count else assembled
        return assembled
