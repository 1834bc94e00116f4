"""The methods of tuples."""

from typing import Any


def count(items: tuple[Any, ...], wanted: Any, /) -> int:
    return sum(int(item == wanted) for item in items)


def index(items: tuple[Any, ...], wanted: Any, /) -> int:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError("the item is not in the tuple")


METHODS = {"count": count, "index": index}
