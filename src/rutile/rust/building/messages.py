"""rustc's errors and warnings, which reach the user as rustc wrote them, with a note where Rutile knows more."""

import json
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.crate import OWN_FOLDER, Crate

_Message: TypeAlias = dict[str, Any]

_UNRESOLVED = {"E0432", "E0433", "E0463"}
_NO_LINKER = "help: rustc links with the system's C compiler: install gcc or clang, as by `apt install gcc`"
_OLD_EDITION = 'help: a package that names no edition gets that of 2015: write `edition = "2024"` under [package]'


class RustcError(CompileError):
    def __init__(self, message: str, lines: Sequence[int] = ()) -> None:
        super().__init__(message)
        self._lines = list(lines)

    @property
    def lines(self) -> list[int]:
        return self._lines

    def __str__(self) -> str:
        return str(self.args[0])


class UnavailableError(RustcError):
    """A crate needs something that only Cargo does. That stops a build only if the crate is used."""


class Log:
    """What a run of rustc wrote to stderr."""

    def __init__(self, text: str, crate: Crate, shadow: str) -> None:
        self._crate = crate
        self._messages = [_parsed(line) for line in text.split("\n") if line]
        for message in self._messages:  # a few paths escape rustc's own remapping
            message["rendered"] = message["rendered"].replace(shadow, "")
        self._errors = [message for message in self._messages if message["level"] != "warning"]

    def warnings(self) -> str:
        return _rendered(self._messages)

    def shows(self, line: str) -> bool:
        return line in _rendered(self._errors)

    def misses_a_file(self) -> bool:
        return any(_code(message) == "E0583" or "(os error 2)" in message["rendered"] for message in self._errors)

    def failure(self, status: int, unavailable: Mapping[str, str]) -> CompileError:
        text, lines = self._error_text(), _lines(self._errors)
        if status < 0:
            ending = f"rustc was ended by a signal while it built {self._crate.root}: {signal.strsignal(-status)}"
            return RustcError(f"{text}\n{ending}".lstrip())
        unresolved = " ".join(message["message"] for message in self._errors if _code(message) in _UNRESOLVED)
        if used := [why for name, why in unavailable.items() if re.search(rf"`(::)?{re.escape(name)}\b", unresolved)]:
            return UnavailableError("\nnote: ".join([text, *used]), lines)
        if self._crate.build_script and re.search(r"environment variable|undefined (symbol|reference)", text):
            return UnavailableError(f"{text}\n{self._script_note()}", lines)
        if re.search(r"linker `.*` not found", text):
            text += f"\n{_NO_LINKER}"
        elif self._crate.edition == "2015":
            text += f"\n{_OLD_EDITION}"
        return RustcError(text or f"rustc failed on {self._crate.root} with status {status}, and said nothing", lines)

    def without_main(self) -> CompileError:
        """For a file that is sound by itself, but not as a program."""
        cause = self._errors[0]
        if _code(cause) in ("E0423", "E0425"):
            help = "a program needs one; load a file that has only kernels from Python, with `rt.rust.load`"
            return CompileError(f"{self._crate.root} has no `fn main`", help=help)
        help = "it takes no arguments, and returns `()` or a `Result`"
        if self._crate.edition == "2015":
            help = _OLD_EDITION.removeprefix("help: ")
        return CompileError(f"the `main` of {self._crate.root} cannot be run: {cause['message']}", help=help)

    def check_build_script(self, unset_variables: Sequence[str]) -> None:
        """Refuses a crate that has compiled without its script, but might mean something else with it."""
        if not self._crate.build_script:
            return
        if unknown := [message for message in self._messages if _code(message) == "unexpected_cfgs"]:
            place = next(_user_spans(unknown[0]), {"file_name": self._crate.root, "line_start": 1})
            cause = f"{place['file_name']}:{place['line_start']}: {unknown[0]['message']}"
            raise UnavailableError(f"{cause}\n{self._script_note()}", _lines(unknown[:1]))
        if unset_variables:
            cause = f"the crate at {self._crate.root} reads the variable {unset_variables[0]}, which is not set"
            raise UnavailableError(f"{cause}\n{self._script_note()}")

    def _script_note(self) -> str:
        return (
            f"note: {self._crate.build_script} may provide that, but Rutile runs no build scripts: "
            "use features or files that are checked in, and write `build = false` under [package]"
        )

    def _error_text(self) -> str:
        return re.sub(r"(?m)^(error: aborting .*); \d+ warnings? emitted$", r"\1", _rendered(self._errors)).rstrip()


def _parsed(line: str) -> _Message:
    """A macro, a wrapper or a crash may write anything."""
    try:
        message: _Message = json.loads(line)
        if message["$message_type"] == "diagnostic" and message["rendered"]:
            return message
    except (ValueError, LookupError, TypeError):
        pass
    return {"level": "other", "rendered": f"{line}\n", "message": line, "spans": [], "code": None}


def _rendered(messages: Sequence[_Message]) -> str:
    return "".join(message["rendered"] for message in messages)


def _code(message: _Message) -> str | None:
    return str(message["code"]["code"]) if message["code"] else None


def _user_spans(message: _Message) -> Iterator[dict[str, Any]]:
    """The main one first. A place inside a library's macro gives way to the place that uses the macro."""
    for span in sorted(message["spans"], key=lambda span: not span["is_primary"]):
        while span and (span["file_name"].startswith((OWN_FOLDER, "/rustc/")) or "/rustlib/" in span["file_name"]):
            span = span["expansion"] and span["expansion"]["span"]
        if span:
            yield span


def _lines(messages: Sequence[_Message]) -> list[int]:
    return list(dict.fromkeys(span["line_start"] for message in messages for span in _user_spans(message)))
