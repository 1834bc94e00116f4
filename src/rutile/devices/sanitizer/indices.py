"""The rules for an index and a slice, of an array or a tuple."""

import operator
from typing import Any

from rutile.devices.sanitizer.faults import Fault
from rutile.devices.sanitizer.protocols import own_method
from rutile.diagnostics.errors import CompileError

_FROM_END_HELP = "only a negative literal, as in `x[-1]`, counts from the end"


class FromEnd(int):
    """A negative literal written as an index: the only kind of index that counts from the end."""


def plain(value: Any) -> Any:
    """An index as a function gets it, to which a negative literal is an `int` like any other."""
    if type(value) is tuple and any(type(item) in (FromEnd, slice) for item in value):
        return tuple(map(plain, value))
    if type(value) is slice:
        return slice(plain(value.start), plain(value.stop), plain(value.step))
    return int(value) if type(value) is FromEnd else value


def position(index: Any, extent: int, of_what: str) -> int:
    """The index as an `int` that counts from the start."""
    written = integer(index, "an index")
    found = written + extent if type(index) is FromEnd else written
    if not 0 <= found < extent:
        help = f"guard the access, as in `if 0 <= i < len(x):`; {_FROM_END_HELP}"
        raise Fault(IndexError, f"index {written} is out of bounds for {of_what} {extent}", help)
    return found


def checked_slice(item: slice) -> slice:
    for bound in (item.start, item.stop):
        if bound is not None and type(bound) is not FromEnd and integer(bound, "a slice's bound") < 0:
            raise Fault(IndexError, f"slice bound {bound} is negative", _FROM_END_HELP)
    return item


def integer(value: Any, role: str) -> int:
    if type(value) is not int and (method := own_method(type(value), "__index__")):
        value = method(value)
    try:
        return int(operator.index(value))
    except TypeError:
        message = f"{role} must be an integer, but this is of type `{type(value).__name__}`"
        raise CompileError(message, help="convert it with `int(...)`") from None
