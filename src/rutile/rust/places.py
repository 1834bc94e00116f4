"""Places in Rust source, which debug information gives only as points."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from rutile.diagnostics.span import SourceFile, Span

_TERM = re.compile(r"[\w.:!]*(\[[^\]]*\]|\([^)]*\))?")


class Place(NamedTuple):
    path: str
    line: int
    column: int  # in bytes, from 1; 0 if it is unknown
    function: str


Quotes = dict[str, dict[str, str]]
"""The lines that messages may quote, by their file and their number."""


class Sources:
    def __init__(self, quotes: Mapping[str, Mapping[str, str]]) -> None:
        self._files = {
            path: SourceFile(path, [lines.get(str(at + 1), "") for at in range(max(map(int, lines), default=0))])
            for path, lines in quotes.items()
        }

    def span(self, place: Place, caller: Span | None = None) -> Span:
        """It marks the name, the indexing or the call that starts there."""
        file = self._files.get(place.path) or SourceFile(place.path, ())
        text = file.lines[place.line - 1] if 0 < place.line <= len(file.lines) else ""
        before = text.encode()[: place.column - 1].decode(errors="ignore")
        start = len(before) if place.column else len(text) - len(text.lstrip())
        term = _TERM.match(text, start) if place.column else None
        first, last = (len(text[:at].encode()) for at in (start, term.end() if term else len(text)))
        return Span(file, place.line, first, place.line, last, place.function, caller)
