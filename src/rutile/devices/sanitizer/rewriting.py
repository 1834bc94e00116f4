"""Copies a function's syntax tree, with calls in place of what a kernel does differently, at the same positions."""

import ast
import operator
from collections.abc import Collection, Mapping
from typing import Any

from rutile.devices.sanitizer.constants import Scope
from rutile.devices.sanitizer.places import FOR_COUNTER, WHILE_COUNTER, Loop
from rutile.frontend.source import Definition, FunctionNode, definition_of

_TURNS_BETWEEN_PAUSES = 1024
_POSITION = "lineno", "col_offset", "end_lineno", "end_col_offset"
_LOAD, _STORE = ast.Load(), ast.Store()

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

_position_of = operator.attrgetter(*_POSITION)


def at(where: Any, node: Any) -> Any:
    node.lineno, node.col_offset, node.end_lineno, node.end_col_offset = _position_of(where)
    return node


def _literal_from_end(node: Any) -> int:
    """The value of a negative literal; 0 for anything else."""
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(int(magnitude))):
            return -magnitude
    return 0


class Rewriter:
    """The tree is the front end's too, so no node of it is changed.

    Helpers and spans are written as strings, which `embedded` maps to them: the function's globals stay the user's.
    """

    def __init__(
        self,
        definition: Definition,
        helpers: Mapping[str, object],
        *,
        is_library: bool,
        kernel_constants: Collection[str] | None,
    ) -> None:
        self.embedded: dict[str, object] = {}
        self.loops: list[Loop] = []
        self._definition, self._helpers, self._is_library = definition, helpers, is_library
        self._scope = Scope(definition, None, kernel_constants or ())
        self._kernel = None if kernel_constants is None else definition

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.visit(item) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, ast.Constant | ast.pattern | ast.expr_context):
            return node
        special = getattr(self, f"_{type(node).__name__.lower()}", None)
        return (special and special(node)) or self._copy(node)

    def _copy(self, node: Any, **fields: Any) -> Any:
        rest = {name: self.visit(value) for name, value in ast.iter_fields(node) if name not in fields}
        copy = type(node)(**rest, **fields)
        return at(node, copy) if hasattr(node, "lineno") else copy

    def _embed(self, where: Any, name: str, value: object) -> Any:
        self.embedded[key := f"\0{name}"] = value
        return at(where, ast.Constant(key))

    def _helper(self, where: Any, name: str) -> Any:
        return self._embed(where, name, self._helpers[name])

    def _apply(self, where: Any, name: str, *arguments: Any) -> Any:
        nodes: list[Any] = [item if isinstance(item, ast.AST) else at(where, ast.Constant(item)) for item in arguments]
        return at(where, ast.Call(self._helper(where, name), nodes, []))

    def _functiondef(self, node: Any) -> Any:
        fields = {name: self.visit(getattr(node, name)) for name in ("args", "decorator_list") if name in node._fields}
        outer = self._definition, self._scope
        self._definition = definition_of(node, self._definition.file)
        self._scope = Scope(self._definition, self._scope)
        fields["body"] = self.visit(node.body)
        self._definition, self._scope = outer
        return self._copy(node, **fields, **({} if isinstance(node, ast.Lambda) else {"returns": None}))

    _lambda = _functiondef

    def outermost(self, node: FunctionNode) -> Any:
        """Without its defaults and decorators, which have been evaluated already."""
        fields = {"args": self._copy(node.args, defaults=[], kw_defaults=[None] * len(node.args.kwonlyargs))}
        if isinstance(node, ast.Lambda):
            return at(node, ast.Expr(self._copy(node, **fields)))
        dropped: dict[str, Any] = {name: [] for name in ("decorator_list", "type_params") if name in node._fields}
        # Under its own name it would call itself, where the original looks that name up.
        return self._copy(node, name=f".{node.name}", returns=None, **fields, **dropped)

    def _arg(self, node: ast.arg) -> Any:
        return self._copy(node, annotation=None)

    def _annassign(self, node: ast.AnnAssign) -> Any:
        return self.visit(at(node, ast.Assign([node.target], node.value))) if node.value else node

    def _name(self, node: ast.Name) -> Any:
        is_lifted = isinstance(node.ctx, ast.Load) and self._scope.is_from_host(node.id) and not self._is_library
        return self._apply(node, "lift", node, node.id) if is_lifted else node

    def _attribute(self, node: ast.Attribute) -> Any:
        if isinstance(node.ctx, ast.Load):
            return self._apply(node, "attribute", self.visit(node.value), node.attr)
        return None

    def _call(self, node: ast.Call) -> Any:
        callee = node.func
        if isinstance(callee, ast.Attribute):
            callee = self._copy(callee)
        elif not isinstance(callee, ast.Name):
            callee = self.visit(callee)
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

    def _binop(self, node: ast.BinOp) -> Any:
        return self._apply(node, self._operator(node), self.visit(node.left), self.visit(node.right))

    def _operator(self, node: ast.BinOp) -> str:
        name = _OPERATORS[type(node.op)]
        if self._scope.is_constant(node):
            return f"exact {name}"
        return "power_by_constant" if name == "pow" and self._scope.is_constant(node.right) else name

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not) or (isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant)):
            return None
        return self._apply(node, _OPERATORS[type(node.op)], self.visit(node.operand))

    def _compare(self, node: ast.Compare) -> Any:
        if not all(type(op) in _OPERATORS for op in node.ops):
            return None
        operands = self.visit([node.left, *node.comparators])
        if len(node.ops) == 1:
            return self._apply(node, _OPERATORS[type(node.ops[0])], *operands)
        left, *rest = (self._apply(node, "Compared", operand) for operand in operands)
        return self._copy(node, left=left, comparators=rest)

    def _where(self, node: ast.Subscript) -> list[Any]:
        """The container, the index and the span. The library has none, as its accesses are its caller's."""
        span = None if self._is_library else self._definition.span(node)
        return [self.visit(node.value), self._bracketed(node.slice), self._embed(node, str(_position_of(node)), span)]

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
        where = at(node, ast.Tuple(self._where(node), _LOAD))
        return self._copy(node, value=self._helper(node, "targets"), slice=where)

    def _assign(self, node: ast.Assign) -> Any:
        match node.targets:
            case [ast.Subscript() as target]:
                return at(node, ast.Expr(self._apply(target, "store", self.visit(node.value), *self._where(target))))
        return None

    def _augassign(self, node: ast.AugAssign) -> Any:
        target = node.target
        if isinstance(target, ast.Name):
            old = at(target, ast.Name(target.id, _LOAD))
            return self.visit(at(node, ast.Assign([target], at(node, ast.BinOp(old, node.op, node.value)))))
        if isinstance(target, ast.Subscript):
            op = self._helper(node, self._operator(ast.BinOp(target, node.op, node.value)))
            fetched = self._apply(target, "fetch", *self._where(target))
            return at(node, ast.Expr(self._apply(target, "update", fetched, op, self.visit(node.value))))
        return None

    def _if(self, node: ast.If) -> Any:
        """Walks a chain of `elif`s without recursion, as it may be long."""
        chain = [node]
        while len(rest := chain[-1].orelse) == 1 and isinstance(rest[0], ast.If):
            chain.append(rest[0])
        rewritten = self.visit(rest)
        for link in reversed(chain):
            rewritten = [self._copy(link, orelse=rewritten)]
        return rewritten[0]

    def _assert(self, node: ast.Assert) -> Any:
        if node.msg:
            return None
        return self._copy(node, msg=at(node, ast.Constant(f"assertion failed: {ast.unparse(node.test)}")))

    def _return(self, node: ast.Return) -> Any:
        if self._definition is not self._kernel:
            return None
        span = self._embed(node, str(_position_of(node)), self._definition.span(node))
        return self._copy(node, value=self._apply(node, "leave", span, self.visit(node.value)))

    def _counter(self, prefix: str, loop: Any, *repeated: Any) -> str:
        """Names the variable that counts a loop's turns."""
        name = f"{prefix}{loop.lineno}:{loop.col_offset}"
        for node in repeated:
            self.loops.append(
                Loop((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset), name, loop.lineno)
            )
        return name

    def _numbered(self, node: Any, *repeated: Any) -> Any:
        """`for x in items` as `for turn, x in enumerate(items)`."""
        counter = at(node.target, ast.Name(self._counter(FOR_COUNTER, node.target, *repeated), _STORE))
        target = at(node.target, ast.Tuple([counter, self.visit(node.target)], _STORE))
        return self._copy(node, target=target, iter=self._apply(node.iter, "enumerate", self.visit(node.iter)))

    def _for(self, node: ast.For) -> Any:
        return self._numbered(node, *node.body)

    def _generatorexp(self, node: Any) -> Any:
        repeated = [getattr(node, name) for name in ("elt", "key", "value") if name in node._fields]
        generators: list[Any] = []
        targets = (part for generator in node.generators for part in ast.walk(generator.target))
        outer, self._scope = self._scope, self._scope.with_variables([x.id for x in targets if isinstance(x, ast.Name)])
        for generator in reversed(node.generators):
            repeated += generator.ifs
            generators.insert(0, self._numbered(generator, *repeated))
            repeated.append(generator.iter)
        rewritten, self._scope = self._copy(node, generators=generators), outer
        return rewritten

    _listcomp = _setcomp = _dictcomp = _generatorexp

    def _while(self, node: ast.While) -> Any:
        """It pauses now and then, as it may be waiting for another thread."""
        name, test = self._counter(WHILE_COUNTER, node, node.test, *node.body), node.test
        turn = at(test, ast.BinOp(at(test, ast.Name(name, _LOAD)), ast.Add(), at(test, ast.Constant(1))))
        counted = at(test, ast.NamedExpr(at(test, ast.Name(name, _STORE)), turn))
        due = at(test, ast.BinOp(counted, ast.Mod(), at(test, ast.Constant(_TURNS_BETWEEN_PAUSES))))
        count = at(test, ast.Expr(at(test, ast.BoolOp(ast.Or(), [due, self._apply(test, "pause")]))))
        start = at(test, ast.Assign([at(test, ast.Name(name, _STORE))], at(test, ast.Constant(0))))
        loop = self._copy(node, body=[count, *self.visit(node.body)])
        return at(test, ast.If(at(test, ast.Constant(True)), [start, loop], []))
