"""An extern's source and ready code, and how they become PTX that a kernel can take in."""

from __future__ import annotations

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rutile.codegen import nvidia
from rutile.codegen.architectures import ARCHITECTURES, OLDEST, Architecture
from rutile.compiler import cache
from rutile.cuda import nvrtc
from rutile.cuda.extern import ready_code, statements, wrappers
from rutile.cuda.extern.conduct import conduct_of
from rutile.cuda.extern.statements import Statement
from rutile.cuda.ptx import is_ptx
from rutile.cuda.source import Source, read_source
from rutile.devices import selection
from rutile.diagnostics.errors import CompileError, DeviceError
from rutile.ir.externs import Conduct, Entry, Linked, Prototype

_READY_SUFFIXES = (".ltoir", ".fatbin", ".cubin", ".o", ".a")
_CPP_NAME = re.compile(r"(::)?[A-Za-z_]\w*(::[A-Za-z_]\w*|<[\w:<>, *+-]*>)*", re.ASCII)
_FROM_THE_DRIVER = {"vprintf", "malloc", "free", "__assertfail"}


@dataclass(frozen=True)
class CudaLibrary:
    source: Source | None
    lto_ir: tuple[bytes, ...]
    ptx: tuple[str, ...]

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(ascii((self.source, self.lto_ir, self.ptx)).encode()).hexdigest()

    @property
    def has_types(self) -> bool:
        return not (self.lto_ir or self.ptx)

    def check_name(self, name: object) -> None:
        if not (isinstance(name, str) and _CPP_NAME.fullmatch(name) and (self.source or name.isidentifier())):
            help = 'write it as C++ does, as in "f", "space::f" or "f<float, 4>"; ready code has only plain names'
            raise CompileError(f"{name!r:.100} is not the name of a function", help=help)

    def examine(self, entries: Sequence[Entry]) -> Mapping[Entry, Conduct]:
        device = selection.likely_device()
        try:
            return self.link(entries, ((device and device.architecture) or OLDEST).name, True, False).conducts
        except (CompileError, DeviceError):  # which is reported if it happens for the kernel's own architecture too
            return {}

    def link(self, entries: Sequence[Entry], architecture: str, fma: bool, fast_math: bool) -> Linked:
        target, functions = ARCHITECTURES[architecture], dict.fromkeys(entry.function for entry in entries)
        source = self.source or Source(wrappers.declarations(functions))
        try:
            epilogue = wrappers.wrappers(entries)
            own = nvrtc.compile(source, target, "ltoir", epilogue=epilogue, fma=fma, fast_math=fast_math).image
        except CompileError as error:
            if not error.lines:  # a brace that the source leaves open shows only in what follows it
                nvrtc.compile(source, target, "ltoir")
            raise wrappers.reworded(error, entries[0].function) from None
        if not self.has_types:
            self._check_declarations(functions, own, target)
        texts = [*self.ptx, _linked([own, *self.lto_ir], target, fma, fast_math)]
        modules = [statements.parse(text) for text in texts]
        private = (statements.renamed(each, _private(each), f"_{at}") for at, each in enumerate(modules))
        whole = statements.by_name(statement for module in private for statement in module)
        symbols = [entry.symbol for entry in entries]
        needed = statements.reached(whole, symbols)
        _check_resolved(needed)
        # Its stack has no bound, and on an H100 a warp can return split where the assembler takes it to be whole.
        if recursive := statements.recursive_function(needed):
            name = re.sub(r"_\d+$", "", recursive)
            raise CompileError(f"`{name}` is recursive, which an extern cannot be", help="write it as a loop")
        if any(re.search(r"\bbarrier\.cluster\b", each.text) for each in needed):
            raise CompileError(
                "an extern cannot wait for its cluster, as that could put the kernel's own barriers out of step",
                help="call `cluster.sync()` in the kernel",
            )
        if any(re.search(r"%envreg[12]\b", each.text) for each in needed):  # where the driver puts a grid's barrier
            raise CompileError(
                "an extern cannot call `this_grid().sync()`, as that does not make the kernel's launch cooperative",
                help="split the function there, and call `grid.sync()` in the kernel between the parts",
            )
        inner = {each.name for each in needed if each.is_definition}.difference(symbols)
        return Linked(
            statements.in_order(statements.renamed(needed, inner, f"_{self.digest[:8]}")),
            max(map(statements.version_of, texts)),
            {entry: conduct_of(statements.reached(whole, [entry.symbol])) for entry in entries},
        )

    def _check_declarations(self, functions: Iterable[Prototype], own: bytes, architecture: Architecture) -> None:
        """Those of the generated code and of the C++, which is `own`, against the ready code."""
        wanted = [each for each in statements.parse(_linked([own], architecture)) if not each.is_definition]
        wanted = [each for each in wanted if each.is_function and each.name not in _FROM_THE_DRIVER]
        texts = list(self.ptx)
        if self.lto_ir and wanted:
            keeper = nvrtc.compile(Source(wrappers.keeper([each.name for each in wanted])), architecture, "ltoir")
            texts.append(_linked([keeper.image, *self.lto_ir], architecture))
        defined = statements.by_name(each for text in texts for each in statements.parse(text))
        for declared in wanted:
            if (actual := defined.get(declared.name)) and actual.is_definition:
                ready_code.check_sizes(declared, actual)
        for function in functions:
            if (actual := defined.get(function.name)) and actual.is_definition and not self.source:
                ready_code.check_kinds(function, actual)


