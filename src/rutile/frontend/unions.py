"""Operations on a value that is one of several kinds, which branch on the kind."""

from collections.abc import Callable, Sequence

from rutile.diagnostics.errors import CompileError, annotate
from rutile.frontend.branches import branch
from rutile.frontend.casts import machine, narrowing_help
from rutile.frontend.context import Context
from rutile.frontend.narrowing import narrowed
from rutile.frontend.values import Constant, Union, Value, choices_of, number
from rutile.ir import values as ir
from rutile.language.numbers import PY_BOOL, PY_INT


def dispatch(cx: Context, value: Value, function: Callable[[Value], Value | None], *, blames: bool = True) -> Value:
    """`function(value)`, compiled once for each thing that the value may be.

    If that is refused for one of them and `blames` is set, the error says that it could be ruled out.
    """
    value = narrowed(value, cx.facts)
    if not isinstance(value, Union):
        return function(value) or Constant(None)
    (tag,), choices, node = value.tag.machine, choices_of(value), cx.node

    def run(own: int, choice: Value) -> Value | None:
        try:
            return _as_arm(cx, own, lambda: function(choice))
        except CompileError as error:
            if blames and cx.node is node:
                annotate(error, f"the value is {value}", narrowing_help(value))
            raise

    def from_choice(position: int) -> Value | None:
        own, choice = choices[position]
        if position + 1 == len(choices):
            return run(own, choice)
        is_it = cx.builder.compare("eq", tag, ir.Const(tag.type, own))
        cx.implications[is_it] = {tag: frozenset([own])}, {tag: frozenset(range(len(value.choices))) - {own}}
        return branch(cx, number(PY_BOOL, is_it), lambda: run(own, choice), lambda: from_choice(position + 1))

    return from_choice(0) or Constant(None)


def _as_arm(cx: Context, arm: int, body: Callable[[], Value | None]) -> Value:
    cx.unrolled_turns.append(arm)  # loops in different arms carry different types
    try:
        return body() or Constant(None)
    finally:
        cx.unrolled_turns.pop()


def dispatch_pair(cx: Context, a: Value, b: Value, function: Callable[[Value, Value], Value]) -> Value:
    return dispatch(cx, a, lambda left: dispatch(cx, b, lambda right: function(left, right)))


def switch(cx: Context, index: Value, cases: Sequence[int], function: Callable[[int], Value]) -> Value:
    """`function(index)`, compiled once for each of the cases. Any other index gets one of their results."""
    cases = sorted(cases)
    if len(cases) == 1:
        return _as_arm(cx, cases[0], lambda: function(cases[0]))
    low, high = cases[: len(cases) // 2], cases[len(cases) // 2 :]
    is_low = cx.builder.compare("lt", machine(cx.builder, index, PY_INT), ir.Const(PY_INT.part, high[0]))
    return branch(
        cx, number(PY_BOOL, is_low), lambda: switch(cx, index, low, function), lambda: switch(cx, index, high, function)
    )
