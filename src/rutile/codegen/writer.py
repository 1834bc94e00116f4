"""Writes LLVM IR as text, which is several times quicker than building it from objects."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

_ESCAPES = [chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in range(256)]


class Operand(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def i64(number: int) -> Operand:
    return Operand("i64", str(number))


def quoted(text: bytes) -> str:
    """A string literal that holds any bytes."""
    return '"' + text.decode("latin-1").translate(_ESCAPES) + '"'


class Module:
    def __init__(self) -> None:
        self._entries: dict[str, None] = {}

    def add(self, text: str) -> None:
        """Adds a declaration or a definition, unless it is there already."""
        self._entries[text] = None

    def __str__(self) -> str:
        return "\n".join(self._entries) + "\n"


class Function:
    """One function's body. Variables are stack slots, which LLVM turns into registers."""

    def __init__(self, module: Module, *, has_locations: bool = True) -> None:
        self.module, self.has_locations = module, has_locations
        self.location = ""  # appended to each instruction
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def finish(self, header: str) -> None:
        self.module.add("\n".join([f"{header} {{", "entry:", *self._slots, *self._lines, "}"]))

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}{self.location}")

    def let(self, type: str, instruction: str) -> Operand:
        result = Operand(type, f"%t{next(self._numbers)}")
        self.do(f"{result.name} = {instruction}")
        return result

    def slot(self, type: str, align: int | None = None) -> Operand:
        result = Operand("ptr", f"%slot{next(self._numbers)}")
        self._slots.append(f"  {result.name} = alloca {type}" + (f", align {align}" if align else ""))
        return result

    def variable(self, first: Operand) -> Operand:
        slot = self.slot(first.type)
        self.store(first, slot)
        return slot

    def load(self, type: str, address: Operand) -> Operand:
        return self.let(type, f"load {type}, {address}")

    def store(self, value: Operand, address: Operand) -> None:
        self.do(f"store {value}, {address}")

    def element(self, type: str, base: Operand, index: Operand | int) -> Operand:
        return self.let(base.type, f"getelementptr {type}, {base}, {i64(index) if isinstance(index, int) else index}")

    def binary(self, instruction: str, a: Operand, b: Operand | int) -> Operand:
        return self.let(a.type, f"{instruction} {a}, {b if isinstance(b, int) else b.name}")

    def compare(self, predicate: str, a: Operand, b: Operand | int) -> Operand:
        return self.let("i1", f"icmp {predicate} {a}, {b if isinstance(b, int) else b.name}")

    def select(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        return self.let(a.type, f"select {condition}, {a}, {b}")

    def cast(self, instruction: str, value: Operand, type: str) -> Operand:
        return value if value.type == type else self.let(type, f"{instruction} {value} to {type}")

    def call(self, type: str, callee: str, arguments: Sequence[Operand] = (), attributes: str = "") -> Operand:
        """Calls something that is defined or declared already. For a `void` call the result means nothing."""
        instruction = f"call {type} {callee}({', '.join(map(str, arguments))}) {attributes}".rstrip()
        if type != "void":
            return self.let(type, instruction)
        self.do(instruction)
        return Operand(type, "")

    def call_external(self, type: str, name: str, arguments: Sequence[Operand] = (), attributes: str = "") -> Operand:
        self.module.add(f"declare {type} @{name}({', '.join(argument.type for argument in arguments)}) {attributes}")
        return self.call(type, f"@{name}", arguments)

    def label(self, hint: str) -> str:
        return f"{hint}{next(self._numbers)}"

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def fall_into(self, label: str) -> None:
        self.jump(label)
        self.start(label)

    def branch(self, condition: Operand, if_true: str, if_false: str) -> None:
        self.do(f"br {condition}, label %{if_true}, label %{if_false}")

    def leave_unless(self, condition: Operand, label: str) -> None:
        onward = self.label("on")
        self.branch(condition, onward, label)
        self.start(onward)

    @contextmanager
    def when(self, condition: Operand, *, expect: bool | None = None) -> Iterator[None]:
        if expect is not None:
            condition = self.call_external("i1", "llvm.expect.i1", [condition, Operand("i1", str(int(expect)))])
        after = self.label("after")
        self.leave_unless(condition, after)
        yield
        self.fall_into(after)

    @contextmanager
    def counting(self, start: Operand, stop: Operand) -> Iterator[Operand]:
        counter, head, done = self.variable(start), self.label("count"), self.label("counted")
        self.fall_into(head)
        current = self.load(start.type, counter)
        self.leave_unless(self.compare("slt", current, stop), done)
        yield current
        self.store(self.binary("add nsw", current, 1), counter)
        self.jump(head)
        self.start(done)
