"""Recovers the source of code that one of IPython's magics compiled, such as `%%time`."""

import ast
import linecache
import re
from collections.abc import Iterator, Mapping
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_MAGIC = re.compile(rf"get_ipython\(\)\.run_(?:cell|line)_magic\((?:(?:{_STRING}), )+({_STRING})\)$")


def arguments_of_magics(namespace: Mapping[str, Any]) -> Iterator[str]:
    """The code that each magic was given, latest first. IPython keeps it only as a string in the cell's own source."""
    if not (shell := namespace.get("get_ipython", lambda: None)()):
        return
    for entry in reversed(list(linecache.cache.values())):
        for line in entry[2] if len(entry) == 4 and entry[1] is None else ():
            if found := _MAGIC.search(line):
                yield shell.transform_cell(ast.literal_eval(found[1]))
