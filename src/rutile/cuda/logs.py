"""Turns the logs of NVRTC and ptxas into errors that show the user's line."""

import contextlib
import os
import re
from pathlib import Path

from rutile.codegen.nvidia import INSTALL_HINT
from rutile.cuda import headers
from rutile.cuda.ptx import files_of
from rutile.cuda.source import Source
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Label, SourceFile, Span

_MOST_ERRORS_SHOWN = 5
_GENERATED = "<generated>", "__nv_name_map"
_CPP_ERROR = re.compile(r"^(?P<path>.+?)\((?P<line>\d+)\): (?:catastrophic )?[Ee]rror(?: #[\w-]+)?: (?P<text>.*)", re.M)
_INSTANTIATION = re.compile(r'(instantiation of .*") at line (\d+)(?: of (.+))?')
_PTXAS_ERROR = re.compile(r"^(?:ptxas)?(?:.*?, line (\d+);)? *(?:error|fatal) *: (?!Ptx assembly aborted)(.*)", re.M)


def cpp_error(log: str, source: Source, ptx: str) -> CompileError:
    """`ptx` is what NVRTC made, if it came so far."""
    last_line = source.text.rstrip().count("\n") + 1
    log = log.replace("At end of source: ", f"{source.path}({last_line}): ")
    found = list(_CPP_ERROR.finditer(log))
    if not found:
        return ptxas_error(log, source, ptx)
    labels: list[Label] = []
    for error in found[:_MOST_ERRORS_SHOWN]:
        *details, _ = (log[error.end() + 1 :].partition("\n\n")[0] + "\n").split("\n")
        caret = next((place for place, row in enumerate(details) if row.strip() == "^"), None)
        column = None if caret is None else details[caret].index("^") - 2  # the line is quoted with an indent
        message = "\n".join([error["text"], *(f"  {row.strip()}" for row in details[: max((caret or 0) - 1, 0)])])
        path = error["path"]
        places = [Label(span, message)] if (span := _span(source, path, int(error["line"]), column)) else []
        for what, line, other in _INSTANTIATION.findall("\n".join(details)):
            if span := _span(source, other or path, int(line)):
                places.append(Label(span, f"in the {what}"))
        # An error deep in a library is shown at the user's line that led there.
        own = [place for place in places if not place.span.file.path.startswith(headers.toolkit_folders())] or places
        if not labels and not own:
            return CompileError(message if path in _GENERATED else f"{path}:{error['line']}: {message}")
        if own and own[0].span[:2] not in [label.span[:2] for label in labels]:  # the rest of a line's are echoes
            labels += [Label(own[0].span, message), *own[1:]]
    first, *others = labels
    return CompileError(first.text, span=first.span, labels=others, help=_help(first))


def ptxas_error(log: str, source: Source, ptx: str | None = None) -> CompileError:
    """`ptx` is what was assembled, if it was made from the source and is not the source itself."""
    if not (found := _PTXAS_ERROR.findall(log)):
        return CompileError(f"{source.path} could not be compiled:\n{log.strip()}")
    line = found[0][0]
    message = "; ".join([text for other, text in found if other == line][:_MOST_ERRORS_SHOWN])
    if not line and (symbol := re.search(r"'([\w$]+)'", message)):
        named = re.search(rf"\.entry\s+{re.escape(symbol[1])}\b|call.*\s*{re.escape(symbol[1])}\b", ptx or source.text)
        line = named.string.count("\n", 0, named.start()) + 1 if named else ""
    span = None
    if line:
        span = _span(source, source.path, int(line)) if ptx is None else _origin(ptx, int(line), source)
    return CompileError(f"the PTX assembler says: {message}", span=span)


def _origin(ptx: str, line: int, source: Source) -> Span | None:
    """The line of the user's C++ that a line of PTX was made from."""
    paths = files_of(ptx)
    rows = ptx.split("\n")
    for row in rows[line:] if ".entry" in "".join(rows[line - 1 : line]) else reversed(rows[:line]):
        if place := re.match(r"\s*\.loc\s+(\d+) (\d+)", row):
            path = paths.get(place[1], "")
            if not path.startswith(headers.toolkit_folders()) and (span := _span(source, path, int(place[2]))):
                return span
    return None


def file_at(path: str, source: Source) -> SourceFile | None:
    """In PTX, the name of a string has the working folder before it."""
    if source.path in (path, os.path.basename(path)):
        return source.file
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            return SourceFile(path, Path(path).read_text("utf-8", "replace").split("\n"))
    return None


def _span(source: Source, path: str, line: int, column: int | None = None) -> Span | None:
    """Of the word at that column, or else of the whole line."""
    if not (file := file_at(path, source)) or not 0 < line <= len(file.lines):
        return None
    text = file.lines[line - 1].rstrip()
    if column is None:
        start, end = len(text) - len(text.lstrip()), len(text)
    else:
        start = len(text.encode()[: max(column, 0)].decode(errors="ignore"))
        end = start + (len(word[0]) if (word := re.match(r"\w+|.", text[start:])) else 0)
    return Span(file, line, len(text[:start].encode()), line, len(text[:end].encode()), "")


def _help(error: Label) -> str | None:
    message, line = error.text, error.span.file.lines[error.span.line - 1]
    if message.startswith("unrecognized token") and not line.isascii():
        if line.startswith("\ufeff"):
            return "this header starts with a byte order mark, which NVRTC refuses: save it as UTF-8 without one"
        return "NVRTC takes characters beyond ASCII only in comments and strings"
    if not message.startswith("cannot open source file"):
        return None
    if not headers.has_toolkit():
        return f"CUDA's headers were not found: {INSTALL_HINT}"
    return "name its folder in `include_dirs`; for C++'s own library, use libcu++, as in `<cuda/std/type_traits>`"
