"""PTX as a list of functions and variables, which can be pruned, renamed and put into another module."""

import graphlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from rutile.cuda.uses import LINE_DIRECTIVE
from rutile.diagnostics.errors import CompileError

_NOT_CODE = re.compile(
    r"^[ \t]*\.(?:file|version|target|address_size)\b[^\n]*|//[^\n]*|/\*.*?\*/|\.section\b[^{]*\{[^}]*\}"
    rf"|(?:^[ \t]*)?{LINE_DIRECTIVE}",
    re.DOTALL | re.MULTILINE,
)
_LINKAGE = re.compile(r"^\.(visible|weak|extern|common)\s+")
_FUNCTION = re.compile(r"\.(?:func|entry)\s*(?:\.attribute\s*\([^)]*\)+\s*)?(\([^)]*\))?\s*([\w$]+)\s*(\([^)]*\))?")
_VARIABLE = re.compile(r"([\w$]+)\s*(?:\[[^\]]*\]\s*)*[=;]")
_NAME = re.compile(r"(?<![\w$%.:])[A-Za-z_$][\w$]*(?![\w$.])")  # an opcode has a dot after it


class Statement(NamedTuple):
    name: str
    text: str  # with no directive of linkage, unless it is `.extern`
    is_public: bool

    @property
    def is_function(self) -> bool:
        return bool(_FUNCTION.search(self.head))

    @property
    def head(self) -> str:
        return self.text.partition("{")[0].rstrip("; \n\t")

    @property
    def is_definition(self) -> bool:
        return "{" in self.text if self.is_function else not self.text.startswith(".extern")

    @property
    def prototype(self) -> tuple[str, str]:
        """A function's results and its parameters, as they are declared."""
        found = _FUNCTION.search(self.head)
        return ((found[1] or "")[1:-1], (found[3] or "")[1:-1]) if found else ("", "")


def parse(ptx: str) -> list[Statement]:
    statements = []
    for text in _split(_NOT_CODE.sub("", ptx)):
        function, linkage = _FUNCTION.search(text.partition("{")[0]), _LINKAGE.match(text)
        if name := function[2] if function else (found := _VARIABLE.search(text)) and found[1]:
            is_extern = linkage and linkage[1] == "extern"
            statements.append(Statement(name, text if is_extern else _LINKAGE.sub("", text), bool(linkage)))
    return statements


def _split(text: str) -> Iterator[str]:
    start = depth = 0
    for mark in re.finditer("[{};]", text):
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if not depth and (mark[0] == ";" or "=" not in text[start : text.index("{", start)]):
            yield re.sub(r"\n\s*\n", "\n", text[start : mark.end()].strip())
            start = mark.end()
    if text[start:].strip():
        raise CompileError("this PTX ends in the middle of a function or a declaration")


def version_of(ptx: str) -> int:
    return int(found[1] + found[2]) if (found := re.search(r"^\s*\.version\s+(\d+)\.(\d)", ptx, re.MULTILINE)) else 0


def renamed(statements: Sequence[Statement], names: Collection[str], suffix: str) -> list[Statement]:
    def rename(text: str) -> str:
        return _NAME.sub(lambda found: found[0] + suffix * (found[0] in names), text)

    return [Statement(rename(name), rename(text), is_public) for name, text, is_public in statements]


def by_name(statements: Iterable[Statement]) -> dict[str, Statement]:
    """The first definition of each name, or else a declaration. A variable follows those in its initial value."""
    listed = list(statements)
    chosen: dict[str, Statement] = {}
    for statement in [*(each for each in listed if each.is_definition), *listed]:
        chosen.setdefault(statement.name, statement)
    return chosen


def reached(module: dict[str, Statement], roots: Iterable[str]) -> list[Statement]:
    found, pending = set[str](), set(roots)
    while pending:
        found.add(name := pending.pop())
        pending |= (module.keys() & _NAME.findall(module[name].text)) - found
    return [statement for name, statement in module.items() if name in found]


def recursive_function(statements: Sequence[Statement]) -> str | None:
    bodies = {each.name: each.text.partition("{")[2] for each in statements if each.is_function}
    try:
        graphlib.TopologicalSorter(
            {name: bodies.keys() & _NAME.findall(body) for name, body in bodies.items()}
        ).prepare()
    except graphlib.CycleError as cycle:
        return str(cycle.args[1][0])
    return None


def in_order(statements: Sequence[Statement]) -> list[str]:
    """So that every name is declared before it is used."""
    functions = [each for each in statements if each.is_function and each.is_definition]
    others = [each.text for each in statements if each not in functions]
    return [*(f"{each.head};" for each in functions), *others, *(each.text for each in functions)]
