"""The `match` statement, and the search for values that none of its cases matches."""

import ast
import enum
from collections.abc import Sequence
from contextlib import suppress

from rutile.diagnostics.errors import MatchWarning
from rutile.frontend import members, names, patterns
from rutile.frontend.branches import Junction, scope, unreachable
from rutile.frontend.context import Context, Diverged
from rutile.frontend.expressions import condition, evaluate
from rutile.frontend.narrowing import Facts, narrowed, narrowed_throughout
from rutile.frontend.values import (
    FALSE,
    TRUE,
    Constant,
    Member,
    Number,
    Record,
    Tuple,
    Union,
    Value,
    choices_of,
    enum_class,
    record_class,
)
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.language import enums
from rutile.language.numbers import PY_BOOL, PY_INT
from rutile.language.records import field_names

_MOST_SHOWN = 4
_MOST_TRIALS = 512
"""How many values are tried against the cases. Beyond that, a `match` is neither known to be whole nor warned of."""


def run_match(cx: Context, node: ast.Match) -> None:
    subject = evaluate(cx, node.subject)
    coverage = _Coverage(cx, node.cases, subject)
    if coverage.missed:
        listed = ", ".join(map(_shown, coverage.missed[:_MOST_SHOWN]))
        listed += " and more" * (len(coverage.missed) > _MOST_SHOWN)
        cx.warn(f"this `match` has no case for {listed}: add one, or `case _: pass`", MatchWarning)

    def run_case(case: ast.match_case, end: Junction, failed: Junction) -> None:
        for name, value in patterns.match(cx, case.pattern, subject, failed.arrive).items():
            names.assign(cx, name, value)
        if case.guard:
            patterns.require(cx, condition(cx, case.guard), failed.arrive)
        cx.run(case.body)
        end.arrive()

    def run_cases(end: Junction) -> None:
        for case in node.cases:
            scope(cx, lambda failed, case=case: run_case(case, end, failed))  # type: ignore[misc]
        if coverage.is_whole:  # so what every case assigns is set afterwards
            unreachable(cx)

    scope(cx, run_cases)


class _Coverage:
    """Tries the patterns on the subject, and then on each thing that its enums, bools and unions may be."""

    def __init__(self, cx: Context, cases: Sequence[ast.match_case], subject: Value) -> None:
        self.missed: list[Value] = []
        self.is_whole = True
        self._cx, self._cases, self._trials = cx, cases, 0
        last = cases[-1]
        if last.guard or not (isinstance(last.pattern, ast.MatchAs) and last.pattern.pattern is None):
            subject = narrowed_throughout(subject, cx.facts)
            cls = enum_class(subject)
            if isinstance(subject, Constant) and cls and not issubclass(cls, enum.Flag) and enums.all_have_codes(cls):
                # An argument is specialised, so a later launch may well bring another member.
                self._examine(Member(cls, Number(PY_INT, (ir.Value(PY_INT.part),))), is_split=False)
                self.is_whole = False
            else:
                self._examine(subject, is_split=False)

    def _examine(self, subject: Value, is_split: bool) -> None:
        self._trials += 1
        if self._trials > _MOST_TRIALS or len(self.missed) > _MOST_SHOWN:
            self.is_whole = False
            return
        may_match, if_failed = self._outcomes(subject)
        if if_failed is None:
            return
        examples = _split(subject, if_failed) if may_match or isinstance(subject, Union | Member) else []
        for example in examples:
            self._examine(example, True)
        self.is_whole &= bool(examples)
        if not (may_match or examples) and (is_split or record_class(subject)):
            self.missed.append(subject)

    def _outcomes(self, subject: Value) -> tuple[bool, Facts | None]:
        """Whether some case may match, and what is known if all fail: None if they cannot. The code is thrown away."""
        cx, matched = self._cx, []
        before = cx.variables, cx.facts, (cx.node, cx.builder.span)
        cx.variables = cx.variables.copy()

        def attempt(case: ast.match_case, failed: Junction) -> None:
            patterns.match(cx, case.pattern, subject, failed.arrive)
            matched.append(case)
            if not case.guard:
                raise Diverged

        if_failed = None
        with cx.builder.inside(ops.Region()), suppress(Diverged):
            for case in self._cases:
                scope(cx, lambda failed, case=case: attempt(case, failed))  # type: ignore[misc]
            if_failed = cx.facts
        cx.variables, cx.facts, place = before
        cx.restore(place)
        return bool(matched), if_failed


def _split(value: Value, facts: Facts) -> list[Value]:
    """The value with each alternative for its first part that has only a few."""
    if isinstance(value, Union):
        return [choice for _, choice in choices_of(narrowed(value, facts))]
    if isinstance(value, Member) and not members.flag_class(value):
        return [members.of_code(value.python_class, Constant(code)) for code in members.possible_codes(value, facts)]
    if isinstance(value, Number) and value.type is PY_BOOL:
        return [TRUE, FALSE]
    for position, part in enumerate(value.parts if type(value) in (Tuple, Record) else ()):
        if alternatives := _split(part, facts):
            before, after = value.parts[:position], value.parts[position + 1 :]
            return [value.with_parts([*before, one, *after]) for one in alternatives]
    return []


def _shown(value: Value) -> str:
    return f"`{_as_pattern(value)}`"


def _as_pattern(value: Value) -> str:
    if isinstance(value, Constant):
        return str(value).strip("`") if not value.number_type or enum_class(value) else repr(value.object)
    if cls := record_class(value):
        fields = zip(field_names(cls), map(_as_pattern, value.parts), strict=True)
        return f"{cls.__name__}({', '.join(f'{name}={shown}' for name, shown in fields if shown != '_')})"
    return f"({', '.join(map(_as_pattern, value.parts))})" if isinstance(value, Tuple) else "_"
