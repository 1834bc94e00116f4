"""What the host needs to word a kernel's faults and prints, to and from the manifest."""

import builtins
import functools
from collections.abc import Sequence
from typing import Any, cast

from rutile.codegen import abi
from rutile.diagnostics.span import SourceFile, Span
from rutile.ir.ops import Failure
from rutile.ir.text import Choice, Nested, Numeral, Piece, Text
from rutile.ir.types import Scalar

Data = dict[str, Any]


def read_scalar(name: str) -> Scalar:
    return Scalar[name.upper()]


def write_place(span: Span) -> list[Data]:
    """The span and each call that led to it, with the one line of source that a message quotes."""

    def link(span: Span) -> Data:
        lines = span.file.lines
        text = lines[span.line - 1].rstrip() if 0 < span.line <= len(lines) else ""
        columns = [span.column, span.end_column if span.end_line == span.line else len(text.encode())]
        return {"file": span.file.path, "line": span.line, "columns": columns, "function": span.function, "text": text}

    return [link(each) for each in span.chain()]


class _OneLine:
    """Stands for the lines of a file, of which only the last is asked for."""

    def __init__(self, number: int, text: str) -> None:
        self._number, self._text = number, text

    def __len__(self) -> int:
        return self._number

    def __getitem__(self, at: int) -> str:
        return self._text


def read_place(chain: Sequence[Data]) -> Span:
    span = None
    for link in reversed(chain):
        line, (column, end) = link["line"], link["columns"]
        file = SourceFile(link["file"], cast(Sequence[str], _OneLine(line, link["text"])))
        span = Span(file, line, column, line, end, link["function"], span)
    if span is None:
        raise ValueError("a place in the source is empty")
    return span


def write_fault(site: abi.Site) -> Data:
    failure, span, types = site
    return {
        "class": failure.kind.__name__,
        "bases": [base.__name__ for base in failure.kind.__mro__ if _built_in(base.__name__) is base],
        "message": failure.message if isinstance(failure.message, str) else _write_text(failure.message),
        "help": failure.help,
        "place": write_place(span),
        "values": [*map(str, types)],
    }


def read_fault(fault: Data) -> abi.Site:
    message = fault["message"] if isinstance(fault["message"], str) else _read_text(fault["message"])
    failure = Failure(_exception_class(fault["class"], tuple(fault["bases"])), message, fault["help"])
    return abi.Site(failure, read_place(fault["place"]), tuple(map(read_scalar, fault["values"])))


def write_print(site: abi.PrintSite) -> Data:
    return {"pieces": _write_text(site.text), "values": [*map(str, site.types)]}


def read_print(site: Data) -> abi.PrintSite:
    return abi.PrintSite(_read_text(site["pieces"]), tuple(map(read_scalar, site["values"])))


def _built_in(name: str) -> type[Exception] | None:
    found = vars(builtins).get(name)
    return found if isinstance(found, type) and issubclass(found, Exception) else None


@functools.lru_cache(maxsize=256)
def _exception_class(name: str, bases: tuple[str, ...]) -> type[Exception]:
    """A user's own class is not imported. One of the same name, with the same built-in bases, stands for it."""
    known = tuple(filter(None, map(_built_in, bases))) or (Exception,)
    return known[0] if known[0].__name__ == name else type(name, known, {})


def _write_text(text: Text) -> list[Data]:
    def write(piece: Piece) -> Data:
        if isinstance(piece, str):
            return {"is": "text", "text": piece}
        if isinstance(piece, Choice):
            return {"is": "choice", "options": [*map(_write_text, piece.options)]}
        style = {"conversion": piece.conversion, "spec": piece.spec}
        if isinstance(piece, Nested):
            return {"is": "nested", "pieces": _write_text(piece.text), **style}
        return {"is": "number", "part": str(piece.part), "complex": piece.is_complex, "python": piece.is_weak, **style}

    return [*map(write, text.pieces)]


def _read_text(pieces: Sequence[Data]) -> Text:
    def read(piece: Data) -> Piece:
        if piece["is"] == "text":
            return str(piece["text"])
        if piece["is"] == "choice":
            return Choice(tuple(map(_read_text, piece["options"])))
        if piece["is"] == "nested":
            return Nested(_read_text(piece["pieces"]), piece["conversion"], piece["spec"])
        return Numeral(
            read_scalar(piece["part"]), piece["complex"], piece["python"], piece["conversion"], piece["spec"]
        )

    return Text(tuple(map(read, pieces)))
