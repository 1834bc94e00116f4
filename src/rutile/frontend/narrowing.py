"""What the tests on a path have shown about unions and enums.

A fact is about a union's tag or a member's code, which never changes, and not about a variable. So it holds through
calls, copies and fields, and for a test whose result is kept for later.
"""

from collections.abc import Mapping, Sequence

from rutile.frontend.values import ABSENT, Union, Value, choices_of
from rutile.ir import values as ir

Facts = Mapping[ir.Value, frozenset[int]]
"""For a tag or a code, what it cannot be."""

NOTHING: Facts = {}


def both(first: Facts, second: Facts) -> Facts:
    if not second:
        return first
    return {**first, **{tag: ruled_out | first.get(tag, frozenset()) for tag, ruled_out in second.items()}}


def common(paths: Sequence[Facts]) -> Facts:
    """What holds whichever path was taken."""
    if all(facts is paths[0] for facts in paths):
        return paths[0] if paths else NOTHING
    shared = {tag: frozenset.intersection(*(facts.get(tag, frozenset()) for facts in paths)) for tag in paths[0]}
    return {tag: ruled_out for tag, ruled_out in shared.items() if ruled_out}


def narrowed(value: Value, facts: Facts) -> Value:
    """The value, without the choices that are ruled out."""
    if not (isinstance(value, Union) and value.tag.machine and (ruled_out := facts.get(value.tag.machine[0]))):
        return value
    left = {tag: choice for tag, choice in choices_of(value) if tag not in ruled_out}
    if len(left) <= 1:  # with none left, the path is never taken, and any will do
        return next(iter(left.values()), choices_of(value)[0][1])
    if len(left) == len(choices_of(value)):
        return value
    return value.with_parts([value.tag, *(left.get(tag, ABSENT) for tag in range(len(value.choices)))])


def narrowed_throughout(value: Value, facts: Facts) -> Value:
    if not facts or not any(narrowed(part, facts) is not part for part in value.walk()):
        return value
    value = narrowed(value, facts)
    return value.with_parts([narrowed_throughout(part, facts) for part in value.parts])
