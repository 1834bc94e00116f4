"""Finds functions and variables among the modules of a build."""

from __future__ import annotations

import functools
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from rutile.rust import llvm_text
from rutile.rust.debug_info import DebugInfo
from rutile.rust.importing.types import is_device_type, type_of
from rutile.rust.llvm_text import NAME
from rutile.rust.rust_types import RustType

if TYPE_CHECKING:
    from rutile.rust.building import DeviceBuild

_FUNCTION = re.compile(
    rf"^(?:define [^@\n]*(@{NAME})\(.*\n(?:(?!\}}).*\n)*\}}|declare [^@\n]*(@{NAME})\(.*)", re.MULTILINE
)


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self.entries = {found[1] or found[2]: found[0] for found in _FUNCTION.finditer(text)} | llvm_text.variables(
            text
        )
        self.types: dict[str, str] = dict(re.findall(rf"(?m)^(%{NAME}) = type (.*)", text))
        self.attributes: dict[str, str] = dict(re.findall(r"(?m)^attributes (#\d+) = (.*)", text))

    def item(self, symbol: str) -> Item:
        """In `core`, a function may be only another name for one with the same code."""
        alias = re.match(rf"@{NAME} = [a-z_ ]*\balias .*, ptr (@{NAME})$", self.entries.get(symbol, ""))
        return self.item(alias[1]) if alias else Item(self, symbol)

    @functools.cached_property
    def debug(self) -> DebugInfo:
        return DebugInfo(self.text)

    @functools.cached_property
    def paths(self) -> dict[str, str]:
        """Of declared functions, as Rust spells them, which rustc puts in a comment."""
        found = re.findall(
            rf"(?m)^; (?!Function Attrs)(.*)\n(?:; Function Attrs.*\n)?declare [^@\n]*(@{NAME})", self.text
        )
        return {symbol: path for path, symbol in found}


class Item(NamedTuple):
    """A function or a variable of one module."""

    module: Module
    symbol: str

    @property
    def text(self) -> str:
        return self.module.entries[self.symbol]

    @property
    def header(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def is_function(self) -> bool:
        return not self.text.startswith("@")

    @property
    def is_defined(self) -> bool:
        return not re.match(rf"declare |@{NAME} = (?:external|extern_weak) ", self.text)

    @property
    def is_thread_local(self) -> bool:
        return bool(re.match(rf"@{NAME} = [a-z_ ]*\bthread_local\b", self.text))

    @property
    def never_returns(self) -> bool:
        groups = re.findall(r"#\d+", self.header.rpartition(")")[2])
        return any("noreturn" in self.module.attributes[group] for group in groups)

    @property
    def debug_node(self) -> str | None:
        return found[1] if (found := re.search(r"!dbg (!\d+)(?: \{|, !.*)?$", self.header)) else None

    @property
    def type(self) -> RustType | None:
        """Of a static."""
        debug, node = self.module.debug, self.debug_node
        return type_of(debug, debug[debug[node]["var"]]["type"]) if node else None

    @property
    def is_constant_memory(self) -> bool:
        debug, node = self.module.debug, self.debug_node
        return bool(node and is_device_type(debug, debug[debug[debug[node]["var"]]["type"]], "ConstantMemory"))


class Crates:
    def __init__(self, build: DeviceBuild) -> None:
        self._build = build
        self.modules = [*map(Module, build.modules())]
        self._standard = functools.cache(lambda crate: Module(build.core(crate)))

    def in_core(self, symbol: str) -> Item | None:
        """Its definition, if it belongs to `core`. Few kernels call any of that which is not inlined."""
        first_crate = re.search(r"core|std|alloc", symbol)
        crate = (
            self._build.standard_crate_with(symbol[1:].strip('"')) if first_crate and first_crate[0] == "core" else None
        )
        item = self._standard(crate).item(symbol) if crate else None
        return item if item and symbol in item.module.entries and item.is_defined else None

    def find(self, module: Module, symbol: str) -> Item:
        """What the symbol means in that module: its definition, if any crate of the build has one."""
        found = (each.item(symbol) for each in [module, *self.modules] if symbol in each.entries)
        return next((item for item in found if item.is_defined), Item(module, symbol))

    def is_users(self, path: str) -> bool:
        """Whether a file is neither the standard library's nor Rutile's."""
        is_standard = path.startswith("/rustc/") or "/lib/rustlib/src/" in path
        return not (is_standard or path.startswith(self._build.own_folder) or os.path.basename(path).startswith("<"))
