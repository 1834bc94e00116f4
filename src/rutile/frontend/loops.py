"""`while`, and the counted and unrolled loops that `iteration.py` builds on.

What a loop carries, and in what types, is found by compiling its body until a pass changes nothing. The first pass
starts from the variables as they are before the loop, so `acc = 0.0` takes the type of whatever is added to it.
"""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress

from rutile.diagnostics.errors import CompileError
from rutile.frontend import merge
from rutile.frontend.branches import Edge, Junction, branch, scope, unify_variable, unreachable
from rutile.frontend.casts import known_integer, machine
from rutile.frontend.context import Context, Frame, LoopExits, Templates
from rutile.frontend.expressions import condition
from rutile.frontend.narrowing import NOTHING, Facts, both, narrowed_throughout
from rutile.frontend.values import (
    UNSET,
    IfSet,
    Member,
    Number,
    Range,
    Record,
    Tuple,
    Union,
    Unusable,
    Value,
    choices_of,
)
from rutile.frontend.variables import Variable, Variables
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.types import Scalar, Type
from rutile.language.numbers import PY_BOOL, PY_INT

_MOST_PASSES = 100


Turn = Callable[[Junction, Value], None]
"""A loop's body. It is given the junction for `continue`, and the item."""


def run_while(cx: Context, node: ast.While) -> None:
    def whole_loop(on_break: Junction) -> None:
        op = ops.Loop(span=cx.builder.span)
        finished = Junction(cx, op)

        def turn(on_continue: Junction) -> None:
            branch(cx, condition(cx, node.test), lambda: None, finished.arrive)
            run_body(cx, node, LoopExits(on_break, on_continue))

        again, templates = _find_carried(cx, op, turn)
        again.jump(ops.Continue, templates)
        cx.builder.append(op)
        finished.close()
        cx.run(node.orelse)

    scope(cx, whole_loop)


def run_body(cx: Context, node: ast.For | ast.While, exits: LoopExits) -> None:
    loops = cx.frame.loops
    loops.append(exits)
    try:
        cx.run(node.body)
    finally:
        loops.pop()


def unroll(cx: Context, items: Sequence[Value], turn: Turn) -> None:
    def run_turn(position: int, item: Value) -> None:
        cx.unrolled_turns.append(position)
        try:
            scope(cx, lambda on_continue: turn(on_continue, item))
        finally:
            cx.unrolled_turns.pop()

    for position, item in enumerate(items):
        run_turn(position, item)


def count(cx: Context, span: Range, targets: frozenset[Variable], turn: Turn) -> None:
    before, facts = cx.variables, cx.facts
    op = ops.For(operands=[machine(cx.builder, bound, PY_INT) for bound in span.parts], span=cx.builder.span)

    def counted_turn(on_continue: Junction) -> None:
        counter = ir.Value(Scalar.I64)
        op.regions[0].parameters.insert(0, counter)
        turn(on_continue, Number(PY_INT, (counter,)))

    earlier_arrivals = len(cx.arrivals)
    again, templates = _find_carried(cx, op, counted_turn)
    start, stop, step = (known_integer(bound) for bound in span.parts)
    always_runs = start is not None and stop is not None and bool(step and range(start, stop, step))
    if again.edges:
        survivors = _set_by_the_loop(targets, always_runs, again, before, templates)
    else:
        survivors = _unset_unless_left(targets, before, [edges[-1] for edges in cx.arrivals[earlier_arrivals:]], again)
    for template in survivors.values():
        merge.fill(template, merge.defining(op.regions[0].parameters))
    op.operands += [merge.zero(parameter.type) for parameter in ops.carried(op)[len(ops.initial(op)) :]]
    templates = {
        variable: template for variable, template in templates.items() if variable not in survivors
    } | survivors
    again.jump(ops.Continue, templates)
    cx.builder.append(op)
    supply = merge.defining(op.results)
    cx.variables = _filled(before, templates, supply)
    cx.facts = facts
    if always_runs and not again.edges:  # every path leaves in the first turn
        unreachable(cx)
    for variable in templates if always_runs else ():
        cx.facts = both(cx.facts, _left_behind(cx.variables[variable], variable, again))


def _filled(before: Variables, templates: Templates, supply: Callable[[Type], ir.Value]) -> Variables:
    variables = before.copy()
    variables.update({variable: merge.fill(template, supply) for variable, template in templates.items()})
    return variables


def _left_behind(result: Value, variable: Variable, again: Junction) -> Facts:
    """Rules out what a union was only before the first turn, as `best = None` is."""
    if not isinstance(result, Union) or result.tag.machine[0].serial < again.floor:
        return NOTHING
    kinds = {choice.kind for edge in again.edges for _, choice in choices_of(edge.get(variable, UNSET))}
    return {result.tag.machine[0]: frozenset(tag for tag, choice in choices_of(result) if choice.kind not in kinds)}


def _set_by_the_loop(
    targets: frozenset[Variable], always_runs: bool, again: Junction, before: Variables, carried: Templates
) -> Templates:
    """Templates for the variables that only the loop sets, and that can be read after it."""
    survivors: Templates = {}
    for variable, values in again.changed(again.touched()):
        if always_runs and isinstance(carried.get(variable) or before.get(variable, UNSET), Unusable):
            survivors[variable] = unify_variable(values, again.floor, again.target)
        elif variable in targets and variable not in before:
            template = unify_variable(values, again.floor, again.target)
            is_usable = not isinstance(template, Unusable | IfSet)
            survivors[variable] = IfSet(template, merge.BlankNumber(PY_BOOL, ())) if is_usable else UNSET
    return survivors


