"""Recovers source that is in no file: what was entered at the REPL, or given to an IPython magic such as `%%time`."""

import ast
import inspect
import linecache
import re
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_MAGIC = re.compile(rf"get_ipython\(\)\.run_(?:cell|line)_magic\((?:(?:{_STRING}), )+({_STRING})\)$")


def entered_lines(function: FunctionType) -> list[str]:
    """Later releases of Python 3.13 keep the REPL's lines where only `inspect` looks."""
    try:
        return inspect.findsource(function)[0]
    except OSError:
        return []


def arguments_of_magics(namespace: Mapping[str, Any]) -> Iterator[str]:
    """The code that each magic was given, latest first. IPython keeps it only as a string in the cell's own source."""
    if not (shell := namespace.get("get_ipython", lambda: None)()):
        return
    for entry in reversed(list(linecache.cache.values())):
        for line in entry[2] if len(entry) == 4 and entry[1] is None else ():
            if found := _MAGIC.search(line):
                yield shell.transform_cell(ast.literal_eval(found[1]))
