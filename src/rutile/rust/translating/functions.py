"""The functions of a `Code`, as blocks of instructions with names that nothing in code generation has."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.rust import llvm_text
from rutile.rust.code import STATIC_PREFIX
from rutile.rust.llvm_text import CONSTANT_OPERATIONS, NAME

STATIC = f"%{STATIC_PREFIX}"
"""Before a static's position. Its address is a value here, as on the host each block has its own."""

_DEFINITION = re.compile(rf"(?m)^define ([^@\n]*)(@{NAME})\((.*)\).*\n((?:(?!\}}).*\n)*)\}}")
_SUFFIX = re.compile(r"(?: #\d+)?(?:, ![\w.]+ !\d+)*$")
_EXPRESSION = re.compile(rf"\b({CONSTANT_OPERATIONS})((?: [a-z]+)*) \(([^()]*%(?:{STATIC_PREFIX}|c\.)[^()]*)\)")
_PLAIN_PARENTHESES = re.compile(r"\([^()%]*\)")
_VALUE_IN_CONSTANT = re.compile(rf"\b(?:{CONSTANT_OPERATIONS})[ a-z]* \([^)]*%|[{{<][^{{}}<>]*%")
_PAIR = re.compile(r"\{ (\w+) ([^{}(),]+), (\w+) ([^{}(),]+) \}")


class Instruction(NamedTuple):
    text: str
    span: Span

    @property
    def result(self) -> str | None:
        return self.text.partition(" ")[0] if self.text.startswith("%") else None

    @property
    def operation(self) -> str:
        """All that follows its result."""
        return self.text.partition(" = ")[2] if self.text.startswith("%") else self.text

    @property
    def operands(self) -> list[str]:
        """The values and labels that it names."""
        return re.findall(r"%[\w.]+", self.operation)


@dataclass
class Function:
    name: str
    result: str
    parameters: list[str]  # each with its type
    blocks: dict[str, list[Instruction]]  # by their labels, with `%`

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks.values() for instruction in block)


def functions_of(module: str, span_of: Callable[[str], Span | None], fallback: Span) -> list[Function]:
    """`span_of` takes a debug location. An instruction with none belongs to the place of the one before it."""
    return [_function(found, span_of, fallback) for found in _DEFINITION.finditer(module)]


def _function(definition: re.Match[str], span_of: Callable[[str], Span | None], span: Span) -> Function:
    result, name, parameters, body = definition.groups()
    names: dict[str, str] = {}

    def rename(old: str) -> str:
        if old[0] == "@":
            return f"%{old[1:]}" if old.startswith(f"@{STATIC_PREFIX}") else old
        return names.setdefault(old, f"%r.{len(names)}")

    label = rename(f"%{len(re.findall(r'%[0-9]', parameters))}")  # that of a first block with none
    declared = llvm_text.split_commas(llvm_text.renamed(parameters, rename))
    blocks: dict[str, list[Instruction]] = {}
    hoisted: dict[str, Instruction] = {}
    for line in re.sub(r"\n(?=    |  \])", "", body).splitlines():  # a `switch` takes several
        if found := re.match(rf"({NAME}):", line):
            label = rename(f"%{found[1]}")
        elif line.startswith("  "):
            span = ((found := re.search(r"!dbg (!\d+)", line)) and span_of(found[1])) or span
            text = llvm_text.renamed(_SUFFIX.sub("", line.strip(), count=1), rename)
            blocks.setdefault(label, []).append(Instruction(_without_static_constants(text, hoisted, span), span))
    next(iter(blocks.values()))[:0] = hoisted.values()
    return Function(name, llvm_text.without_attributes(result.removeprefix("internal ")).strip(), declared, blocks)


def _without_static_constants(text: str, hoisted: dict[str, Instruction], span: Span) -> str:
    """A constant that is made from a static's address becomes an instruction at the start of the function."""

    def hoist(operation: str) -> str:
        return hoisted.setdefault(operation, Instruction(f"%c.{len(hoisted)} = {operation}", span)).result or ""

    def expression(found: re.Match[str]) -> str:
        operands = re.sub(r", i\d+ ", ", ", found[3]) if found[1] in ("add", "sub", "xor") else found[3]
        return hoist(f"{found[1]}{found[2]} {operands}")

    def pair(found: re.Match[str]) -> str:
        if "%" not in found[0]:
            return found[0]
        type = f"{{ {found[1]}, {found[3]} }}"
        first = hoist(f"insertvalue {type} poison, {found[1]} {found[2]}, 0")
        return hoist(f"insertvalue {type} {first}, {found[3]} {found[4]}, 1")

    if STATIC not in text:
        return text
    while (simpler := _PAIR.sub(pair, _EXPRESSION.sub(expression, text))) != text:
        text = simpler
    if _VALUE_IN_CONSTANT.search(_PLAIN_PARENTHESES.sub("_", text)):
        raise CompileError(
            "this constant holds the address of a static that can change, which is known only when the kernel runs",
            span=span,
            help="take the address in the kernel",
        )
    return text
