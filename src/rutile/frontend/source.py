"""Finds a function's syntax tree, and makes sure that it is the source of the code that Python holds."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import inspect
import linecache
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import SourceFile, Span
from rutile.frontend import notebooks

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_NAMING = ast.FunctionDef, ast.MatchAs, ast.MatchStar
_PROLOGUE_AND_EPILOGUE = ("RESUME", "COPY_FREE_VARS", "MAKE_CELL", "RETURN_VALUE")


@dataclass(frozen=True, eq=False)
class Namespace:
    """Code with variables of its own."""

    name: str
    file: SourceFile
    local_names: frozenset[str]
    global_names: frozenset[str]

    def span(self, node: Any, caller: Span | None = None) -> Span:
        return Span(self.file, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset, self.name, caller)


@dataclass(frozen=True, eq=False)
class Definition(Namespace):
    """A `def` or `lambda`."""

    node: FunctionNode
    own_nodes: tuple[ast.AST, ...]  # those of the body, without what belongs to a namespace nested in it

    @functools.cached_property
    def parameters(self) -> list[ast.arg]:
        return _parameters(self.node.args)

    @functools.cached_property
    def defaults(self) -> dict[str, ast.expr]:
        """The expression of each parameter that has a default, in the order that Python evaluates them."""
        spec = self.node.args
        positional = [*spec.posonlyargs, *spec.args]
        pairs = [
            *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        return {parameter.arg: default for parameter, default in pairs if default}

    @functools.cached_property
    def read_outside_loops(self) -> frozenset[str]:
        """The names that are used anywhere but in the body of a `for` that binds them."""
        found: set[str] = set()
        pending: list[tuple[ast.AST, set[str]]] = [(self.node, set())]
        for node, bound in pending:
            if isinstance(node, ast.Name) and node.id not in bound:
                found.add(node.id)
            elif isinstance(node, ast.For):
                inside = bound | bound_by(node.target)
                pending += [(part, inside) for part in (node.target, *node.body)]
                pending += [(part, bound) for part in (node.iter, *node.orelse)]
            else:  # a function may be called after the loop that defines it
                pending += [
                    (part, set() if isinstance(node, FunctionNode) else bound) for part in ast.iter_child_nodes(node)
                ]
        return frozenset(found)

    @functools.cached_property
    def suspension(self) -> ast.AST | None:
        """What makes this a generator or a coroutine, if anything does."""
        found = (node for node in self.own_nodes if isinstance(node, ast.Yield | ast.YieldFrom))
        return self.node if isinstance(self.node, ast.AsyncFunctionDef) else next(found, None)


@functools.lru_cache(maxsize=4096)
def definition_of(node: FunctionNode, file: SourceFile) -> Definition:
    nodes: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else list(node.body)
    for part in nodes:
        nodes += _own_children(part)
    names = {parameter.arg for parameter in _parameters(node.args)} | _assigned(nodes)
    names |= {part.name for part in nodes if isinstance(part, _NAMING) and part.name}
    names |= {part.rest for part in nodes if isinstance(part, ast.MatchMapping) and part.rest}
    outer = (part.names for part in nodes if isinstance(part, ast.Nonlocal | ast.Global))
    global_names = frozenset(name for part in nodes if isinstance(part, ast.Global) for name in part.names)
    name = getattr(node, "name", "<lambda>")
    return Definition(name, file, frozenset(names.difference(*outer)), global_names, node, tuple(nodes))


@functools.lru_cache(maxsize=4096)
def suspends(node: ast.AST) -> bool:
    """Whether there is a `yield` in it, other than in a function that it defines."""
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(suspends, _own_children(node)))


def comprehension_of(node: ast.GeneratorExp | ast.ListComp, outer: Namespace) -> Namespace:
    targets = _assigned(part for clause in node.generators for part in ast.walk(clause.target))
    return Namespace(outer.name, outer.file, frozenset(targets), outer.global_names)


def _parameters(spec: ast.arguments) -> list[ast.arg]:
    return [*spec.posonlyargs, *spec.args, *filter(None, [spec.vararg, *spec.kwonlyargs, spec.kwarg])]


def _own_children(node: ast.AST) -> Iterable[ast.AST]:
    """A comprehension's targets are its own, but a `:=` in it assigns in the function around."""
    if isinstance(node, ast.comprehension):
        return [node.iter, *node.ifs]
    return [node.args] if isinstance(node, FunctionNode) else ast.iter_child_nodes(node)


def _assigned(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}


def bound_by(target: ast.AST) -> set[str]:
    return _assigned(ast.walk(target))


