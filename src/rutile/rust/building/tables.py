"""TOML whose values are checked as they are read, so that a mistake in a manifest is named."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

from rutile.diagnostics.errors import CompileError


class Table:
    def __init__(self, values: dict[str, Any], path: str, prefix: str = "") -> None:
        self.values, self.path, self._prefix = values, path, prefix

    @staticmethod
    def read(path: str) -> Table:
        try:
            contents = Path(path).read_bytes().decode("utf-8-sig").encode()
            # Decoded as paths and variables are, its text reaches rustc as UTF-8 in any locale.
            return Table(tomllib.loads(os.fsdecode(contents)), path)
        except OSError as error:
            raise CompileError(f"{path} cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise CompileError(f"{path} is not UTF-8 text", help="save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise CompileError(f"{path} is not valid TOML: {error}") from None

    def error(self, key: str, complaint: str) -> CompileError:
        return CompileError(f"{self.path}: `{self._prefix}{key}` {complaint}")

    def text(self, key: str, default: str | None = None) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str) or "\0" in value:
            raise self.error(key, "is missing" if value is None else "must be a string")
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.values.get(key, self.values.get(key.replace("-", "_"), default))
        if not isinstance(value, bool):
            raise self.error(key, "must be true or false")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
            raise self.error(key, "must be an array of strings")
        return tuple(value)

    def table(self, key: str) -> Table:
        if not isinstance(value := self.values.get(key, {}), dict):
            raise self.error(key, "must be a table")
        return Table(value, self.path, f"{self._prefix}{key}.")

    def tables(self, key: str) -> list[Table]:
        value = self.values.get(key, [])
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise self.error(key, f"must be written as [[{key}]]")
        return [Table(item, self.path, f"{self._prefix}{key}.") for item in value]

    def place(self, key: str, default: str | None = None) -> str:
        """A path, which counts from this file's folder."""
        return real_place(os.path.join(os.path.dirname(self.path), self.text(key, default)))


def real_place(path: str | os.PathLike[str]) -> str:
    """A link to a file stays one, since rustc looks for modules beside the link."""
    folder, name = os.path.split(path)
    return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)
