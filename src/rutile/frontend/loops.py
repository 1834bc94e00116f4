"""`for` and `while`.

What a loop carries, and in what types, is found by compiling its body until a pass changes nothing. The first pass
starts from the variables as they are before the loop, so `acc = 0.0` takes the type of whatever is added to it.
"""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.frontend import indexing, merge
from rutile.frontend.branches import Junction, branch, scope, unify_variable
from rutile.frontend.casts import known_integer, machine
from rutile.frontend.context import Context, LoopExits, Variables
from rutile.frontend.expressions import condition, evaluate, items_of
from rutile.frontend.values import UNSET, Constant, IfSet, Number, Range, Tuple, Unusable, Value, View
from rutile.ir import fold, ops
from rutile.ir import values as ir
from rutile.ir.types import Scalar
from rutile.language.numbers import PY_BOOL, PY_INT

_MOST_PASSES = 100


class Statements(NamedTuple):
    """What loops need from `statements.py`, which imports this module."""

    run: Callable[[Context, Sequence[ast.stmt]], None]
    assign: Callable[[Context, ast.expr, Value], None]


def run_while(cx: Context, node: ast.While, statements: Statements) -> None:
    def whole_loop(on_break: Junction) -> None:
        op = ops.Loop(span=cx.builder.span)
        finished = Junction(cx, op)

        def turn(on_continue: Junction) -> None:
            finished.edges.clear()
            branch(cx, condition(cx, node.test), lambda: None, finished.arrive)
            _run_body(cx, node, LoopExits(on_break, on_continue), statements)

        again, templates = _find_carried(cx, op, on_break, turn)
        again.jump(ops.Continue, templates)
        cx.builder.append(op)
        finished.close()
        statements.run(cx, node.orelse)

    scope(cx, whole_loop)


def run_for(cx: Context, node: ast.For, statements: Statements) -> None:
    iterable = evaluate(cx, node.iter)

    def whole_loop(on_break: Junction) -> None:
        def turn(on_continue: Junction, item: Value) -> None:
            statements.assign(cx, node.target, item)
            _run_body(cx, node, LoopExits(on_break, on_continue), statements)

        if isinstance(iterable, Range):
            _count(cx, node, iterable, on_break, turn)
        elif isinstance(iterable, View):
            rows = Range(Constant(0), indexing.length(cx, iterable), Constant(1))
            _count(cx, node, rows, on_break, lambda again, row: turn(again, indexing.get_item(cx, iterable, row)))
        else:
            _unroll(cx, items_of(cx, iterable), turn)
        statements.run(cx, node.orelse)

    scope(cx, whole_loop)


def _run_body(cx: Context, node: ast.For | ast.While, exits: LoopExits, statements: Statements) -> None:
    loops = cx.frame.loops
    loops.append(exits)
    try:
        statements.run(cx, node.body)
    finally:
        loops.pop()


def _unroll(cx: Context, items: Sequence[Value], turn: Callable[[Junction, Value], None]) -> None:
    def run_turn(position: int, item: Value) -> None:
        cx.unrolled_turns.append(position)
        try:
            scope(cx, lambda on_continue: turn(on_continue, item))
        finally:
            cx.unrolled_turns.pop()

    for position, item in enumerate(items):
        run_turn(position, item)


def _count(
    cx: Context, node: ast.For, span: Range, on_break: Junction, turn: Callable[[Junction, Value], None]
) -> None:
    before = cx.variables
    op = ops.For(operands=[machine(cx.builder, bound, PY_INT) for bound in span.parts], span=cx.builder.span)

    def counted_turn(on_continue: Junction) -> None:
        counter = ir.Value(Scalar.I64)
        op.regions[0].parameters.insert(0, counter)
        turn(on_continue, Number(PY_INT, (counter,)))

    again, templates = _find_carried(cx, op, on_break, counted_turn)
    survivors = _set_by_the_loop(cx, node, span, again, before | templates)
    for template in survivors.values():
        merge.fill(template, merge.defining(op.regions[0].parameters))
    op.operands += [_zero(parameter) for parameter in ops.carried(op)[len(ops.initial(op)) :]]
    templates = {
        variable: template for variable, template in templates.items() if variable not in survivors
    } | survivors
    again.jump(ops.Continue, templates)
    cx.builder.append(op)
    supply = merge.defining(op.results)
    cx.variables = before | {variable: merge.fill(template, supply) for variable, template in templates.items()}