def find_definition(function: FunctionType) -> Definition:
    code = function.__code__
    # `linecache` may hold an older text than the one imported, as after a reload: look at it, then at the disk.
    for may_have_moved in (False, True):
        lines = linecache.getlines(code.co_filename, function.__globals__) or notebooks.entered_lines(function)
        module = _parse(code.co_filename, "".join(lines))
        definition = module.find(code, function.__globals__) if module else None
        if definition and (may_have_moved or _first_line(definition.node) == code.co_firstlineno):
            return definition
        linecache.checkcache(code.co_filename)
    for text in () if lines else notebooks.arguments_of_magics(function.__globals__):
        module = _parse(code.co_filename, text)
        definition = module.find(code, function.__globals__) if module else None
        if definition and _first_line(definition.node) == code.co_firstlineno:
            return definition
    where = f"{code.co_filename}, line {code.co_firstlineno}"
    if not lines:
        raise CompileError(
            f"the source of `{function.__qualname__}` is not available ({where})",
            help="define it in a file or a notebook cell: `exec`, a `.pyc` and the REPL before 3.13 keep no source",
        )
    raise CompileError(
        f"the source of `{function.__qualname__}` no longer matches its code ({where})",
        help="the file was edited after it was imported: restart Python, or reload the module",
    )


@functools.lru_cache(maxsize=256)
def _parse(path: str, text: str) -> _Module | None:
    try:
        return _Module(path, text)
    except (SyntaxError, ValueError):
        return None


class _Module:
    def __init__(self, path: str, text: str) -> None:
        self._text = text
        self._file = SourceFile(path, text.split("\n"))
        self._tree: ast.Module = self._compile(text, ast.PyCF_ONLY_AST)
        self._functions = [node for node in ast.walk(self._tree) if isinstance(node, FunctionNode)]
        self._compiled: dict[tuple[str, int], dict[str, list[CodeType]]] = {}

    def find(self, code: CodeType, namespace: dict[str, Any]) -> Definition | None:
        # A notebook's cell inherits the `__future__` imports of earlier ones.
        wanted, flags = _essence(code), code.co_flags & __future__.annotations.compiler_flag
        for manner in ("pytest",) if "@pytest_ar" in namespace else ("module", "statements"):
            if (manner, flags) not in self._compiled:
                self._compiled[manner, flags] = self._code_by_name(manner, flags, namespace)
            twins = [twin for twin in self._compiled[manner, flags].get(code.co_name, ()) if _essence(twin) == wanted]
            if twins:
                node = self._node_of(code if code in twins else min(twins, key=lambda twin: _distance(twin, code)))
                return definition_of(node, self._file) if node else None
        return None

    def _code_by_name(self, manner: str, flags: int, namespace: dict[str, Any]) -> dict[str, list[CodeType]]:
        """Compiles the text as the importer does, as pytest does, or statement by statement as notebooks do."""
        units = [self._tree]
        if manner == "pytest":
            from _pytest.assertion.rewrite import rewrite_asserts

            units = [self._compile(self._text, ast.PyCF_ONLY_AST)]
            config = getattr(namespace.get("__loader__"), "config", None)
            rewrite_asserts(units[0], self._text.encode(), self._file.path, config)
        elif manner == "statements":
            units = [ast.Module([statement], []) for statement in self._tree.body]
        found: dict[str, list[CodeType]] = {}
        for unit in units:
            for code in _nested(self._compile(unit, flags)):
                found.setdefault(code.co_name, []).append(code)
        return found

    def _compile(self, source: str | ast.Module, flags: int = 0) -> Any:
        with warnings.catch_warnings(action="ignore"):  # Python gave its warnings at import
            return compile(source, self._file.path, "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)

    def _node_of(self, code: CodeType) -> FunctionNode | None:
        nodes = [
            node
            for node in self._functions
            if getattr(node, "name", "<lambda>") == code.co_name and _first_line(node) == code.co_firstlineno
        ]
        if len(nodes) > 1 and (places := _places(code)):
            # Lambdas on one line. The walk is breadth first, so the last to hold all the code is the innermost.
            nodes = [node for node in reversed(nodes) if _holds(node.body, places)]
        elif len(nodes) > 1:  # Python 3.12 records no position for a lambda that returns a constant
            alone = {node: self._compile(ast.unparse(node)).co_consts for node in nodes}
            nodes = [node for node in nodes if _essence(code) in map(_essence, alone[node])]
        return nodes[0] if nodes else None


def _first_line(node: FunctionNode) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def _distance(a: CodeType, b: CodeType) -> int:
    return abs(a.co_firstlineno - b.co_firstlineno)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _essence(constant: object) -> object:
    """What decides a code object's behaviour. Positions do not, so lines that merely moved still match."""
    if isinstance(constant, CodeType):
        code = constant
        shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
        starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        return code.co_code, shape, starred, names, [_essence(nested) for nested in code.co_consts]
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    return hex(constant) if type(constant) is int else repr(constant)


def _places(code: CodeType) -> list[tuple[Any, Any]]:
    positions = (step.positions for step in dis.get_instructions(code) if step.opname not in _PROLOGUE_AND_EPILOGUE)
    return [((at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset)) for at in positions if at and at[3]]


def _holds(body: Any, places: list[tuple[Any, Any]]) -> bool:
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return all(start <= first and last <= end for first, last in places)
