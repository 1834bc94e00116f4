"""Finds the parameters of a build's kernels by the best means that works: mangled name, probe, or PTX."""

import contextlib
import re
from collections.abc import Sequence

from rutile.cuda import declarations, logs, mangling, nvrtc, parameters, probe
from rutile.cuda.builds import Build
from rutile.cuda.declarations import Declaration
from rutile.cuda.ptx import Entry
from rutile.cuda.types import CType
from rutile.diagnostics.errors import CompileError


class Signatures:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._expressions = {symbol: expression for expression, symbol in build.symbols.items()}
        self._probed: dict[str, list[CType]] | None = None

    def of(self, entry: Entry, name: str, expression: str | None) -> parameters.Parameters:
        """`expression` is how the user named it, if that took more than an identifier."""
        names = parameters.names_in_ptx(entry) if self._build.is_ptx else self._declaration(entry).names or []
        if len(names) != len(entry.slots) or len({*names} - {None}) < len(names) - names.count(None):
            names = [None] * len(entry.slots)
        types = mangling.parameter_types(entry.symbol)
        if types is None and entry.slots and not self._build.is_ptx:
            types = self._probe(entry, expression)
        if types is not None and parameters.agree(types, entry.slots):
            return parameters.Parameters(name, parameters.of_types(types, names), has_types=True)
        return parameters.Parameters(name, parameters.of_ptx(entry, names), has_types=not entry.slots)

    def ask(self, epilogue: str, names: Sequence[str]) -> Sequence[str]:
        """LTO-IR is the quickest to make."""
        source, architecture = self._build.source, self._build.recipe.architecture
        return nvrtc.compile(source, architecture, "ltoir", names=names, epilogue=epilogue).symbols

    def _probe(self, entry: Entry, expression: str | None) -> list[CType] | None:
        """All at once, since each compile reads the headers again. An overload may spoil that for the rest."""
        if self._probed is None:
            entries = [each for each in self._build.ptx.entries.values() if self._needs_probe(each)]
            self._probed = self._answers({each.symbol: self._expression(each) for each in entries})
        if entry.symbol not in self._probed:
            self._probed |= self._answers({entry.symbol: expression or self._expression(entry)})
        return self._probed.get(entry.symbol)

    def _needs_probe(self, entry: Entry) -> bool:
        has_name = entry.symbol in self._expressions or not mangling.name_of(entry.symbol).is_template
        return has_name and bool(entry.slots) and mangling.parameter_types(entry.symbol) is None

    def _answers(self, expressions: dict[str, str]) -> dict[str, list[CType]]:
        kernels = [(each, len(self._build.ptx.entries[symbol].slots)) for symbol, each in expressions.items()]
        with contextlib.suppress(CompileError):
            return dict(zip(expressions, probe.parameter_types(self.ask, kernels), strict=True)) if kernels else {}
        return {}

    def _expression(self, entry: Entry) -> str:
        if (name := mangling.name_of(entry.symbol).qualified) == entry.symbol:  # which hides its namespace
            name = self._declaration(entry).namespace + name
        return self._expressions.get(entry.symbol, name)

    def _declaration(self, entry: Entry) -> Declaration:
        """A kernel's first `.loc` is at its name."""
        place = re.search(r"\.loc\s+(\d+) (\d+)", entry.body)
        file = place and logs.file_at(self._build.ptx.files.get(place[1], ""), self._build.source)
        if not (place and file):
            return Declaration()
        name = mangling.name_of(entry.symbol).qualified.rpartition("::")[2]
        return declarations.find("\n".join(file.lines), int(place[2]), name)
