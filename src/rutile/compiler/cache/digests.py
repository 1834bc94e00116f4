"""A digest of all that a kernel means. It leaves out where the source stands, which only messages show."""

import dataclasses
import enum
import functools
import hashlib
import struct
from typing import Any

from rutile.diagnostics.span import Span
from rutile.ir import ops
from rutile.ir.values import Const, Value


def kernel_digest(kernel: ops.Kernel) -> str:
    """It reads every field of everything in the IR, so that a new one cannot be forgotten."""
    writer = _Writer()
    writer.write(kernel)
    for op in kernel.body.walk():
        writer.write(op)
        writer.write_fields(op)
    return hashlib.sha256("\n".join(writer.words).encode()).hexdigest()


@functools.cache
def _field_names(cls: Any) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return [name for base in cls.__mro__[:-1] for name in base.__slots__ if name != "serial"]


class _Writer:
    def __init__(self) -> None:
        self.words: list[str] = []
        self._numbers: dict[object, int] = {}

    def write(self, part: object) -> None:
        words = self.words
        if isinstance(part, Value | ops.Op | ops.Waiver) and not isinstance(part, Const):  # each has an identity
            is_new = part not in self._numbers
            words.append(f"%{self._numbers.setdefault(part, len(self._numbers))}")
            if is_new and isinstance(part, Value):
                self.write_fields(part)
        elif isinstance(part, list | tuple):
            if not isinstance(part, Span):
                words.append(f"[{len(part)}")
                for item in part:
                    self.write(item)
        elif isinstance(part, frozenset | set):
            self.write(sorted(part, key=lambda item: self._numbers.get(item, item)))
        elif isinstance(part, enum.Enum):
            words.append(f"{type(part).__name__}.{part.name}")
        elif part is None or isinstance(part, str | int):
            words.append(ascii(part))
        elif isinstance(part, float):
            words.append(f"float {struct.pack('d', part).hex()}")
        elif isinstance(part, bytes):
            words.append(f"bytes {hashlib.sha256(part).hexdigest()}")
        elif isinstance(part, type):
            words.append(f"class {part.__module__!a} {part.__qualname__!a}")
        else:
            self.write_fields(part)

    def write_fields(self, part: object) -> None:
        cls: type = type(part)
        self.words.append(cls.__name__)
        for name in _field_names(cls):
            self.write(getattr(part, name))
