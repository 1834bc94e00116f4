"""Reads the pieces of LLVM IR, as LLVM prints it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

NAME = r'(?:[-\w.$]+|"[^"]*")'
CONSTANT_OPERATIONS = "getelementptr|ptrtoint|inttoptr|add|sub|xor|trunc"

_NAME_OR_STRING = re.compile(rf'[@%]{NAME}|"[^"]*"')
_CALL = re.compile(r"(?:(%\S+) = )?(?:\w*tail )?call (.*?) ([@%][-\w.$]+)\((.*)\)[^()]*")
_VALUE = re.compile(rf" ((?:{CONSTANT_OPERATIONS}) .*|\S+)$")
_ATTRIBUTES = re.compile(
    r"\b(?:(?:range|nofpclass|dereferenceable\w*)\([^)]*\)|align \d+|noundef|nonnull|noalias|fastcc|coldcc|zeroext"
    r"|signext|nnan|ninf|nsz|arcp|contract|afn|reassoc|fast) "
)
_CHUNK = re.compile(r'\[(\d+) x i8\] (?:c"([^"]*)"|zeroinitializer|undef|poison)')


def renamed(text: str, rename: Callable[[str], str]) -> str:
    """With each name, which has its `@` or `%`, replaced."""
    return _NAME_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else rename(found[0]), text)


def symbols(text: str) -> Iterator[str]:
    """The globals that it mentions, each with its `@`."""
    return (name for name in _NAME_OR_STRING.findall(text) if name[0] == "@")


def unescaped(text: str) -> bytes:
    """Of what stands between quotes."""
    return re.sub(
        rb"\\(\\|\w\w)", lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), text.encode()
    )


def split_commas(text: str) -> list[str]:
    """At those that stand in no brackets."""
    parts, depth, start = [], 0, 0
    for found in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        depth += (found[0] in "[({<") - (found[0] in "])}>")
        if found[0] == "," and not depth:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def without_attributes(text: str) -> str:
    """Of a result's type."""
    return _ATTRIBUTES.sub("", text)


class Argument(NamedTuple):
    type: str  # right only for a number or a pointer
    value: str

    @classmethod
    def of(cls, text: str) -> "Argument":
        found = _VALUE.search(text)
        return cls(text.partition(" ")[0], found[1] if found else "")

    @property
    def integer(self) -> int | None:
        """As unsigned, if it is a constant."""
        literal = re.fullmatch(r"(-?\d+)|inttoptr \(i64 (-?\d+) to ptr\)", self.value)
        return literal and int(literal[1] or literal[2]) % (1 << int(self.type[1:] if literal[1] else 64))


class Call(NamedTuple):
    result: str  # empty if it has none
    type: str
    callee: str
    written: list[str]  # each argument, with its attributes

    @classmethod
    def of(cls, instruction: str) -> "Call | None":
        if not (found := _CALL.fullmatch(instruction)):
            return None
        return cls(found[1] or "", without_attributes(found[2]), found[3], split_commas(found[4]))

    @property
    def arguments(self) -> list[Argument]:
        return [*map(Argument.of, self.written)]

    @property
    def text(self) -> str:
        return f"{f'{self.result} = ' * bool(self.result)}call {self.type} {self.callee}({', '.join(self.written)})"


class Variable(NamedTuple):
    """A global one, as rustc writes it: runs of bytes, with pointers between them."""

    is_constant: bool
    type: str
    value: str  # empty if it is only declared
    alignment: int

    @classmethod
    def of(cls, line: str) -> "Variable":
        found = re.match(rf"@{NAME} = .*?\b(constant|global) (.*)", line)
        assert found
        typed, *rest = split_commas(found[2])
        opening = re.match(r"<\{.*?\}>|\[\d+ x .*?\]+(?= |$)|\{.*?\}|\S+", typed)
        assert opening
        alignment = next((int(each[6:]) for each in rest if each.startswith("align ")), 1)
        return cls(found[1] == "constant", opening[0], typed[opening.end() :].strip(), alignment)

    @property
    def size(self) -> int:
        return sum(map(int, re.findall(r"\[(\d+) x i8\]", self.type))) + 8 * self.type.count("ptr")

    @property
    def contents(self) -> bytes | None:
        """None if it holds addresses."""
        if self.value in ("zeroinitializer", "undef", "poison"):
            return bytes(self.size)
        if "ptr" in self.type:
            return None
        chunks = _CHUNK.findall(f"{self.type} {self.value}")
        return b"".join(unescaped(text) or bytes(int(size)) for size, text in chunks)


def variables(module: str) -> dict[str, str]:
    """The line of each global variable, by its name."""
    return {found[1]: found[0] for found in re.finditer(rf"(?m)^(@{NAME}) = .*", module)}


def constant_bytes(lines: Mapping[str, str], pointer: Argument, length: int | None) -> bytes | None:
    """From there on, or so many. None unless it points into a constant that holds only bytes."""
    if length == 0:
        return b""
    found = re.fullmatch(r"(@\S+)|getelementptr [a-z ]*\(i8, ptr (@\S+), i64 (\d+)\)", pointer.value)
    if not (found and (line := lines.get(found[1] or found[2])) and (variable := Variable.of(line)).is_constant):
        return None
    return (contents := variable.contents) and contents[int(found[3] or 0) :][:length]


def constant_text(lines: Mapping[str, str], pointer: Argument, length: Argument) -> str | None:
    found = None if length.integer is None else constant_bytes(lines, pointer, length.integer)
    return None if found is None else found.decode(errors="replace")
