"""Lets the language's own functions ask the host while a kernel is compiled. Elsewhere these are plain calls."""

from collections.abc import Callable
from typing import Any

from rutile.language import numbers
from rutile.language.numbers import NumberType


def evaluated(function: Callable[..., Any], *constants: Any) -> Any:
    """`function(*constants)` as a constant. A `TypeError` or `ValueError` from it refuses the kernel."""
    return function(*constants)


def of_types(function: Callable[..., Any], *values: Any) -> Any:
    """Like `evaluated`, but the function takes the `NumberType` of each value, which need not be a constant."""
    return function(*map(type_of, values))


def type_of(value: object) -> NumberType:
    if found := numbers.of_number(value):
        return found
    raise TypeError(f"expected a number, found an object of type `{type(value).__name__}`")
