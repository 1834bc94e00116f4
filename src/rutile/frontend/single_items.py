"""Iterables of one item or none, with which the prelude asks for a next item or keeps a result so far."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

from rutile.diagnostics.errors import CompileError
from rutile.frontend import iterables, merge, stepping
from rutile.frontend.branches import Junction, branch
from rutile.frontend.casts import machine
from rutile.frontend.context import Context
from rutile.frontend.values import (
    ABSENT,
    Generator,
    IfSet,
    Tuple,
    Value,
    host_object,
)
from rutile.ir import ops
from rutile.language.numbers import PY_BOOL
from rutile.language.prelude import sequences


@dataclass(frozen=True, eq=False)
class AtMostOne(Value):
    """An iterable of the prelude's. `attempt` gives the item, or arrives at the junction if there is none."""

    attempt: Callable[[Junction], Value]


def _upcoming(cx: Context, generator: Generator) -> Value:
    return AtMostOne(lambda end: stepping.step(cx, generator, end))


def _next(cx: Context, iterator: Value, /, *default: Value) -> Value:
    if not isinstance(iterator, Generator):
        raise CompileError(f"`next` needs an iterator, but this is {iterator}", help="write `next(iter(items))`")
    if len(default) > 1:
        raise CompileError("`next` takes an iterator, and at most a default")
    match cx.node:
        case ast.Call(args=[ast.GeneratorExp(generators=[clause, *_]) as made_here, *_]):
            # Nothing can ask for its second item, so it need not be able to go on.
            if made_here is iterator.node and not isinstance(clause.iter, ast.Name):
                return cx.call(sequences.first, iterator, *default)
    return cx.call(sequences.first, _upcoming(cx, iterator), *default)


def _contents(cx: Context, box: Value) -> Value:
    def attempt(end: Junction) -> Value:
        (held,) = box.parts
        if held is ABSENT:
            end.arrive()
        if isinstance(held, IfSet):
            branch(cx, held.is_set, lambda: None, end.arrive)
            return held.value
        return held

    return AtMostOne(attempt)


def _unbox(cx: Context, box: Value, kind: Value, message: Value) -> Value:
    (held,) = box.parts
    if held is ABSENT:
        return cx.call(sequences.fail, kind, message)
    if isinstance(held, IfSet):
        failure = ops.Failure(host_object(kind), host_object(message))
        cx.builder.check(machine(cx.builder, held.is_set, PY_BOOL), failure)
        return merge.invalidate_unless(cx.builder, held.value, held.is_set)
    return held


HANDLERS: dict[object, Callable[..., Value]] = {
    next: _next,
    sequences.box: lambda cx: Tuple((ABSENT,)),
    sequences.contents: _contents,
    sequences.indexed: lambda cx, owner, at: AtMostOne(lambda end: iterables.item_or_end(cx, owner, at, end)),
    sequences.unbox: _unbox,
    sequences.upcoming: _upcoming,
}
