"""What a kernel holds in place of an array."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from rutile.devices.sanitizer import places
from rutile.devices.sanitizer.faults import Fault
from rutile.diagnostics.errors import CompileError, RankError
from rutile.diagnostics.span import Span
from rutile.ir.types import dense_strides

if TYPE_CHECKING:
    from rutile.devices.sanitizer.arrays import Array

_FROM_END_HELP = "only a negative literal, as in `x[-1]`, counts from the end"
_EVERYTHING = slice(None)


class FromEnd(int):
    """A negative literal written as an index: the only kind of index that counts from the end."""


def position(index: Any, extent: int, of_what: str) -> int:
    """The index as an `int` that counts from the start."""
    written = _integer(index, "an index")
    found = written + extent if type(index) is FromEnd else written
    if not 0 <= found < extent:
        help = f"guard the access, as in `if 0 <= i < len(x):`; {_FROM_END_HELP}"
        raise Fault(IndexError, f"index {written} is out of bounds for {of_what} {extent}", help)
    return found


def checked_slice(item: slice) -> slice:
    for bound in (item.start, item.stop):
        if bound is not None and type(bound) is not FromEnd and _integer(bound, "a slice's bound") < 0:
            raise Fault(IndexError, f"slice bound {bound} is negative", _FROM_END_HELP)
    return item


def _integer(value: Any, role: str) -> int:
    try:
        return int(operator.index(value))
    except TypeError:
        message = f"{role} must be an integer, but this is of type `{type(value).__name__}`"
        raise CompileError(message, help="convert it with `int(...)`") from None


class View:
    """Its offset and strides count the elements of its array."""

    __slots__ = ("array", "length", "offset", "shape", "strides")
    __array_ufunc__ = None  # NumPy's scalars must not take it for a sequence

    def __init__(self, array: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.array, self.offset, self.shape, self.strides = array, offset, shape, strides
        self.length = shape[0] if len(shape) == 1 else 0  # the indices that give an element, for the quick paths

    @staticmethod
    def of(array: Array) -> View:
        return View(array, 0, array.shape, tuple(dense_strides(array.shape, 1)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.array.cls)

    @property
    def T(self) -> View:
        return View(self.array, self.offset, self.shape[::-1], self.strides[::-1])

    def element(self, index: Any) -> int | None:
        """The element's position in the array. None if the index gives a view."""
        if type(index) is not tuple:
            if isinstance(index, np.integer) and 0 <= (whole := int(index)) < self.length:
                return self.offset + whole * self.strides[0]
            if len(self.shape) != 1:
                return None
        elif len(index) != len(self.shape):
            return None
        elif len(index) == 2:
            (row, column), (rows, columns) = index, self.shape
            if type(row) is int and type(column) is int and 0 <= row < rows and 0 <= column < columns:
                return self.offset + row * self.strides[0] + column * self.strides[1]
        items, at = index if type(index) is tuple else (index,), self.offset
        for item, extent, stride in zip(items, self.shape, self.strides, strict=True):
            if not ((type(item) is int or isinstance(item, np.integer)) and 0 <= int(item) < extent):
                view = self.subview(index)
                return None if view.shape or any(item is ... for item in items) else view.offset
            at += int(item) * stride
        return at

    def subview(self, index: Any) -> View:
        items = list(index) if type(index) is tuple else [index]
        split = next((at for at, item in enumerate(items) if item is ...), len(items))
        before, after = items[:split], items[split + 1 :]
        spare = self.ndim - len(before) - len(after)
        if spare < 0:
            raise self.wrong_rank(f"too many indices: {self.ndim - spare} for a {self.ndim}-D array")
        offset, shape, strides = self.offset, [], []
        for axis, item in enumerate([*before, *[_EVERYTHING] * spare, *after]):
            extent, stride = self.shape[axis], self.strides[axis]
            if type(item) is slice:
                chosen = range(extent)[checked_slice(item)]
                offset += chosen.start * stride
                shape.append(len(chosen))
                strides.append(chosen.step * stride)
            elif type(item) is bool:
                raise CompileError("to NumPy, a bool index is a mask", help="convert it with `int(...)`")
            else:
                offset += position(item, extent, f"axis {axis} with size") * stride
        return View(self.array, offset, tuple(shape), tuple(strides))

    def get(self, index: Any, span: Span | None) -> Any:
        at = self.element(index)
        return self.subview(index) if at is None else self.array.load(at, span)

    def set(self, index: Any, value: Any, span: Span | None) -> None:
        at = self.element(index)
        if at is None:
            self.subview(index).assign(value, span or places.innermost_span())
        else:
            self.array.store(at, value, span)

    def assign(self, value: Any, span: Span) -> None:
        """Broadcasts a number or nested tuples, as NumPy does."""
        depth = _depth(value)
        if type(value) is View and self.shape:
            raise value.wrong_rank("cannot assign one array to another", "copy the elements in a loop")
        if depth > self.ndim:
            raise CompileError("the tuple has more dimensions than the view that it is assigned to")
        if not self.shape:
            self.array.store(self.offset, value, span)
        elif depth < self.ndim or len(value) == 1:
            for at in range(len(self)):
                self.set(at, value if depth < self.ndim else value[0], span)
        elif len(value) == len(self):
            for at, item in enumerate(value):
                self.set(at, item, span)
        else:
            raise ValueError(f"cannot assign {len(value)} values to a view of {len(self)}")

    def wrong_rank(self, message: str, help: str | None = None) -> CompileError:
        if host := self.array.host:
            return RankError(f"{message}; `{host.name}` is {host.values.ndim}-D in this launch", help=help)
        return CompileError(message, help=help)

    def __len__(self) -> int:
        if not self.shape:
            raise self.wrong_rank("a 0-D array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self.get(at, None) for at in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return (self.get(at, None) for at in reversed(range(len(self))))

    def __bool__(self) -> NoReturn:
        raise CompileError("an array is neither true nor false in a kernel", help="test an element, or the length")

    def __getitem__(self, index: Any) -> Any:
        """Instrumented code never comes here, but a debugger's prompt does, and must leave no trace."""
        return self.__array__()[index] if places.is_debugging() else self.get(index, None)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.set(index, value, None)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if not places.is_debugging():
            raise CompileError("NumPy cannot take a whole array in a kernel", help="work on one element at a time")
        return self._peek()

    def __repr__(self) -> str:
        return repr(self._peek())

    def _peek(self) -> np.ndarray[Any, Any]:
        steps = zip(np.indices(self.shape), self.strides, strict=True)
        cells = self.array.cells if self.array.host else np.array(self.array.cells, self.dtype)
        return np.asarray(cells[self.offset + sum(indices * stride for indices, stride in steps)])


def _depth(value: Any) -> int:
    return 0 if not isinstance(value, tuple | list) else 1 + (_depth(value[0]) if value else 0)
