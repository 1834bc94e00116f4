"""Racy twins of the examples, each with one needed barrier taken out."""

import ast
import inspect
import linecache
import re
import sys

from tests.corpus.cases import examples_in

_NEEDED = re.compile(r"(grid|block|warp)\.sync\(\)  # needed$")


def twins(example):
    """Yields (line number, case) for each barrier marked `# needed`, with that one statement replaced by `pass`."""
    name, module = example.kernel.__name__, sys.modules[example.kernel.__module__]
    source = inspect.getsource(module)
    lines = source.splitlines(keepends=True)
    for number in sorted(_lines_reached(source, name)):
        if _NEEDED.search(lines[number - 1]):
            changed = [*lines[: number - 1], _NEEDED.sub("pass", lines[number - 1]), *lines[number:]]
            namespace = _execute(changed, f"{module.__name__}_without_line_{number}")
            yield number, examples_in(namespace)[name].make()


def _lines_reached(source, name):
    """The line numbers of a function, and of those in its module that it calls, however indirectly."""
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    reached = [functions.pop(name)]
    for function in reached:
        names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        reached += [functions.pop(callee) for callee in names & functions.keys()]
    return {number for function in reached for number in range(function.lineno, function.end_lineno + 1)}


def _execute(lines, name):
    path, text, namespace = f"{name}.py", "".join(lines), {"__name__": name}
    linecache.cache[path] = len(text), None, lines, path  # with no modification time, `checkcache` keeps the entry
    exec(compile(text, path, "exec"), namespace)
    return namespace
