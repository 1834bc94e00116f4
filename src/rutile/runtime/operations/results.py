"""An operation's result is a value, or a tuple of results, which may be nested too deeply for recursion."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

_END = object()

_Result = TypeVar("_Result")


def leaves(result: object) -> Iterator[object]:
    """In no particular order."""
    waiting = [result]
    while waiting:
        if type(item := waiting.pop()) is tuple:
            waiting += item
        else:
            yield item


def mapped(result: _Result, function: Callable[[Any], object]) -> _Result:
    """The same tuples, with the function's value in place of each leaf."""
    stack: list[tuple[Iterator[object], list[object]]] = [(iter([result]), [])]
    while True:
        items, done = stack[-1]
        if type(item := next(items, _END)) is tuple:
            stack.append((iter(item), []))
        elif item is not _END:
            done.append(function(item))
        elif len(stack) == 1:
            return cast(_Result, done[0])
        else:
            stack.pop()
            stack[-1][1].append(tuple(done))
