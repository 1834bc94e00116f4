"""A notation for the shape of JSON data, and a check of data against it.

A shape is `int`, `str`, `bool` or None; a `range` of integers; a set of strings; a compiled pattern; a list of one
shape, for a list of any length; a tuple of shapes, for a list of just those; a dict of shapes, for an object with just
those keys; an `Either`; a `Tagged`; or a function that gives a shape, for one that holds itself.
"""

import re
import reprlib
from collections.abc import Mapping
from typing import Any


class Either:
    def __init__(self, *shapes: object) -> None:
        self.shapes = shapes


class Tagged:
    """An object whose key "is" says which other keys it has."""

    def __init__(self, **shapes: Mapping[str, object]) -> None:
        self.shapes = {tag: {"is": {tag}, **shape} for tag, shape in shapes.items()}


class Mismatch(ValueError):
    pass


def check(data: Any, shape: Any, where: str = "manifest") -> None:
    if isinstance(shape, Tagged):
        check(tag := data.get("is") if isinstance(data, dict) else None, set(shape.shapes), f"{where}.is")
        check(data, shape.shapes[str(tag)], where)
    elif isinstance(shape, Either):
        for each in shape.shapes[:-1]:
            try:
                return check(data, each, where)
            except Mismatch:
                continue
        check(data, shape.shapes[-1], where)
    elif isinstance(shape, dict) and isinstance(data, dict):
        if odd := data.keys() ^ shape.keys():
            raise Mismatch(f"{where} {'lacks' if min(odd) in shape else 'cannot have'} {reprlib.repr(min(odd))}")
        for key, each in shape.items():
            check(data[key], each, f"{where}.{key}")
    elif isinstance(data, list) and (isinstance(shape, list) or (isinstance(shape, tuple) and len(shape) == len(data))):
        for at, item in enumerate(data):
            check(item, shape[at % len(shape)], f"{where}[{at}]")
    elif callable(shape) and not isinstance(shape, type):
        check(data, shape(), where)
    elif not _is_of(data, shape):
        raise Mismatch(f"{where} cannot be {reprlib.repr(data)}")
    return None


def _is_of(data: object, shape: object) -> bool:
    if isinstance(shape, range):
        return type(data) is int and data in shape
    if isinstance(shape, set):
        return isinstance(data, str) and data in shape
    if isinstance(shape, re.Pattern):
        return isinstance(data, str) and bool(shape.fullmatch(data))
    return data is None if shape is None else type(data) is shape
