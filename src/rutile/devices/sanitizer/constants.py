"""Which expressions are constants, as far as one function's text shows. Arithmetic on constant `int`s is exact."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Collection

from rutile.frontend.source import Definition

_FOLDED_CALLS = (
    *("abs", "cdiv", "iinfo", "int", "max", "min", "pow", "range", "unroll"),
    *("comb", "factorial", "gcd", "isqrt", "lcm", "perm"),
)
_POSITIONS = ("thread", "block", "cluster", "grid", "idx")


class Scope:
    """A variable is a constant if it is assigned once, and a constant. Whatever comes from the host is one.

    `parameters` are constants, and the `passed` captures, which travel with a launch's arguments, are not.
    """

    def __init__(
        self,
        definition: Definition,
        outer: Scope | None,
        parameters: Collection[str] = (),
        passed: Collection[str] = (),
    ) -> None:
        self._outer, self._locals, self._passed = outer, definition.local_names, passed
        stores = Counter(parameter.arg for parameter in definition.parameters)
        stores.update(
            node.id
            for node in ast.walk(definition.node)
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        )
        stores.update(name for node in ast.walk(definition.node) if (name := bound_name(node)))
        self._constants = {name for name in parameters if stores[name] == 1}
        bindings = [binding for node in definition.own_nodes if (binding := _binding(node))]
        for name, value in sorted(bindings, key=lambda binding: (binding[1].lineno, binding[1].col_offset)):
            if stores[name] == 1 and self.is_constant(value):
                self._constants.add(name)

    def with_variables(self, names: Collection[str]) -> Scope:
        """The scope inside a generator expression that has these targets."""
        inner = copy.copy(self)
        inner._locals, inner._constants = self._locals.union(names), self._constants.difference(names)
        return inner

    def is_from_host(self, name: str) -> bool:
        return name not in self._locals and (self._outer is None or self._outer.is_from_host(name))

    def is_constant(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant():
                return True
            case ast.Name(name) if name in self._locals:
                return name in self._constants
            case ast.Name(name):
                return self._outer.is_constant(node) if self._outer else name not in self._passed
            case ast.Attribute(owner, name):
                is_of_an_array_or_thread = name in ("size", "x", "y", "z") or _last_name(owner) in _POSITIONS
                return not is_of_an_array_or_thread and self.is_constant(owner)
            case ast.UnaryOp(_, operand):
                return self.is_constant(operand)
            case ast.BinOp(left, _, right):
                return self.is_constant(left) and self.is_constant(right)
            case ast.Call(function, arguments, []) if _last_name(function) in _FOLDED_CALLS:
                return _last_name(function) == "iinfo" or all(map(self.is_constant, arguments))
        return False


def bound_name(node: ast.AST) -> str | None:
    """The variable that a pattern itself binds."""
    return node.name if isinstance(node, ast.MatchAs | ast.MatchStar) else getattr(node, "rest", None)


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _binding(node: ast.AST) -> tuple[str, ast.expr] | None:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return name, value
        case ast.For(ast.Name(name), ast.Call(function) as items) if _last_name(function) == "unroll":
            return name, items
    return None
