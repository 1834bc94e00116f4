"""Rewrites expressions, with calls in place of what a kernel does differently."""

import ast
from typing import Any

from rutile.devices.sanitizer.syntax import LOAD, Copier, at

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.MatMult: "matmul",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


def _literal_from_end(node: Any) -> int:
    """The value of a negative literal; 0 for anything else."""
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(int(magnitude))):
            return -magnitude
    return 0


def _gives_bool(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_gives_bool, node.values))
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not)


def _follows_subscript(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Subscript)


class ExpressionRewriter(Copier):
    def _is_lifted(self, node: ast.expr) -> bool:
        is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        return is_read and self._scope.is_from_host(node.id) and not self._is_library  # type: ignore[attr-defined]

    def _formattedvalue(self, node: ast.FormattedValue) -> Any:
        if not node.format_spec or node.conversion > 0:
            return None
        return self._copy(node, value=self._apply(node, "formattable", self.visit(node.value)))

    def _namedexpr(self, node: ast.NamedExpr) -> Any:
        name = node.target.id
        return self._apply(node.target, "refuse_assignment", name) if self._scope.is_from_host(name) else None

    def _name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load) and self._scope.is_from_host(node.id):
            return at(node, ast.Attribute(self._apply(node, "refuse_assignment", node.id), node.id, node.ctx))
        return self._apply(node, "lift", node, node.id) if self._is_lifted(node) else node

    def _reached(self, node: ast.expr) -> Any:
        """What an attribute or a subscript applies to. In `a[i].pos.x`, neither `a[i]` nor its `pos` is read."""
        if isinstance(node, ast.Subscript):
            return self._apply(node, "reach", *self._where(node))
        if isinstance(node, ast.Attribute) and _follows_subscript(node):
            return self._apply(node, "reach_attribute", *self._owner_and_name(node))
        return self.visit(node)

    def _owner_and_name(self, node: ast.Attribute) -> list[Any]:
        return [self._reached(node.value), at(node, ast.Constant(self._mangled(node.attr)))]

    def _attribute(self, node: ast.Attribute) -> Any:
        if isinstance(node.ctx, ast.Store):
            where = at(node, ast.Tuple(self._owner_and_name(node), LOAD))
            return at(node, ast.Subscript(self._helper(node, "attribute_targets"), where, node.ctx))
        if isinstance(node.ctx, ast.Del):
            return None
        if isinstance(owner := node.value, ast.Name) and self._is_lifted(owner):
            return self._apply(node, "attribute", owner, self._mangled(node.attr), owner.id)
        return self._apply(node, "attribute", *self._owner_and_name(node))

    def _call(self, node: ast.Call) -> Any:
        callee = node.func if isinstance(node.func, ast.Name) else self.visit(node.func)
        if self._scope.is_constant(node):
            return self._copy(node, func=self._apply(node, "resolve_exactly", callee))
        if getattr(node.func, "attr", None) == "reshape" and not self._may_infer_an_extent(node):
            return self._copy(node, func=self._apply(node, "resolve_with_extents", callee))
        index = next((word.value for word in node.keywords if word.arg == "index"), None)
        index = node.args[1] if len(node.args) > 1 else index
        if not any(map(_literal_from_end, index.elts if isinstance(index, ast.Tuple) else [index])):
            return self._copy(node, func=self._apply(node, "resolve", callee))

        def argument(item: Any) -> Any:
            return self._bracketed(item) if item is index else self.visit(item)

        return self._copy(
            node,
            func=self._apply(node, "resolve_with_index", callee),
            args=[argument(item) for item in node.args],
            keywords=[self._copy(word, value=argument(word.value)) for word in node.keywords],
        )

    def _may_infer_an_extent(self, node: ast.Call) -> bool:
        """Whether a constant -1 may be among the extents. A lone variable may hold the whole shape."""
        match node.args:
            case [ast.Tuple(extents) | ast.List(extents)]:
                pass
            case [ast.Name() | ast.Attribute() | ast.Call()]:
                return True
            case extents:
                pass
        others = [extent for extent in extents if not isinstance(extent, ast.Constant)]
        return any(isinstance(extent, ast.Starred) or self._scope.is_constant(extent) for extent in others)

    def _binop(self, node: ast.BinOp) -> Any:
        return self._apply(node, self._operator(node), self.visit(node.left), self.visit(node.right))

    def _operator(self, node: ast.BinOp) -> str:
        name = _OPERATORS[type(node.op)]
        if self._scope.is_constant(node):
            return f"exact {name}"
        return "power_by_constant" if name == "pow" and self._scope.is_constant(node.right) else name

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self._copy(node, operand=self._tested(node.operand))
        if isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
            return None
        return self._apply(node, _OPERATORS[type(node.op)], self.visit(node.operand))

    def _compare(self, node: ast.Compare) -> Any:
        match node:
            case ast.Compare(item, [ast.In() | ast.NotIn() as op], [container]):
                found = self._apply(node, "contains", self.visit(item), self.visit(container))
                return found if isinstance(op, ast.In) else at(node, ast.UnaryOp(ast.Not(), found))
        if not all(type(op) in _OPERATORS for op in node.ops):
            return None
        operands = self.visit([node.left, *node.comparators])
        if len(node.ops) == 1:
            return self._apply(node, _OPERATORS[type(node.ops[0])], *operands)
        left, *rest = (self._apply(node, "Compared", operand) for operand in operands)
        return self._copy(node, left=left, comparators=rest)

    def _tested(self, node: ast.expr) -> Any:
        """An expression of which only the truth is used."""
        if isinstance(node, ast.BoolOp):
            return self._copy(node, values=[self._tested(value) for value in node.values])
        is_plain = _gives_bool(node) or isinstance(node, ast.Constant)
        return self.visit(node) if is_plain else self._apply(node, "tested", self.visit(node))

    def _boolop(self, node: ast.BoolOp) -> Any:
        *first, last = node.values
        if all(map(_gives_bool, first)):
            return None
        return self._apply(node, "untested", self._copy(node, values=[*map(self._tested, first), self.visit(last)]))

    def _ifexp(self, node: ast.IfExp) -> Any:
        return self._copy(node, test=self._tested(node.test))

    def _starred(self, node: Any) -> Any:
        if isinstance(getattr(node, "ctx", LOAD), ast.Load):
            return self._copy(node, value=self._apply(node, "iterable", self.visit(node.value)))
        return None

    _yieldfrom = _starred

    def _span(self, node: ast.expr) -> Any:
        """The library has none, as its accesses are its caller's."""
        return self._embed(node, None if self._is_library else self._definition.span(node))

    def _where(self, node: ast.Subscript) -> list[Any]:
        """The container, the index and the span."""
        return [self._reached(node.value), self._bracketed(node.slice), self._span(node)]

    def _bracketed(self, node: Any) -> Any:
        if index := _literal_from_end(node):
            return self._apply(node, "FromEnd", index)
        match node:
            case ast.Slice(start, stop, step):
                return self._apply(node, "slice", *(part and self._bracketed(part) for part in (start, stop, step)))
            case ast.Tuple(items):
                return self._copy(node, elts=[self._bracketed(item) for item in items])
        return self.visit(node)

    def _subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.ctx, ast.Load):
            return self._apply(node, "load", *self._where(node))
        if isinstance(node.ctx, ast.Del):
            return None
        where = at(node, ast.Tuple(self._where(node), LOAD))
        return self._copy(node, value=self._helper(node, "targets"), slice=where)
