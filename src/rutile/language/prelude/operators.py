"""The rest of `operator`, as the syntax that each function stands for, so that it follows records' own methods."""

import builtins
import operator
from typing import Any

from rutile.language import records
from rutile.language.declare import replaces
from rutile.language.primitives import require
from rutile.language.reflection import evaluated


def is_record(value: Any) -> Any:
    return evaluated(records.is_record_class, type(value))


def _has(value: Any, method: str) -> Any:
    return is_record(value) and evaluated(hasattr, type(value), method)


@replaces(builtins.divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    if _has(a, "__divmod__"):
        return a.__divmod__(b)
    if _has(b, "__rdivmod__"):
        return b.__rdivmod__(a)
    require(not (is_record(a) or is_record(b)), "`divmod` of a record needs its `__divmod__` or `__rdivmod__`")
    return a // b, a % b


@replaces(operator.iadd)
def _iadd(a: Any, b: Any, /) -> Any:
    a += b
    return a


@replaces(operator.isub)
def _isub(a: Any, b: Any, /) -> Any:
    a -= b
    return a


@replaces(operator.imul)
def _imul(a: Any, b: Any, /) -> Any:
    a *= b
    return a


@replaces(operator.itruediv)
def _itruediv(a: Any, b: Any, /) -> Any:
    a /= b
    return a


@replaces(operator.ifloordiv)
def _ifloordiv(a: Any, b: Any, /) -> Any:
    a //= b
    return a


@replaces(operator.imod)
def _imod(a: Any, b: Any, /) -> Any:
    a %= b
    return a


@replaces(operator.ipow)
def _ipow(a: Any, b: Any, /) -> Any:
    a **= b
    return a


@replaces(operator.ilshift)
def _ilshift(a: Any, b: Any, /) -> Any:
    a <<= b
    return a


@replaces(operator.irshift)
def _irshift(a: Any, b: Any, /) -> Any:
    a >>= b
    return a


@replaces(operator.iand)
def _iand(a: Any, b: Any, /) -> Any:
    a &= b
    return a


@replaces(operator.ior)
def _ior(a: Any, b: Any, /) -> Any:
    a |= b
    return a


@replaces(operator.ixor)
def _ixor(a: Any, b: Any, /) -> Any:
    a ^= b
    return a


@replaces(operator.imatmul)
def _imatmul(a: Any, b: Any, /) -> Any:
    a @= b
    return a


@replaces(operator.matmul)
def _matmul(a: Any, b: Any, /) -> Any:
    return a @ b


@replaces(operator.inv)
def _inv(a: Any, /) -> Any:
    return ~a


@replaces(operator.concat)
def _concat(a: Any, b: Any, /) -> Any:
    require(isinstance(a, tuple | list) or _has(a, "__getitem__"), "only tuples and lists can be concatenated")
    return a + b


@replaces(operator.iconcat)
def _iconcat(a: Any, b: Any, /) -> Any:
    require(isinstance(a, tuple) or _has(a, "__getitem__"), "only tuples can be concatenated in place")
    a += b
    return a


@replaces(operator.call)
def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@replaces(operator.is_)
def _is(a: Any, b: Any, /) -> bool:
    return a is b


@replaces(operator.is_not)
def _is_not(a: Any, b: Any, /) -> bool:
    return a is not b


@replaces(operator.contains)
def _contains(a: Any, b: Any, /) -> bool:
    return b in a


@replaces(operator.getitem)
def _getitem(a: Any, b: Any, /) -> Any:
    return a[b]


@replaces(operator.setitem)
def _setitem(a: Any, b: Any, c: Any, /) -> None:
    a[b] = c


@replaces(operator.countOf)
def _count_of(a: Any, b: Any, /) -> int:
    return sum(bool(item == b) for item in a)


@replaces(operator.indexOf)
def _index_of(a: Any, b: Any, /) -> int:
    for position, item in enumerate(a):
        if item == b:
            return position
    raise ValueError("the item is not in the sequence")
