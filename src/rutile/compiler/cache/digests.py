"""A digest of all that a kernel means. It leaves out where the source stands, which only messages show."""

import dataclasses
import enum
import functools
import hashlib
import struct
from collections.abc import Callable, Sequence, Set
from types import UnionType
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

    def write(self, part: Any) -> None:
        _method_for(part.__class__)(self, part)

    def write_fields(self, part: object) -> None:
        cls: type = type(part)
        self.words.append(cls.__name__)
        for name in _field_names(cls):
            field = getattr(part, name)
            _method_for(field.__class__)(self, field)

    def write_identity(self, part: object) -> None:
        is_new = part not in self._numbers
        self.words.append(f"%{self._numbers.setdefault(part, len(self._numbers))}")
        if is_new and isinstance(part, Value):
            self.write_fields(part)

    def write_items(self, items: Sequence[Any]) -> None:
        self.words.append(f"[{len(items)}")
        for item in items:
            _method_for(item.__class__)(self, item)

    def write_set(self, items: Set[Any]) -> None:
        self.write_items(sorted(items, key=lambda item: self._numbers.get(item, item)))


_Method = Callable[[_Writer, Any], None]

_METHODS: list[tuple[type | UnionType, _Method]] = [  # the first that fits is used
    (Const, _Writer.write_fields),
    (Value | ops.Op | ops.Waiver, _Writer.write_identity),
    (Span, lambda writer, part: None),
    (list | tuple, _Writer.write_items),
    (frozenset | set, _Writer.write_set),
    (enum.Enum, lambda writer, part: writer.words.append(f"{type(part).__name__}.{part._name_}")),
    (str | int | None, lambda writer, part: writer.words.append(ascii(part))),
    (float, lambda writer, part: writer.words.append(f"float {struct.pack('d', part).hex()}")),
    (bytes, lambda writer, part: writer.words.append(f"bytes {hashlib.sha256(part).hexdigest()}")),
    (type, lambda writer, part: writer.words.append(f"class {part.__module__!a} {part.__qualname__!a}")),
    (object, _Writer.write_fields),
]


@functools.cache
def _method_for(cls: Any) -> _Method:
    return next(method for classes, method in _METHODS if issubclass(cls, classes))
