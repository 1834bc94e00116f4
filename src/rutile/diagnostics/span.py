"""Places in the user's source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class SourceFile:
    """The text that was compiled, kept so that a message quotes it even after the file is edited."""

    path: str
    lines: Sequence[str] = field(compare=False, repr=False)


class Span(NamedTuple):
    """A range of source, and the chain of inlined calls that led to it.

    Lines count from 1. Columns are offsets into the line's UTF-8 bytes, as in `ast`.
    """

    file: SourceFile
    line: int
    column: int
    end_line: int
    end_column: int
    function: str
    caller: Span | None = None

    def chain(self) -> Iterator[Span]:
        """This span, then each call site, innermost first."""
        span: Span | None = self
        while span is not None:
            yield span
            span = span.caller


class Label(NamedTuple):
    """A second place that a message points at."""

    span: Span
    text: str
