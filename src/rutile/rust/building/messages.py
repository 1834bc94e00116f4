"""rustc's errors and warnings, which reach the user as rustc wrote them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.requests import Request


class RustcError(CompileError):
    def __init__(self, message: str, lines: Sequence[int] = ()) -> None:
        super().__init__(message)
        self._lines = list(lines)

    @property
    def lines(self) -> list[int]:
        return self._lines

    def __str__(self) -> str:
        return str(self.args[0])


def failure(log: str, status: int, request: Request, shadow: str) -> CompileError:
    errors = [message for message in _messages(log) if message["level"] != "warning"]
    text = "".join(message["rendered"] for message in errors).rstrip()
    return RustcError(text, [span["line_start"] for message in errors for span in message["spans"]])


def warnings(log: str) -> str:
    return "".join(message["rendered"] for message in _messages(log))


def _messages(log: str) -> Iterator[dict[str, Any]]:
    for line in filter(None, log.split("\n")):
        if line.startswith('{"$message_type":"diagnostic"'):
            yield json.loads(line)
        else:
            yield {"level": "other", "rendered": f"{line}\n", "message": line, "spans": []}
