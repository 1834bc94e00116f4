"""Tests a value against one pattern of a `match`."""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from rutile.diagnostics.errors import CompileError
from rutile.frontend import attributes, comparisons, mappings, protocols
from rutile.frontend.assignment import one_for_each
from rutile.frontend.branches import Junction, branch, scope
from rutile.frontend.context import Context
from rutile.frontend.expressions import evaluate, items_of
from rutile.frontend.keywords import Keywords
from rutile.frontend.unions import dispatch
from rutile.frontend.values import Constant, Range, Tuple, Value, View, host_object
from rutile.language import numbers

Bindings = dict[str, Value]
Fail = Callable[[], NoReturn]

_MATCH_THEMSELVES = (bool, bytes, float, int, list, str, tuple)


def match(cx: Context, pattern: ast.pattern, subject: Value, fail: Fail) -> Bindings:
    """Goes on where the subject matches, and gives what the pattern binds. Python assigns nothing before that."""
    place = cx.enter(pattern)
    if isinstance(pattern, ast.MatchAs):
        bindings = match(cx, pattern.pattern, subject, fail) if pattern.pattern else {}
        bindings |= {pattern.name: subject} if pattern.name else {}
    else:
        names = _bound_names(pattern)

        def packed(found: Bindings) -> Value:
            return Tuple(tuple(found[name] for name in names))

        if isinstance(pattern, ast.MatchOr):
            found = scope(cx, lambda matched: _any_of(cx, pattern, subject, fail, matched, packed), "a bound value")
        else:
            found = dispatch(cx, subject, lambda one: packed(_match_one(cx, pattern, one, fail)), blames=False)
        bindings = dict(zip(names, found.parts, strict=True))
    cx.restore(place)
    return bindings


def _bound_names(pattern: ast.pattern) -> list[str]:
    names = (getattr(part, "name", None) or getattr(part, "rest", None) for part in ast.walk(pattern))
    return list(dict.fromkeys(filter(None, names)))


def _any_of(
    cx: Context, pattern: ast.MatchOr, subject: Value, fail: Fail, matched: Junction, pack: Callable[[Bindings], Value]
) -> NoReturn:
    def attempt(alternative: ast.pattern) -> None:
        scope(cx, lambda failed: matched.arrive(pack(match(cx, alternative, subject, failed.arrive))))

    for alternative in pattern.patterns:
        attempt(alternative)
    fail()


def require(cx: Context, condition: Value, fail: Fail) -> None:
    branch(cx, comparisons.truth(cx, condition), lambda: None, fail)


def _match_one(cx: Context, pattern: ast.pattern, subject: Value, fail: Fail) -> Bindings:
    """The subject is no union."""
    parts: Sequence[tuple[ast.pattern, Value]] = []
    match pattern:
        case ast.MatchValue(value):
            require(cx, comparisons.compare(cx, "eq", subject, evaluate(cx, value)), fail)
        case ast.MatchSingleton(singleton):
            require(cx, _is_singleton(cx, subject, singleton), fail)
        case ast.MatchSequence(patterns):
            parts = _items(cx, patterns, subject, fail)
        case ast.MatchMapping():
            parts = _entries(cx, pattern, subject, fail)
        case ast.MatchClass():
            return _instance(cx, pattern, subject, fail)
    bindings: Bindings = {}
    for inner, item in parts:
        if not isinstance(inner, ast.MatchStar):
            bindings |= match(cx, inner, item, fail)
        elif inner.name:
            bindings[inner.name] = item
    return bindings


def _is_singleton(cx: Context, subject: Value, singleton: bool | None) -> Value:
    if singleton is not None and subject.number_type is numbers.BOOL:
        raise CompileError(
            f"`case {singleton}` never matches a NumPy bool, which is not the object `{singleton}`",
            help="convert the subject with `bool(...)`",
        )
    if subject.number_type and subject.number_type is not numbers.PY_BOOL:
        if singleton is not None:
            protocols.is_instance(subject, bool)  # which refuses what may have been a bool before branches met
        return Constant(False)
    return comparisons.identical(cx, subject, Constant(singleton))


def _items(cx: Context, patterns: Sequence[ast.pattern], subject: Value, fail: Fail) -> list[tuple[ast.pattern, Value]]:
    if isinstance(subject, View):
        raise CompileError(
            "a sequence pattern never matches an array, which to Python is no sequence",
            help="match a tuple of its elements, as in `match (row[0], row[1]):`",
        )
    cls = protocols.class_of(subject)
    if not isinstance(subject, Tuple | Range) and (not issubclass(cls, Sequence) or issubclass(cls, str | bytes)):
        fail()
    star = next((position for position, inner in enumerate(patterns) if isinstance(inner, ast.MatchStar)), None)
    if (items := one_for_each(items_of(cx, subject), len(patterns), star)) is None:
        fail()
    return list(zip(patterns, items, strict=True))


def _entries(cx: Context, pattern: ast.MatchMapping, subject: Value, fail: Fail) -> list[tuple[ast.pattern, Value]]:
    table = host_object(subject)
    if not isinstance(table, Mapping):
        if isinstance(subject, Keywords) or issubclass(protocols.class_of(subject), Mapping):
            raise CompileError(f"a mapping pattern needs a global dict, but this is {subject}")
        fail()
    if pattern.rest:
        raise CompileError(f"`**{pattern.rest}` would make a dict, and a kernel has no heap", help="name each key")
    keys = [evaluate(cx, key) for key in pattern.keys]
    for key in keys:
        require(cx, mappings.has(cx, table, key), fail)
    return [(inner, mappings.entry(cx, table, key)) for inner, key in zip(pattern.patterns, keys, strict=True)]


def _instance(cx: Context, pattern: ast.MatchClass, subject: Value, fail: Fail) -> Bindings:
    cls = host_object(evaluate(cx, pattern.cls))
    if not isinstance(cls, type):
        raise CompileError(f"`{ast.unparse(pattern.cls)}` is not a class")
    wanted, given = numbers.of_class(cls), subject.number_type
    if (
        wanted
        and wanted.weak
        and given
        and given.kind is wanted.kind
        and not issubclass(protocols.class_of(subject), cls)
    ):
        raise CompileError(
            f"`case {wanted}()` never matches {subject}, which is NumPy's",
            help=f"write `case {given}()`, or convert the subject with `{wanted}(...)`",
        )
    require(cx, cx.call(isinstance, subject, Constant(cls)), fail)
    by_position = getattr(cls, "__match_args__", None)
    is_whole = by_position is None and issubclass(cls, _MATCH_THEMSELVES)
    most = 1 if is_whole else len(by_position or ())
    if len(pattern.patterns) > most:
        raise CompileError(f"`{cls.__name__}()` takes {most} positional pattern{'s' * (most != 1)}")
    names = [*(by_position or [""])[: len(pattern.patterns)], *pattern.kwd_attrs]
    if len(set(names)) < len(names):
        raise CompileError(f"this pattern names a field of `{cls.__name__}` twice")
    parts = [attributes.get_attribute(cx, subject, name) if name else subject for name in names]
    bindings: Bindings = {}
    for inner, part in zip([*pattern.patterns, *pattern.kwd_patterns], parts, strict=True):
        bindings |= match(cx, inner, part, fail)
    return bindings