def _unset_unless_left(
    targets: frozenset[Variable], before: Variables, edges: Sequence[Edge], again: Junction
) -> Templates:
    """For a loop that every path leaves in its first turn: its targets, in the form that those paths give them."""
    forms = {
        variable: edge.get(variable, UNSET) for edge in edges for variable in targets if variable in edge.variables
    }
    return {
        variable: IfSet(unify_variable([form], again.floor, again.target), merge.BlankNumber(PY_BOOL, ()))
        for variable, form in forms.items()
        if variable not in before and not isinstance(form, Unusable | IfSet)
    }


def _find_carried(cx: Context, op: ops.Op, turn: Callable[[Junction], None]) -> tuple[Junction, Templates]:
    """Fills in the op's region and first values. Gives the junction of its next turn, and what that must pass."""
    before, earlier_arrivals, frames = cx.variables, len(cx.arrivals), _with_consumers(cx.frame)
    # An enclosing loop compiles this one again on each of its passes. Starting from the last answer keeps the total
    # from doubling with each level of nesting.
    key = cx.frame.call_sites, cx.node, tuple(cx.unrolled_turns)
    templates = _remembered(cx, frames, cx.loop_types.get(key, {}))
    facts = cx.facts
    for _ in range(_MOST_PASSES):
        while len(cx.arrivals) > earlier_arrivals:  # what left the loop in a pass that is thrown away
            cx.arrivals.pop().pop()
        cx.variables, cx.facts = before, facts
        again, region = Junction(cx, op), ops.Region()
        op.regions = [region]
        supply = merge.defining(region.parameters)
        current = _filled(before, templates, supply)
        again.run(region, lambda again=again: turn(again), current)  # type: ignore[misc]
        changes = _changes(again, before, current, templates, facts)
        if not changes:
            break
        # What this pass computed from a variable that turns out to be a NumPy number had the wrong types.
        if promoted := {key: new for key, new in changes.items() if _count_weak(new) < _count_weak(current[key])}:
            cx.loop_types.clear()
        templates = templates | (promoted or changes)
    else:
        raise CompileError("the types of this loop's variables do not settle", help="give each a type before the loop")
    cx.loop_types[key] = {
        (frames.index(frame), name): template for (frame, name), template in templates.items() if frame in frames
    }
    for variable, template in templates.items():
        op.operands += merge.operands(cx.builder, template, narrowed_throughout(before[variable], facts))
    return again, templates


def _with_consumers(frame: Frame) -> list[Frame]:
    """The frames whose code makes up the body of a loop in this one."""
    return [frame, *_with_consumers(frame.consumer)] if frame.consumer else [frame]


def _remembered(cx: Context, frames: Sequence[Frame], earlier: dict[tuple[int, str], Value]) -> Templates:
    templates: Templates = {}
    for (depth, name), template in earlier.items():
        if depth < len(frames) and (value := cx.variables.get((frames[depth], name))):
            with suppress(merge.Mismatch):
                templates[frames[depth], name] = merge.widen(narrowed_throughout(value, cx.facts), template)
    return templates


def _changes(again: Junction, before: Variables, current: Variables, templates: Templates, facts: Facts) -> Templates:
    """The templates that must be wider for the next turn to start from what this one ends with."""
    changes: Templates = {}
    for variable in {touched: None for edge in again.edges for touched in edge.variables.differences(current)}:
        if variable in before:
            # What a loop carries gets a new tag, so the facts about the old one are applied here.
            first, now = (narrowed_throughout(variables[variable], facts) for variables in (before, current))
            values = [edge.get(variable, UNSET) for edge in again.edges]
            old, new = templates.get(variable, first), unify_variable([first, now, *values], again.floor, again.target)
            if not merge.same(old, new):
                changes[variable] = _one_step_wider(old, new)
    return changes


def _count_weak(value: Value) -> int:
    return sum(part.number_type.weak for part in value.walk() if part.number_type)


def _one_step_wider(old: Value, new: Value) -> Value:
    """A constant `int` that changes first becomes merely unknown.

    What this pass computed from it were constants too, and would have fitted types that its later values do not.
    """
    if (
        old.number_type is PY_INT
        and not isinstance(new, Member | Union)
        and (first := known_integer(old)) is not None
        and first in Scalar.I64.limits
    ):
        return merge.BlankNumber(PY_INT, (), (first, first))
    if isinstance(old, Tuple | Record) and isinstance(new, Unusable):  # perhaps only because a constant outgrew 64 bits
        wider = [_one_step_wider(part, new) for part in old.parts]
        if not all(isinstance(part, Unusable) for part in wider):
            return old.with_parts(
                [was if isinstance(now, Unusable) else now for was, now in zip(old.parts, wider, strict=True)]
            )
    if isinstance(old, Tuple | Record) and old.kind == new.kind:
        pairs = zip(old.parts, new.parts, strict=True)
        return new.with_parts([was if merge.same(was, now) else _one_step_wider(was, now) for was, now in pairs])
    return new
