"""Copies a syntax tree, and builds the calls that go in place of its nodes, at the same positions."""

import ast
import operator
from collections.abc import Mapping
from typing import Any

from rutile.devices.sanitizer.constants import Scope
from rutile.frontend.source import Definition

LOAD, STORE = ast.Load(), ast.Store()

_position_of = operator.attrgetter("lineno", "col_offset", "end_lineno", "end_col_offset")


def at(where: Any, node: Any) -> Any:
    node.lineno, node.col_offset, node.end_lineno, node.end_col_offset = _position_of(where)
    return node


class Copier:
    """The tree is the front end's too, so no node of it is changed.

    A method named after a kind of node gives its replacement, or None for a plain copy. Helpers and spans are written
    as strings, which `embedded` maps to them: the function's globals stay the user's.
    """

    _definition: Definition
    _scope: Scope

    def __init__(self, helpers: Mapping[str, object], *, is_library: bool, class_name: str) -> None:
        self.embedded: dict[str, object] = {}
        self._helpers, self._is_library, self._class_name = helpers, is_library, class_name.lstrip("_")

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.visit(item) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, ast.Constant | ast.expr_context):
            return node
        special = getattr(self, f"_{type(node).__name__.lower()}", None)
        return (special and special(node)) or self._copy(node)

    def _copy(self, node: Any, **fields: Any) -> Any:
        rest = {name: self.visit(value) for name, value in ast.iter_fields(node) if name not in fields}
        copy = type(node)(**rest, **fields)
        return at(node, copy) if hasattr(node, "lineno") else copy

    def _embed(self, where: Any, value: object) -> Any:
        self.embedded[key := f"\0{id(value)}"] = value
        return at(where, ast.Constant(key))

    def _helper(self, where: Any, name: str) -> Any:
        return self._embed(where, self._helpers[name])

    def _apply(self, where: Any, name: str, *arguments: Any) -> Any:
        nodes: list[Any] = [item if isinstance(item, ast.AST) else at(where, ast.Constant(item)) for item in arguments]
        return at(where, ast.Call(self._helper(where, name), nodes, []))

    def _mangled(self, name: str) -> str:
        """Python does this for the private names in a class, but not for those that have become strings."""
        is_private = self._class_name and name.startswith("__") and not name.endswith("__")
        return f"_{self._class_name}{name}" if is_private else name
