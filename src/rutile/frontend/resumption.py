"""Rewrites a generator's statements into those that run first, and those that run after each `yield`.

Each loop around a `yield` keeps what it loops over, and how far it has got, in variables of its own. So variables are
all that a paused generator needs to keep.
"""

import ast
import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rutile.frontend.generators import body_of, located
from rutile.frontend.source import suspends
from rutile.language.prelude import sequences

_Block = list[ast.stmt]


class Plan(NamedTuple):
    start: _Block
    after: dict[ast.AST, _Block]  # for each `yield`
    hidden: frozenset[str]  # the variables that were added


class Unresumable(Exception):
    """The node holds a `yield` that is not a statement by itself."""


@functools.lru_cache(maxsize=1024)
def plan_of(node: ast.AST) -> Plan:
    hidden = {".once"}
    start = _with_cursors(body_of(node), hidden)
    return Plan(start, dict(_continuations(start)), frozenset(hidden))


def _blocks(statement: Any) -> list[_Block]:
    cases = (case.body for case in getattr(statement, "cases", ()))
    return [getattr(statement, "body", []), getattr(statement, "orelse", []), *cases]


def _with_cursors(block: Sequence[ast.stmt], hidden: set[str]) -> _Block:
    return [new for old in block for new in (_rewritten(old, hidden) if suspends(old) else [old])]


def _rewritten(statement: Any, hidden: set[str]) -> _Block:
    match statement:
        case ast.Expr(ast.Yield(item)) if not (item and suspends(item)):
            return [statement]
        case ast.Expr(ast.YieldFrom(items)):
            hidden.add(".item")
            body: _Block = [ast.Expr(ast.Yield(_load(".item")))]
            return _rewritten(located(ast.For(_store(".item"), items, body, []), statement), hidden)
    cases = getattr(statement, "cases", ())
    heads = [*ast.iter_child_nodes(statement), *(case.guard for case in cases)]
    is_compound = isinstance(statement, ast.For | ast.While | ast.If | ast.Match | ast.With)
    if not is_compound or any(isinstance(head, ast.expr | ast.withitem) and suspends(head) for head in heads):
        raise Unresumable(statement)
    new = copy.copy(statement)
    if isinstance(new, ast.Match):
        new.cases = [ast.match_case(case.pattern, case.guard, _with_cursors(case.body, hidden)) for case in cases]
    for name in {"body", "orelse"}.intersection(new._fields):
        setattr(new, name, _with_cursors(getattr(new, name), hidden))
    return _with_cursor(new, hidden) if isinstance(new, ast.For) else [new]


def _with_cursor(loop: ast.For, hidden: set[str]) -> _Block:
    items, position = (f".{name} {loop.lineno}:{loop.col_offset}" for name in ("items", "position"))
    hidden |= {items, position}
    target = ast.Tuple([_store(position), loop.target], ast.Store())
    statements = [
        ast.Assign([_store(items)], _call(sequences.iterable, loop.iter)),
        ast.Assign([_store(position)], ast.Constant(0)),
        ast.For(target, _call(sequences.remaining, _load(items), _load(position)), loop.body, loop.orelse),
        ast.Delete([ast.Name(name, ast.Del()) for name in (items, position)]),
    ]
    return [located(statement, loop.iter) for statement in statements]


def _continuations(block: _Block) -> Iterator[tuple[ast.AST, _Block]]:
    for position, statement in enumerate(block):
        rest = block[position + 1 :]
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield):
            yield statement.value, rest
        elif suspends(statement):
            for inner in _blocks(statement):
                for pause, remainder in _continuations(inner):
                    yield pause, _finish(statement, inner, remainder) + rest


def _finish(statement: ast.stmt, inner: _Block, remainder: _Block) -> _Block:
    """What is left of a statement, when `remainder` is left of one of its blocks."""
    if isinstance(statement, ast.With):
        return [located(ast.With(statement.items, remainder), statement)]
    if isinstance(statement, ast.For | ast.While) and inner is statement.body:
        # A loop of one turn: `continue` goes on to the real loop, and `break` skips it.
        return [
            located(
                ast.For(_store(".once"), ast.Tuple([ast.Constant(0)], ast.Load()), remainder, [statement]), statement
            )
        ]
    return remainder


def _call(function: Any, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Constant(function), list(arguments), [])


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _store(name: str) -> ast.expr:
    return ast.Name(name, ast.Store())