def _zero(parameter: ir.Value) -> ir.Const:
    return ir.Const(parameter.type, fold.convert(parameter.type, 0) if isinstance(parameter.type, Scalar) else 0)


def _set_by_the_loop(cx: Context, node: ast.For, span: Range, again: Junction, before: Variables) -> Variables:
    """Templates for the variables that only the loop sets, and that can be read after it."""
    start, stop, step = (known_integer(bound) for bound in span.parts)
    always_runs = start is not None and stop is not None and bool(step and range(start, stop, step))
    targets = {(cx.frame, name.id) for name in ast.walk(node.target) if isinstance(name, ast.Name)}
    survivors: Variables = {}
    for variable, values in again.changed() if again.edges else ():
        if always_runs and isinstance(before.get(variable, UNSET), Unusable):
            survivors[variable] = unify_variable(values, again.floor, again.target)
        elif variable in targets and variable not in before:
            template = unify_variable(values, again.floor, again.target)
            is_usable = not isinstance(template, Unusable | IfSet)
            survivors[variable] = IfSet(template, merge.BlankNumber(PY_BOOL, ())) if is_usable else UNSET
    return survivors


def _find_carried(
    cx: Context, op: ops.Op, on_break: Junction, turn: Callable[[Junction], None]
) -> tuple[Junction, Variables]:
    """Fills in the op's region and first values. Gives the junction of its next turn, and what that must pass."""
    before, returns = cx.variables, cx.frame.returns
    earlier_returns = len(returns.edges)
    # An enclosing loop compiles this one again on each of its passes. Starting from the last answer keeps the total
    # from doubling with each level of nesting.
    key = cx.frame.call_sites, cx.node, tuple(cx.unrolled_turns)
    templates = _remembered(cx, cx.loop_types.get(key, {}))
    for _ in range(_MOST_PASSES):
        del returns.edges[earlier_returns:]
        on_break.edges.clear()
        cx.variables = before
        again, region = Junction(cx, op), ops.Region()
        op.regions = [region]
        supply = merge.defining(region.parameters)
        current = before | {variable: merge.fill(template, supply) for variable, template in templates.items()}
        again.run(region, lambda again=again: turn(again), current)  # type: ignore[misc]
        changes = _changes(again, before, current, templates)
        if not changes:
            break
        # What this pass computed from a variable that turns out to be a NumPy number had the wrong types.
        if promoted := {key: new for key, new in changes.items() if _count_weak(new) < _count_weak(current[key])}:
            cx.loop_types.clear()
        templates = templates | (promoted or changes)
    else:
        raise CompileError("the types of this loop's variables do not settle", help="give each a type before the loop")
    cx.loop_types[key] = {name: template for (frame, name), template in templates.items() if frame is cx.frame}
    for variable, template in templates.items():
        op.operands += merge.operands(cx.builder, template, before[variable])
    return again, templates


def _remembered(cx: Context, earlier: dict[str, Value]) -> Variables:
    templates: Variables = {}
    for name, template in earlier.items():
        if value := cx.variables.get((cx.frame, name)):
            with suppress(merge.Mismatch):
                templates[cx.frame, name] = merge.widen(value, template)
    return templates


def _changes(again: Junction, before: Variables, current: Variables, templates: Variables) -> Variables:
    """The templates that must be wider for the next turn to start from what this one ends with."""
    changes: Variables = {}
    for variable, first in before.items():
        values = [edge.variables.get(variable, UNSET) for edge in again.edges]
        if any(value is not current[variable] for value in values):
            old = templates.get(variable, first)
            new = unify_variable([first, current[variable], *values], again.floor, again.target)
            if not merge.same(old, new):
                changes[variable] = _one_step_wider(old, new)
    return changes


def _count_weak(value: Value) -> int:
    return sum(part.number_type.weak for part in value.walk() if part.number_type)


def _one_step_wider(old: Value, new: Value) -> Value:
    """A constant `int` that changes first becomes merely unknown.

    What this pass computed from it were constants too, and would have fitted types that its later values do not.
    """
    if old.number_type is PY_INT and (first := known_integer(old)) is not None and first in Scalar.I64.limits:
        return merge.BlankNumber(PY_INT, (), (first, first))
    if isinstance(old, Tuple) and isinstance(new, Tuple):
        pairs = zip(old.items, new.items, strict=True)
        return new.with_parts([was if merge.same(was, now) else _one_step_wider(was, now) for was, now in pairs])
    return new
