"""Matches the pattern of a `case`, comparing and reading attributes as a kernel does."""

import ast
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rutile.devices.sanitizer.attributes import attribute
from rutile.devices.sanitizer.constants import bound_name
from rutile.devices.sanitizer.protocols import iterable, resolved, tested
from rutile.devices.sanitizer.subscripts import lift
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import CompileError
from rutile.language import numbers

_MATCH_THEMSELVES = bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple

_Found = dict[str | ast.expr | None, Any]
"""The value of each expression in the pattern, and of each name that it has bound."""


def _expressions_in(node: ast.AST) -> list[ast.expr]:
    return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]


class Pattern:
    def __init__(self, node: ast.pattern) -> None:
        parts = [part for part in ast.walk(node) if isinstance(part, ast.pattern)]
        self._node = node
        self.names = list(dict.fromkeys(filter(None, map(bound_name, parts))))
        self.expressions = [expression for part in parts for expression in _expressions_in(part)]

    def bind(self, subject: Any, *values: Any) -> tuple[Any, ...]:
        """Given the values of `expressions`: True and then the values of `names`, or nothing if it does not match."""
        found: _Found = dict(zip(self.expressions, values, strict=True))
        return (True, *(found[name] for name in self.names)) if _matches(self._node, subject, found) else ()


def _matches(pattern: ast.pattern, subject: Any, found: _Found) -> bool:
    match pattern:
        case ast.MatchValue(value):
            return bool(tested(resolved(operator.eq)(subject, found[value])))
        case ast.MatchSingleton(value):
            if value is not None and type(subject) is np.bool_:
                message = f"`case {value}` never matches a NumPy bool"
                raise CompileError(message, help="convert the subject with `bool(...)`, or use `if`")
            return subject is value
        case ast.MatchOr(alternatives):
            return any(_matches(alternative, subject, found) for alternative in alternatives)
        case ast.MatchSequence(patterns):
            return _matches_sequence(patterns, subject, found)
        case ast.MatchClass():
            return _matches_class(pattern, subject, found)
        case ast.MatchMapping(key_nodes, patterns, rest):
            keys = [found[node] for node in key_nodes]
            if not (isinstance(subject, Mapping) and all(key in subject for key in keys)):
                return False
            found[rest] = {key: value for key, value in subject.items() if key not in keys}
            return _all_match(patterns, (lift(subject[key], f"[{key!r}]") for key in keys), found)
    found[bound_name(pattern)] = subject
    inner = getattr(pattern, "pattern", None)
    return inner is None or _matches(inner, subject, found)


def _all_match(patterns: Iterable[ast.pattern], subjects: Iterable[Any], found: _Found) -> bool:
    return all(_matches(pattern, subject, found) for pattern, subject in zip(patterns, subjects, strict=True))


def _matches_sequence(patterns: list[ast.pattern], subject: Any, found: _Found) -> bool:
    if type(subject) is View:
        raise CompileError(
            "a sequence pattern never matches an array, which to Python is no sequence",
            help="match a tuple of its elements",
        )
    if not isinstance(subject, Sequence) or isinstance(subject, str | bytes | bytearray):
        return False
    star = next((at for at, pattern in enumerate(patterns) if isinstance(pattern, ast.MatchStar)), None)
    spare = resolved(len)(subject) - len(patterns)
    if spare != 0 and (star is None or spare < -1):
        return False
    items = list(iterable(subject))
    if star is not None:
        items[star : star + spare + 1] = [items[star : star + spare + 1]]
    return _all_match(patterns, items, found)


def _matches_class(pattern: ast.MatchClass, subject: Any, found: _Found) -> bool:
    cls, count = found[pattern.cls], len(pattern.patterns)
    if not isinstance(cls, type):
        raise TypeError("a class pattern must name a class")
    wanted, given = numbers.of_class(cls), numbers.of_number(subject)
    if wanted and given and wanted.weak and wanted.kind is given.kind and not isinstance(subject, cls):
        raise CompileError(
            f"`case {wanted}()` never matches a NumPy number",
            help=f"write `case {given}()`, or convert the subject with `{wanted}(...)`",
        )
    if not resolved(isinstance)(subject, cls):
        return False
    positional = getattr(cls, "__match_args__", (None,) if issubclass(cls, _MATCH_THEMSELVES) else ())
    if count > len(positional):
        raise TypeError(f"`{cls.__name__}()` takes {len(positional)} positional patterns, but has {count}")
    names = [*positional[:count], *pattern.kwd_attrs]
    if len(set(names)) < len(names):
        raise TypeError(f"`{cls.__name__}()` has two patterns for one attribute")
    try:
        parts = [attribute(subject, name) if name else subject for name in names]
    except AttributeError:
        return False
    return _all_match([*pattern.patterns, *pattern.kwd_patterns], parts, found)