def _private(module: Sequence[Statement]) -> set[str]:
    return {each.name for each in module} - {each.name for each in module if each.is_public}


def _check_resolved(needed: Sequence[Statement]) -> None:
    for statement in needed:
        if statement.is_definition or statement.name in _FROM_THE_DRIVER:
            continue
        if ".shared" in statement.text:
            raise CompileError(
                f"`{statement.name}` is `extern __shared__`, and would overlap the kernel's own shared arrays",
                help="allocate it in the kernel with `block.shared`, and pass it as a pointer",
            )
        raise CompileError(
            f"unresolved symbol `{statement.name}`: the source of the extern uses it, but does not define it",
            help='add the code that defines it to `source`; in ready code, an extern must be `extern "C"`',
        )


def _linked(images: Sequence[bytes], architecture: Architecture, fma: bool = True, fast_math: bool = False) -> str:
    digests = [hashlib.sha256(image).hexdigest() for image in images]
    key = cache.key("linked", digests, architecture, fma, fast_math, nvidia.assembler_version())
    if not (ptx := cache.get(key)):
        try:
            cache.put(key, ptx := nvidia.link_to_ptx(images, architecture, fma, fast_math))
        except DeviceError as error:
            help = f"ready code must be PTX, or LTO-IR for {architecture.name} or earlier, and no newer than nvJitLink"
            raise CompileError(str(error), help=help if len(images) > 1 else nvidia.INSTALL_HINT) from None
    return ptx.decode(errors="replace")


def read_library(
    given: object, include_dirs: Iterable[str | os.PathLike[str]], defines: Mapping[str, object] | None
) -> CudaLibrary:
    sources, lto_ir, ptx = list[Source](), list[bytes](), list[str]()
    for part in given if type(given) in (list, tuple) else [given]:  # type: ignore[attr-defined]
        piece = _contents(part)
        if isinstance(piece, bytes):
            lto_ir.append(piece)
        elif is_ptx((source := read_source(piece, include_dirs, defines)).text):
            ptx.append(source.text)
        else:
            sources.append(source)
    if len(sources) > 1:
        raise CompileError("an extern has one source in C++, but this has several", help="`#include` the others in one")
    if not (sources or lto_ir or ptx):
        raise CompileError("the source of this extern is an empty list")
    return CudaLibrary(sources[0] if sources else None, tuple(lto_ir), tuple(ptx))


def _contents(part: object) -> bytes | str | os.PathLike[str]:
    """Bytes only for what is not text. cuda-core's `ObjectCode` and nvmath's `Code` give what they hold."""
    part = getattr(part, "code", None) or (part.data if hasattr(part, "code_type") and hasattr(part, "data") else part)
    if isinstance(part, os.PathLike) and Path(part).suffix in _READY_SUFFIXES:
        try:
            part = Path(part).read_bytes()
        except OSError as error:
            raise CompileError(f"cannot read {error.filename}: {error.strerror}") from None
    if isinstance(part, bytes | bytearray | memoryview):
        data = bytes(part)
        return data if b"\0" in data.rstrip(b"\0") else data.rstrip(b"\0").decode(errors="replace")
    if not isinstance(part, str | os.PathLike):
        raise CompileError(
            f"the source of an extern cannot be of type {type(part).__name__}",
            help="pass CUDA C++ or PTX as a string, LTO-IR as bytes, a `pathlib.Path` to one, or a list of those",
        )
    return part
