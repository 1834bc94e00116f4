"""Makes a program smaller for as long as it shows the same kind of difference."""

import ast
import contextlib
import random
import time
from dataclasses import replace

from fuzz.differential import types
from fuzz.differential.trial import compare


def shrink(program, difference, seconds, assemble=False):
    """Gives the smaller program, and its difference."""
    deadline, tree = time.monotonic() + seconds, ast.parse(program.source)
    typed = {ast.dump(_parsed(text)): type for text, type in program.typed.items()}
    for node in ast.walk(tree):
        if isinstance(node, ast.expr) and (key := ast.dump(node)) in typed:
            node.fuzz_type = typed[key]
    has_shrunk = True
    while has_shrunk:
        has_shrunk = False
        for edits in _statement_edits, _expression_edits:
            for edit in edits(tree):
                if time.monotonic() > deadline:
                    return program, difference
                with edit as keep:
                    candidate = replace(program, source=ast.unparse(tree) + "\n")
                    found = len(candidate.source) < len(program.source) and compare(candidate, assemble=assemble)
                    if found and found.kind == difference.kind:
                        program, difference, has_shrunk = candidate, found, True
                        keep()
    return program, difference


def _parsed(text):
    return ast.parse(text, mode="eval").body


@contextlib.contextmanager
def _trying(node, field, value):
    """Sets a field, and restores it unless the function that this gives is called."""
    old, kept = getattr(node, field), []
    setattr(node, field, value)
    yield lambda: kept.append(True)
    if not kept:
        setattr(node, field, old)


def _statement_edits(node):
    """Outer and later statements first. It reads the tree as it goes, so it sees the edits that are kept."""
    for field in "body", "orelse", "cases":
        if not isinstance(getattr(node, field, None), list):
            continue
        size = max(len(getattr(node, field)) // 2, 1)
        while size:
            for at in reversed(range(0, len(getattr(node, field)), size)):
                body = getattr(node, field)
                rest = body[:at] + body[at + size :]
                yield _trying(node, field, rest or [ast.Pass()] * (field == "body"))
            size //= 2
        for at in reversed(range(len(getattr(node, field)))):
            body = getattr(node, field)
            if isinstance(inner := body[at], ast.If | ast.For | ast.While):
                for part in inner.body, inner.orelse:
                    yield _trying(node, field, body[:at] + part + body[at + 1 :])
        for child in reversed(getattr(node, field)):
            yield from _statement_edits(child)


def _expression_edits(node):
    """Only an expression that the generator wrote freely is replaced, and by one of its type: the guards stay."""
    for field, value in ast.iter_fields(node):
        for at, child in enumerate(value if isinstance(value, list) else [value]):
            for smaller in _smaller(child, field == "test"):
                before = getattr(node, field)
                after = [*before[:at], smaller, *before[at + 1 :]] if isinstance(before, list) else smaller
                yield _trying(node, field, after)
                if getattr(node, field) is after:
                    break
    for child in ast.iter_child_nodes(node):
        yield from _expression_edits(child)


def _smaller(node, is_test):
    if is_test:
        yield from (inner for inner in ast.walk(node) if hasattr(inner, "fuzz_type") and inner is not node)
    if hasattr(node, "fuzz_type") and not isinstance(node, ast.Name | ast.Constant):
        inner = [part for part in ast.walk(node) if getattr(part, "fuzz_type", ...) == node.fuzz_type]
        yield from sorted(inner[1:], key=lambda part: len(ast.dump(part)))[:4]
        yield _parsed(types.literal(random.Random(0), node.fuzz_type))
