"""All that has been made from one source: its builds, and their kernels and variables."""

import functools
import re
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from rutile.codegen.architectures import ARCHITECTURES, OLDEST, Architecture
from rutile.cuda import headers, ptx
from rutile.cuda.builds import Build, Recipe
from rutile.cuda.functions import Function
from rutile.cuda.options import ForeignOptions
from rutile.cuda.parameters import Parameters
from rutile.cuda.signatures import Signatures
from rutile.cuda.source import Source
from rutile.devices import selection
from rutile.devices.allocations import Allocation
from rutile.devices.base import Device
from rutile.diagnostics.errors import CompileError

_WITH_PARAMETERS = re.compile(r"([\w:]+)\s*(\(.*\))")


class Library:
    def __init__(self, source: Source, options: ForeignOptions, instantiate: Sequence[str]) -> None:
        self.source, self.options, self.is_ptx = source, options, ptx.is_ptx(source.text)
        self.lock = threading.RLock()  # two builds of one recipe would each have their own variables
        self._instantiated = tuple(dict.fromkeys(map(as_expression, instantiate)))
        self._included = None if self.is_ptx else headers.fingerprint(source)
        self._target = _target(source.text) if self.is_ptx else None
        self._builds: dict[Recipe, Build] = {}
        self._functions: dict[tuple[Build, str, str], Function] = {}
        self._parameters: dict[object, Parameters] = {}
        self.placed: dict[tuple[Device, str], tuple[Build, Allocation]] = {}  # each variable that is in use
        self.forms: dict[str, tuple[tuple[int, ...], np.dtype[Any]]] = {}  # the shape and the type of each
        self.signatures = functools.cache(Signatures)
        device = None if options.arch else selection.likely_device()
        self._likely = device.architecture if device else None
        self.home = self.build(options, None)

    def build(self, options: ForeignOptions, device: Architecture | None, extra: str | None = None) -> Build:
        """For a device of that architecture, or else for the likeliest. `extra` is another name to instantiate."""
        names = self._instantiated if extra is None else (*self._instantiated, extra)
        architecture = options.arch or self._architecture_for(device or self._likely)
        recipe = Recipe(architecture, options.fma, options.fast_math, names)
        with self.lock:
            if recipe not in self._builds:
                self.check_is_unchanged()
                self._builds[recipe] = Build(self.source, recipe, self.is_ptx)
            return self._builds[recipe]

    def _architecture_for(self, device: Architecture | None) -> Architecture:
        if self._target and (not device or self._target.name.endswith("a") or not self._target.runs_on(device)):
            return self._target
        return device or OLDEST

    def check_is_unchanged(self) -> None:
        """Or else parts of one module would be made from different text."""
        if not self.is_ptx and headers.fingerprint(self.source) != self._included:
            message = f"a file that {self.source.path} includes has changed since it was compiled"
            raise CompileError(message, help="call `rt.cuda.compile` again")

    def function(self, build: Build, symbol: str, name: str) -> Function:
        with self.lock:
            if (build, symbol, name) not in self._functions:
                entry = build.counterpart(symbol, build.ptx.entries)
                if (key := (symbol, name, *entry.slots)) not in self._parameters:
                    self.check_is_unchanged()
                    expression = as_expression(name) if name.endswith((">", ")")) else None
                    self._parameters[key] = self.signatures(build).of(entry, name, expression)
                self._functions[build, symbol, name] = Function(name, build, entry, self._parameters[key])
            return self._functions[build, symbol, name]


def as_expression(name: str) -> str:
    """An overload is named with its parameters' types, as in `scale(float*, int)`."""
    found = _WITH_PARAMETERS.fullmatch(name.strip())
    return f"static_cast<void (*){found[2]}>({found[1]})" if found else name.strip()


def _target(text: str) -> Architecture | None:
    """Code for a family, such as sm_100f, assembles for the family's first member."""
    return ARCHITECTURES.get((ptx.target_of(text) or "").replace("f", "a"))
