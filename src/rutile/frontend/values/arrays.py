"""Views of arrays."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from rutile.diagnostics.errors import CompileError, RankError
from rutile.frontend.values.leaves import TRUE, Constant, Reference, Value, number
from rutile.ir import values as ir
from rutile.language import numbers
from rutile.language.layouts import ElementType


@dataclass(frozen=True, eq=False)
class View(Value):
    """An array, or a row, slice or transpose of one.

    Index `i` along axis `k` of the view is `origin[axes[k]] + i * steps[k]` along axis `axes[k]` of the allocation.
    If it is `within` another view, the one axis that it is along counts that view's elements in C order.
    """

    base: Reference
    dtype: ElementType
    axes: tuple[int, ...]
    origin: tuple[Value, ...]
    steps: tuple[Value, ...]
    shape: tuple[Value, ...]
    valid: Value  # false if a check failed while the view was made
    field: int = 0  # where its elements start among the fields of the allocation's
    within: View | None = None

    @classmethod
    def of(cls, allocation: ir.Allocation, dtype: ElementType) -> View:
        rank = len(allocation.shape)
        shape = tuple(number(numbers.PY_INT, extent) for extent in allocation.shape)
        zeros, ones = (Constant(0),) * rank, (Constant(1),) * rank
        return cls(Reference(allocation), dtype, tuple(range(rank)), zeros, ones, shape, TRUE)

    @property
    def parts(self) -> Sequence[Value]:
        return self.base, self.valid, *self.origin, *self.steps, *self.shape, *filter(None, [self.within])

    def with_parts(self, parts: Sequence[Value]) -> Value:
        base, valid, *rest = parts
        assert isinstance(base, Reference)
        within = rest.pop() if self.within else None
        assert within is None or isinstance(within, View)
        first, second = len(self.origin), len(self.origin) + len(self.steps)
        origin, steps, shape = tuple(rest[:first]), tuple(rest[first:second]), tuple(rest[second:])
        return View(base, self.dtype, self.axes, origin, steps, shape, valid, self.field, within)

    @property
    def structure(self) -> Hashable:
        return self.base.type, self.axes, self.dtype, self.field, self.within and self.within.structure

    def wrong_rank(self, message: str, help: str | None = None) -> CompileError:
        array = self.base.machine
        if isinstance(array, ir.Allocation) and array.array_type.space == "global":
            return RankError(f"{message}; `{array.name}` is {len(array.shape)}-D in this launch", help=help)
        return CompileError(message, help=help)

    def __str__(self) -> str:
        return f"a {len(self.axes)}-D {self.base.type.space} array of {self.dtype}"


@dataclass(frozen=True, eq=False)
class Place(Value):
    """An element, or a field of one, that has been indexed but not yet read. No variable ever holds one."""

    element: View

    @property
    def parts(self) -> Sequence[Value]:
        return (self.element,)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        assert isinstance(parts[0], View)
        return Place(parts[0])

    @property
    def structure(self) -> Hashable:
        return self.element.structure
