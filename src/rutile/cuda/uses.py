"""What a kernel's PTX does with each parameter, since its declaration may give no more than a size.

A pointer and a 64-bit integer are declared alike, and so, by newer compilers, are a float and an integer.
"""

import enum
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rutile.cuda.ptx import IDENTIFIER, Entry, Slot

LINE_DIRECTIVE = r"\.loc\s+\d+\s+\d+\s+\d+(?:\s*,\s*function_name[^,]*,\s*inlined_at\s+\d+\s+\d+\s+\d+)?"

_BRACES_AND_LABELS = re.compile(r"\A(?:[\s{}]|[\w$%]+\s*:(?!:))*")
_DECLARATION = re.compile(r"\.(?:reg|param|local|shared|const|global|pragma|branchtargets)\b")
_INSTRUCTION = re.compile(r"(?:@[\s!]*[\w$%]+\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_FIRST_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,]*")
_TYPE = re.compile(r"(bf|[bsuf])\d+(x2)?")
_COPIES = {"mov", "st", "selp", "shfl"}  # whose types say nothing of the value
_ONLY_OF_NUMBERS = {"mul", "div", "rem", "shl", "neg", "abs"}
_LOADS = {"ld", "ldu", "prefetch", "setp"}  # whose results are not addresses made from their operands
_ARITHMETIC = {"mov", "cvta", "cvt", "add", "sub", "mad", "mul", "and", "or", "xor", "shl", "shr", "selp", "min", "max"}


class Use(enum.Flag):
    ADDRESS = enum.auto()
    INTEGER = enum.auto()  # which a pointer is too, to `add` and `setp`
    NUMBER = enum.auto()  # in a way that no pointer is
    FLOAT = enum.auto()


class Instruction(NamedTuple):
    name: str
    modifiers: list[str]
    results: list[str]
    operands: list[str]
    text: str  # of the operands


class Uses:
    def __init__(self, entry: Entry) -> None:
        self._code = [*instructions(entry.body)]
        self._readers = defaultdict[str, list[int]](list)
        self._writers = defaultdict[str, list[int]](list)
        for at, instruction in enumerate(self._code):
            for names, table in (instruction.operands, self._readers), (instruction.results, self._writers):
                for name in names:
                    table[name].append(at)

    def of(self, slot: Slot) -> Use:
        uses = Use(0)
        for start in self._readers[slot.symbol]:
            if (load := self._code[start]).name == "ld":
                uses |= _by_type(load)
                for at, register in self._readers_of_result(start):
                    uses |= Use.ADDRESS if self._is_base(at, register) else _use(self._code[at], register)
        return uses

    def _readers_of_result(self, start: int) -> Iterator[tuple[int, str]]:
        """Until the register is set again."""
        for register in self._code[start].results:
            end = next((at for at in self._writers[register] if at > start), len(self._code))
            yield from ((at, register) for at in self._readers[register] if start < at <= end)

    def _is_base(self, at: int, register: str) -> bool:
        """Whether the instruction adds a scaled index to it, to make an address."""
        name, _, _, operands, _ = self._code[at]
        if name == "add":
            makers = [each for other in operands if other != register for each in self._writers[other] if each < at]
            is_indexed = bool(makers) and self._code[makers[-1]].name in ("mul", "shl")
        else:
            is_indexed = name == "mad" and operands[-1] == register
        return is_indexed and any(_use(self._code[each], it) is Use.ADDRESS for each, it in self._readers_of_result(at))

    def may_write_through(self, slot: Slot) -> bool:
        """False only if all that is made from it goes into addresses that are loaded from."""
        if any(self._code[at].name != "ld" for at in self._readers[slot.symbol]):  # its own address is taken
            return True
        made, pending = {slot.symbol}, [slot.symbol]
        while pending:
            for at in self._readers[pending.pop()]:
                name, modifiers, results, operands, _ = self._code[at]
                is_argument = slot.symbol in operands or any(each.startswith("param") for each in modifiers)
                if name in _ARITHMETIC or (name == "ld" and is_argument):
                    pending += set(results) - made
                    made.update(results)
                elif name not in _LOADS:
                    return True
        return False


def instructions(body: str) -> Iterator[Instruction]:
    """Of a function with no comments. What cannot be read has no name, so that it is taken to do anything."""
    for statement in re.sub(LINE_DIRECTIVE, " ", body).split(";"):
        text = _BRACES_AND_LABELS.sub("", statement)
        if found := _INSTRUCTION.match(text):
            yield _instruction(*found.groups())
        elif text and not _DECLARATION.match(text):
            yield Instruction("", [], [], IDENTIFIER.findall(text), text)


def _instruction(opcode: str, text: str) -> Instruction:
    name, *modifiers = opcode.split(".")
    first = found[0] if (found := _FIRST_OPERAND.match(text)) and not text.startswith(("[", "(")) else ""
    first = "" if name == "call" else first
    results, operands = (
        [each.partition(".")[0] for each in IDENTIFIER.findall(part)] for part in (first, text[len(first) :])
    )
    return Instruction(name, modifiers, results, operands, text)


def _use(instruction: Instruction, register: str) -> Use:
    name, _, _, operands, text = instruction
    if name == "cvta" or re.search(rf"\[\s*{re.escape(register)}\b", text):
        return Use.ADDRESS
    if name in _COPIES:
        return Use(0)
    is_factor = name == "mad" and text.rpartition(",")[2].strip() != register
    is_shift = name in ("shl", "shr") and operands[0] != register
    is_number = name in _ONLY_OF_NUMBERS or is_factor
    return (Use.INTEGER if is_shift else _by_type(instruction)) | (Use.NUMBER if is_number else Use(0))


def _by_type(instruction: Instruction) -> Use:
    """The last type that an instruction names is that of its operands."""
    letter = next((found[1] for each in reversed(instruction.modifiers) if (found := _TYPE.fullmatch(each))), "b")
    return Use.FLOAT if letter == "f" else Use.INTEGER if letter in ("s", "u") else Use(0)
