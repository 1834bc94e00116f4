"""Rewrites a function's statements, and gives each of its loops a variable that counts the turns."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

from rutile.devices.sanitizer.constants import Scope
from rutile.devices.sanitizer.expressions import ExpressionRewriter
from rutile.devices.sanitizer.patterns import Pattern
from rutile.devices.sanitizer.places import FOR_COUNTER, WHILE_COUNTER, Loop
from rutile.devices.sanitizer.syntax import LOAD, STORE, at
from rutile.frontend.source import Definition, FunctionNode, definition_of

_TURNS_BETWEEN_PAUSES = 1024
_SUBJECT, _BOUND = ".subject", ".bound"


def _nesting(target: ast.expr) -> Any:
    """A target as `protocols.unpackable` takes it."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(_nesting, target.elts))
    return ... if isinstance(target, ast.Starred) else None


class Rewriter(ExpressionRewriter):
    def __init__(
        self,
        definition: Definition,
        helpers: Mapping[str, object],
        *,
        is_library: bool,
        class_name: str,
        kernel_constants: Collection[str] | None,
        passed: Collection[str],
    ) -> None:
        super().__init__(helpers, is_library=is_library, class_name=class_name)
        self.loops: list[Loop] = []
        self._definition, self._scope = definition, Scope(definition, None, kernel_constants or (), passed)
        self._kernel = None if kernel_constants is None else definition

    def _functiondef(self, node: Any) -> Any:
        fields = {"args": self.visit(node.args)}
        decorators = [self._apply(item, "resolve", self.visit(item)) for item in getattr(node, "decorator_list", ())]
        outer = self._definition, self._scope
        self._definition = definition = definition_of(node, self._definition.file)
        self._scope = Scope(definition, self._scope)
        fields["body"] = self.visit(node.body)
        self._definition, self._scope = outer
        if isinstance(node, ast.Lambda):
            copy = self._copy(node, **fields)
            return self._apply(node, "driven", copy) if definition.suspension else copy
        if definition.suspension:
            decorators.append(self._helper(node, "driven"))
        return self._copy(node, **fields, decorator_list=decorators, returns=None)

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

    def _assign(self, node: ast.Assign) -> Any:
        match node.targets:
            case [ast.Subscript() as target]:
                return at(node, ast.Expr(self._apply(target, "store", self.visit(node.value), *self._where(target))))
            case [ast.Tuple() | ast.List() as target]:
                nesting, value = _nesting(target), self.visit(node.value)
                if any(type(part) is tuple for part in nesting):
                    value = self._apply(node, "unpackable", value, nesting)
                elif not isinstance(node.value, ast.Tuple):
                    value = self._apply(node, "iterable", value)
                return self._copy(node, value=value)
        return None

    def _augassign(self, node: ast.AugAssign) -> Any:
        target, operand = node.target, self.visit(node.value)
        op = "in place " + self._operator(ast.BinOp(target, node.op, node.value)).removeprefix("exact ")
        if isinstance(target, ast.Name):
            old = self.visit(at(target, ast.Name(target.id, LOAD)))
            return at(node, ast.Assign([self.visit(target)], self._apply(node, op, old, operand)))
        if isinstance(target, ast.Attribute):
            fetched = self._apply(target, "fetch_attribute", *self._owner_and_name(target))
            return at(node, ast.Expr(self._apply(target, "update_attribute", fetched, self._helper(node, op), operand)))
        fetched = self._apply(target, "fetch", *self._where(target))
        return at(node, ast.Expr(self._apply(target, "update", fetched, self._helper(node, op), operand)))

    def _if(self, node: ast.If) -> Any:
        """Walks a chain of `elif`s without recursion, as it may be long."""
        chain = [node]
        while len(rest := chain[-1].orelse) == 1 and isinstance(rest[0], ast.If):
            chain.append(rest[0])
        rewritten = self.visit(rest)
        for link in reversed(chain):
            rewritten = [self._copy(link, test=self._tested(link.test), orelse=rewritten)]
        return rewritten[0]

    def _with(self, node: ast.With) -> Any:
        """A statement for each item, at the item's own position, which is then where it is entered and left."""
        body = self.visit(node.body)
        for item in reversed(node.items):
            body = [at(item.context_expr, ast.With([self.visit(item)], body))]
        return body[0]

    def _match_case(self, case: ast.match_case) -> Any:
        """`case pattern if guard` as `case subject if (bound := bind(subject)) and (x := bound[1], ...) and guard`."""
        node, pattern = case.pattern, Pattern(case.pattern)
        subject, bound = at(node, ast.Name(_SUBJECT, LOAD)), at(node, ast.Name(_BOUND, LOAD))

        def assigned(name: str, value: Any) -> Any:
            return at(node, ast.NamedExpr(at(node, ast.Name(name, STORE)), value))

        binding = ast.Call(self._embed(node, pattern.bind), [subject, *self.visit(pattern.expressions)], [])
        steps = [assigned(_BOUND, at(node, binding))]
        for position, name in enumerate(pattern.names, 1):
            value = at(node, ast.Subscript(bound, at(node, ast.Constant(position)), LOAD))
            steps.append(at(node, ast.Tuple([assigned(name, value)], LOAD)))
        steps.append(self._tested(case.guard) if case.guard else at(node, ast.Constant(True)))
        guard = at(node, ast.BoolOp(ast.And(), steps))
        return self._copy(case, pattern=at(node, ast.MatchAs(None, _SUBJECT)), guard=guard)

    def _assert(self, node: ast.Assert) -> Any:
        message = node.msg or at(node, ast.Constant(f"assertion failed: {ast.unparse(node.test)}"))
        return self._copy(node, test=self._tested(node.test), msg=self.visit(message))

    def _return(self, node: ast.Return) -> Any:
        if self._definition is not self._kernel:
            return None
        span = self._embed(node, self._definition.span(node))
        return self._copy(node, value=self._apply(node, "leave", span, self.visit(node.value)))

    def _counter(self, prefix: str, loop: Any, *repeated: Any) -> str:
        """Names the variable that counts a loop's turns."""
        name = f"{prefix}{loop.lineno}:{loop.col_offset}"
        for node in repeated:
            self.loops.append(
                Loop((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset), name, loop.lineno)
            )
        return name

    def _numbered(self, node: Any, items: Any, *repeated: Any, **fields: Any) -> Any:
        """`for x in items` as `for turn, x in enumerate(items)`."""
        counter = at(node.target, ast.Name(self._counter(FOR_COUNTER, node.target, *repeated), STORE))
        target = at(node.target, ast.Tuple([counter, self.visit(node.target)], STORE))
        items = self._apply(node.iter, "numbered", items, _nesting(node.target))
        return self._copy(node, target=target, iter=items, **fields)

    def _for(self, node: ast.For) -> Any:
        return self._numbered(node, self.visit(node.iter), *node.body)

    def _generatorexp(self, node: Any) -> Any:
        repeated = [getattr(node, name) for name in ("elt", "key", "value") if name in node._fields]
        generators: list[Any] = []
        outermost = self.visit(node.generators[0].iter)
        targets = (part for generator in node.generators for part in ast.walk(generator.target))
        outer, self._scope = self._scope, self._scope.with_variables([x.id for x in targets if isinstance(x, ast.Name)])
        for generator in reversed(node.generators):
            repeated += generator.ifs
            items = outermost if generator is node.generators[0] else self.visit(generator.iter)
            generators.insert(0, self._numbered(generator, items, *repeated, ifs=[*map(self._tested, generator.ifs)]))
            repeated.append(generator.iter)
        rewritten, self._scope = self._copy(node, generators=generators), outer
        return rewritten

    _listcomp = _setcomp = _dictcomp = _generatorexp

    def _while(self, node: ast.While) -> Any:
        """It pauses now and then, as it may be waiting for another thread."""
        name, test = self._counter(WHILE_COUNTER, node, node.test, *node.body), node.test
        turn = at(test, ast.BinOp(at(test, ast.Name(name, LOAD)), ast.Add(), at(test, ast.Constant(1))))
        counted = at(test, ast.NamedExpr(at(test, ast.Name(name, STORE)), turn))
        due = at(test, ast.BinOp(counted, ast.Mod(), at(test, ast.Constant(_TURNS_BETWEEN_PAUSES))))
        count = at(test, ast.Expr(at(test, ast.BoolOp(ast.Or(), [due, self._apply(test, "pause")]))))
        start = at(test, ast.Assign([at(test, ast.Name(name, STORE))], at(test, ast.Constant(0))))
        loop = self._copy(node, test=self._tested(test), body=[count, *self.visit(node.body)])
        return at(test, ast.If(at(test, ast.Constant(True)), [start, loop], []))
