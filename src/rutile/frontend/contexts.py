"""`with`, for the two contexts that a kernel can enter: `rt.unsafe`, and a turn at a pipeline."""

import ast
from collections.abc import Sequence

from rutile.diagnostics.errors import CompileError
from rutile.frontend import protocols
from rutile.frontend.assignment import assign
from rutile.frontend.context import Context, OpenTurn
from rutile.frontend.expressions import evaluate
from rutile.frontend.source import suspends
from rutile.frontend.values import NONE, Record, Value, host_object
from rutile.ir.ops import Waiver
from rutile.language.helpers import unsafe
from rutile.language.tensor.pipelines import Pipeline, Turn

USAGE = 'write `with rt.unsafe("why this is sound"):`'


def run_with(cx: Context, node: ast.With) -> None:
    frame, outer, depth = cx.frame, cx.builder.waiver, len(cx.frame.turns)
    try:
        for item in node.items:
            _enter(cx, item)
        if frame.turns[depth:] and suspends(node):
            raise CompileError("a generator cannot `yield` while it holds a slot", help="pass it a function to call")
        cx.run(node.body)
        _close(cx, frame.turns[depth:])
    finally:
        cx.builder.waiver = outer
        del frame.turns[depth:]


def leave_loop(cx: Context) -> None:
    """Ends the turns that `break` or `continue` jumps out of."""
    _close(cx, [turn for turn in cx.frame.turns if turn.loops == len(cx.frame.loops)])


def leave_function(cx: Context) -> None:
    _close(cx, cx.frame.turns)


def _close(cx: Context, turns: Sequence[OpenTurn]) -> None:
    waiver = cx.builder.waiver
    for turn in reversed(turns):
        place, cx.builder.waiver = cx.enter(turn.node), turn.waiver
        protocols.call_own(cx, turn.value, "__exit__", NONE, NONE, NONE)
        cx.restore(place)
    cx.builder.waiver = waiver


def _enter(cx: Context, item: ast.withitem) -> None:
    call = item.context_expr
    place = cx.enter(call)
    head = evaluate(cx, call.func if isinstance(call, ast.Call) else call)
    if host_object(head) is unsafe:
        cx.builder.waiver = _waiver(cx, item)
    else:
        _take_turn(cx, item, cx.apply(head, (), {}) if _is_turn_call(call, head) else head)
    cx.restore(place)


def _is_turn_call(call: ast.expr, head: Value) -> bool:
    takes_turn = any(host_object(part) in (Pipeline.produce, Pipeline.consume) for part in head.parts[:1])
    return takes_turn and isinstance(call, ast.Call) and not (call.args or call.keywords)


def _take_turn(cx: Context, item: ast.withitem, turn: Value) -> None:
    if not (isinstance(turn, Record) and turn.python_class is Turn):
        raise CompileError(
            "`with` cannot be used in a kernel, except for `rt.unsafe` and a pipeline's `produce()` and `consume()`",
            help="enter the context on the host, around the launch",
        )
    tiles = protocols.call_own(cx, turn, "__enter__") or NONE
    cx.frame.turns.append(OpenTurn(turn, item.context_expr, len(cx.frame.loops), cx.builder.waiver))
    if item.optional_vars:
        assign(cx, item.optional_vars, tiles)


def _waiver(cx: Context, item: ast.withitem) -> Waiver:
    call = item.context_expr
    given = [*call.args, *(word.value for word in call.keywords)] if isinstance(call, ast.Call) else []
    reason = host_object(evaluate(cx, given[0])) if len(given) == 1 else None
    if not isinstance(reason, str) or not reason.strip():
        raise CompileError("`rt.unsafe` needs its reason, as one constant string", help=USAGE)
    if item.optional_vars:
        raise CompileError("`rt.unsafe` gives nothing to name with `as`", help=USAGE)
    span = cx.builder.span._replace(caller=None)
    return cx.waivers.setdefault((span, reason), Waiver(reason, span))
