"""Runs a body for each item of a range, an array, a tuple or a generator.

Iteration is turned inside out: the iterable builds the loops, and calls back for the body. So a generator needs no
state at run time, but must be consumed in one go, and only once.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.frontend import indexing, loops, merge, names
from rutile.frontend.assignment import assign
from rutile.frontend.branches import Junction, branch, scope
from rutile.frontend.casts import machine
from rutile.frontend.context import Context, Frame, LoopExits, Variable
from rutile.frontend.expressions import condition, constant_length, evaluate, items_of
from rutile.frontend.source import comprehension_of
from rutile.frontend.values import (
    ABSENT,
    TRUE,
    Constant,
    Generator,
    IfSet,
    Range,
    Tuple,
    Unusable,
    Value,
    View,
    is_none,
)
from rutile.ir import ops
from rutile.language import helpers
from rutile.language.numbers import PY_BOOL
from rutile.language.prelude import sequences

_EMPTY = Tuple(())


class Consumer(NamedTuple):
    turn: loops.Turn
    targets: frozenset[Variable] = frozenset()  # what each turn assigns first, which can be read after the loop
    unrolls: bool = False
    counts: bool = False  # whether the number of turns must be a constant


def iterate(cx: Context, iterable: Value, consumer: Consumer) -> None:
    def indexed(on_continue: Junction, position: Value) -> None:
        consumer.turn(on_continue, indexing.get_item(cx, iterable, position))

    if isinstance(iterable, Generator):
        _generate(cx, iterable, consumer._replace(unrolls=consumer.unrolls or iterable.unrolls))
    elif isinstance(iterable, View) and consumer.unrolls:  # each element is read in its own turn
        loops.unroll(cx, [Constant(position) for position in range(constant_length(cx, iterable))], indexed)
    elif isinstance(iterable, View):
        loops.count(cx, Range(Constant(0), indexing.length(cx, iterable), Constant(1)), consumer.targets, indexed)
    elif isinstance(iterable, Range) and not consumer.unrolls:
        loops.count(cx, iterable, consumer.targets, consumer.turn)
    else:
        loops.unroll(cx, items_of(cx, iterable), consumer.turn)


def run_for(cx: Context, node: ast.For, run: loops.Run) -> None:
    iterable = evaluate(cx, node.iter)
    targets = frozenset((cx.frame, name.id) for name in ast.walk(node.target) if isinstance(name, ast.Name))

    def whole_loop(on_break: Junction) -> None:
        def turn(on_continue: Junction, item: Value) -> None:
            assign(cx, node.target, item)
            loops.run_body(cx, node, LoopExits(on_break, on_continue), run)

        iterate(cx, iterable, Consumer(turn, targets))
        run(cx, node.orelse)

    scope(cx, whole_loop)


def collect(cx: Context, generator: Generator) -> Sequence[Value]:
    items: list[Value] = []
    iterate(cx, generator, Consumer(lambda _, item: items.append(item), unrolls=True, counts=True))
    return items


def fold(cx: Context, function: Value, items: Value, finish: Value, default: Value) -> Value:
    """`sequences.fold`, whose first item cannot be had before the loop."""
    state = cx.frame, "<fold>"

    def with_state(if_set: Callable[[Value], Value], otherwise: Callable[[], Value]) -> Value:
        so_far = cx.variables[state]
        if isinstance(so_far, Unusable):
            raise CompileError(f"the item {so_far.reason}", help=so_far.help)
        if so_far is ABSENT:
            return otherwise()
        if isinstance(so_far, IfSet):
            return branch(cx, so_far.is_set, lambda: if_set(so_far.value), otherwise)
        return if_set(so_far)

    def turn(on_continue: Junction, item: Value) -> None:
        folded = with_state(lambda so_far: cx.call(function, so_far, item), lambda: item)
        cx.variables[state] = folded

    cx.variables[state] = ABSENT
    iterate(cx, items, Consumer(turn))
    last = cx.variables[state]
    if is_none(default) and isinstance(last, IfSet):
        cx.builder.check(machine(cx.builder, last.is_set, PY_BOOL), ops.Failure(ValueError, sequences.NO_ITEMS))
        result = cx.call(finish, merge.invalidate_unless(cx.builder, last.value, last.is_set))
    else:
        result = with_state(lambda value: cx.call(finish, value), lambda: cx.call(sequences.of_no_items, default))
    del cx.variables[state]
    return result


def _generate(cx: Context, generator: Generator, consumer: Consumer) -> None:
    if cx.variables.pop(generator.is_fresh, None) is not TRUE:
        raise CompileError(
            "this generator may have been consumed already",
            help="a generator gives its items once: write it again where it is used, or make a `tuple` of it",
        )
    node, home, caller = generator.node, generator.frame, cx.frame
    place = cx.node, cx.builder.span
    definition = comprehension_of(node, home.definition)
    sites = *caller.call_sites, cx.node, node
    frame = Frame(definition, home.function, home, home.call_span, sites, home.returns, home.is_library, caller)

    def give() -> None:
        item = evaluate(cx, node.elt)
        names.keep_captures_alive(cx, item)
        with _running_in(cx, caller):
            cx.restore(place)
            scope(cx, lambda on_continue: consumer.turn(on_continue, item))

    def run_clause(position: int) -> None:
        def turn(on_continue: Junction, item: Value) -> None:
            assign(cx, clause.target, item)
            _filter(
                cx, clause.ifs, consumer, give if clause is node.generators[-1] else lambda: run_clause(position + 1)
            )

        clause = node.generators[position]
        iterable = evaluate(cx, clause.iter) if position else generator.first
        outer = cx.enter(clause.iter)
        iterate(cx, iterable, consumer._replace(turn=turn))
        cx.restore(outer)

    with _running_in(cx, frame):
        run_clause(0)
    if not frame.outlives_call:
        for name in definition.local_names:
            cx.variables.pop((frame, name), None)


def _filter(cx: Context, tests: Sequence[ast.expr], consumer: Consumer, body: Callable[[], None]) -> None:
    if not tests:
        body()
        return
    passes = condition(cx, tests[0])
    outer = cx.enter(tests[0])
    if consumer.counts and not isinstance(passes, Constant):
        raise CompileError(
            "this condition must be a constant, as a tuple's length is", help="loop over the generator with `for`"
        )
    branch(cx, passes, lambda: _filter(cx, tests[1:], consumer, body), lambda: None)
    cx.restore(outer)


@contextmanager
def _running_in(cx: Context, frame: Frame) -> Iterator[None]:
    outer, cx.frame = cx.frame, frame
    place = cx.node, cx.builder.span
    try:
        yield
    finally:
        cx.frame = outer
    cx.restore(place)


def _tuple(cx: Context, items: Value = _EMPTY, /) -> Value:
    return Tuple(tuple(collect(cx, items) if isinstance(items, Generator) else items_of(cx, items)))


def _unroll(cx: Context, items: Value) -> Value:
    if isinstance(items, View):  # its elements would all be read before the first turn
        raise CompileError("`rt.unroll` takes a range or a tuple", help="unroll `range(len(x))`, and index")
    return replace(items, unrolls=True) if isinstance(items, Generator) else _tuple(cx, items)


HANDLERS: dict[object, Callable[..., Value]] = {tuple: _tuple, helpers.unroll: _unroll, sequences.fold: fold}
