"""Reads from the source's text what no compiler reports: the names of a kernel's parameters, and its namespace."""

import re
from typing import NamedTuple

_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_SCOPE = re.compile(r"namespace\s+([\w:]+)\s*\{|[{}]")
_QUALIFIER = re.compile(r"\b(const|volatile|struct|class|enum|typename|__\w+__|__restrict)\b|\[[^\]]*\]|=.*", re.DOTALL)
_NAMED = re.compile(r".*[\w*&>][\s*&]+([A-Za-z_]\w*)|.*\(\s*[*&]\s*([A-Za-z_]\w*)\s*\).*", re.DOTALL)
_PART_OF_A_TYPE = {"int", "long", "short", "char", "double", "unsigned", "signed"}


class Declaration(NamedTuple):
    namespace: str = ""  # with its `::`
    names: list[str | None] | None = None


def find(text: str, line: int, name: str) -> Declaration:
    """Of the kernel that the compiler puts at this line. Whatever is in doubt, as with a macro, is left unknown."""
    code = _NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    lines = code.split("\n")
    start, end = (sum(len(row) + 1 for row in lines[:count]) for count in (line - 1, line))
    scopes: list[str | None] = []
    pattern = re.compile(rf"\b{re.escape(name)}\s*\(")
    found = [each for each in pattern.finditer(code, start) if each.start() < end]
    for scope in _SCOPE.finditer(code, 0, found[0].start() if found else start):
        scopes = scopes[:-1] if scope[0] == "}" else [*scopes, scope[1]]
    namespace = "".join(f"{scope}::" for scope in scopes if scope)
    parameters = _parameters(code, found[0].end()) if len(found) == 1 else None
    return Declaration(namespace, [*map(_name, parameters)] if parameters else None)


def _parameters(code: str, start: int) -> list[str] | None:
    parameters, depth = [], 0
    for mark in re.compile(r"[(<\[{)>\]},#;]|\.\.\.").finditer(code, start):
        if mark[0] in ("#", ";", "..."):
            break
        if mark[0] in ",)" and not depth:
            parameters.append(code[start : mark.start()])
            start = mark.end()
            if mark[0] == ")":
                return parameters
        depth += (mark[0] in "(<[{") - (mark[0] in ")>]}")
    return None


def _name(parameter: str) -> str | None:
    found = _NAMED.fullmatch(_QUALIFIER.sub(" ", parameter).strip())
    name = found and (found[1] or found[2])
    return None if name in _PART_OF_A_TYPE else name
