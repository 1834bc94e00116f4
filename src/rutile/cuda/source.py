"""The user's CUDA C++ or PTX, with all that decides what it means."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import SourceFile

_NAME_OF_TEXT = "<source>"
_FILE_NAME = re.compile(r"[^\n;{}#]+\.(cu|cuh|ptx|cpp|h|hpp)")


@dataclass(frozen=True)
class Source:
    text: str
    path: str = _NAME_OF_TEXT
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # each `NAME=value`

    @property
    def file(self) -> SourceFile:
        return SourceFile(self.path, self.text.split("\n"))


def read_source(
    source: str | os.PathLike[str],
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
) -> Source:
    """A string is the text itself. The folder of a file is searched for what it includes."""
    try:
        named = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs or ()
        folders = tuple(map(os.path.abspath, named))
    except TypeError:
        raise CompileError(f"`include_dirs` must be a list of folders, not {include_dirs!r:.60}") from None
    if missing := [folder for folder in folders if not os.path.isdir(folder)]:
        raise CompileError(f"`include_dirs` names {missing[0]}, which is not a folder")
    if not isinstance(defines, Mapping | None):
        raise CompileError(f"`defines` must be a dict of macros and their values, not {type(defines).__name__}")
    macros = tuple(_definition(name, value) for name, value in (defines or {}).items())
    if isinstance(source, os.PathLike):
        path = os.path.abspath(source)
        try:
            text = Path(path).read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise CompileError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
        folders = (os.path.dirname(path), *folders)
    elif not isinstance(source, str):
        raise CompileError(f"the source must be a string or a `pathlib.Path`, not {type(source).__name__}")
    elif _FILE_NAME.fullmatch(source):
        raise CompileError(f"{source!r} is not source text", help=f"to name a file, pass `pathlib.Path({source!r})`")
    else:
        text, path = source.removeprefix("\ufeff"), _NAME_OF_TEXT
    if found := re.search("[\0\ud800-\udfff]", text):  # NVRTC would take a NUL for the end
        line = text.count("\n", 0, found.start()) + 1
        raise CompileError(f"{path} is not text: line {line} has the character {found[0]!r}")
    return Source(text, path, folders, macros)


def _definition(name: object, value: object) -> str:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise CompileError(f"{name!r} in `defines` is not the name of a macro")
    text = str(value).lower() if isinstance(value, bool | np.bool_) else str(value)
    if isinstance(value, type | None) or not text.isprintable():
        raise CompileError(f"the value of `{name}` in `defines` must be a number or one line of C++, not {value!r}")
    return f"{name}={text}"
