"""Writes terms as ops, each once in a region and those nested in it."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rutile.ir import fold, ops
from rutile.ir.builder import Builder
from rutile.ir.copying import free_values, fresh_copy
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Value
from rutile.optimize.coarsening.terms import Term, Terms

OpT = TypeVar("OpT", bound=ops.Op)


class Emitter:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._builder = Builder(terms.span)
        self._visible: dict[Term, Value] = {}

    @property
    def region(self) -> ops.Region:
        return self._builder.region

    def append(self, op: OpT) -> OpT:
        return self._builder.append(op)

    def mark(self) -> int:
        return len(self._visible)

    def forget(self, mark: int) -> None:
        """For when what was written since the mark has gone out of scope."""
        while len(self._visible) > mark:
            self._visible.popitem()

    @contextmanager
    def inside(self, region: ops.Region) -> Iterator[None]:
        mark = self.mark()
        try:
            with self._builder.inside(region):
                yield
        finally:
            self.forget(mark)

    def value(self, term: Term) -> Value:
        if (value := term.value or self._visible.get(term)) is None:
            value = self._visible[term] = self._apply(term) if term.op else self._add_up(term)
        return value

    def values(self, terms: Sequence[Term]) -> list[Value]:
        return [self.value(term) for term in terms]

    def _apply(self, term: Term) -> Value:
        assert term.op
        operands = self.values(term.operands)
        if term.op.regions:
            renamed = dict(zip(free_values(term.op), operands, strict=True))
            return self.append(fresh_copy(term.op, renamed)).results[0]
        op = copy.copy(term.op)
        op.operands, op.regions = operands, []
        return self._builder.define(op, term.type)

    def _add_up(self, term: Term) -> Value:
        *first, (last, factor) = term.parts
        if term.offset:
            return self._binary("add", self.value(term.base), Const(term.type, term.offset))
        if not first:
            return self._binary("mul", self.value(last), Const(term.type, factor))
        rest = self.value(self._terms.sum(term.type, first))
        return self._binary(
            "add" if factor > 0 else "sub", rest, self.value(self._terms.sum(term.type, [(last, abs(factor))]))
        )

    def _binary(self, kind: ops.BinaryKind, a: Value, b: Value) -> Value:
        self._builder.span = self._terms.span
        return self._builder.binary(kind, a, b)

    def when(self, flag: Term, types: Sequence[Scalar], write: Callable[[], Sequence[Value]]) -> list[Term]:
        """Has `write` run only if the flag is true. Gives its results, which are otherwise 0."""
        if flag is self._terms.true:
            return [*map(self._terms.leaf, write())]
        zeros: list[Value] = [Const(type, fold.convert(type, 0)) for type in types]
        if flag is self._terms.false:
            return [*map(self._terms.leaf, zeros)]
        branch = self.branch(flag, types)
        with self.inside(branch.regions[0]):
            self.leave(branch, write())
        with self.inside(branch.regions[1]):
            self.leave(branch, zeros)
        return [*map(self._terms.leaf, branch.results)]

    def branch(self, flag: Term, types: Sequence[Scalar] = ()) -> ops.If:
        """An `If` whose regions are yet to be written."""
        operands, regions = [self.value(flag)], [ops.Region(), ops.Region()]
        return self.append(
            ops.If(operands=operands, results=[*map(Value, types)], regions=regions, span=self._terms.span)
        )

    def leave(self, target: ops.Op, values: Sequence[Value] = ()) -> ops.Leave:
        return self.append(ops.Leave(target=target, operands=list(values), span=self._terms.span))

    def loop(self, ends: Sequence[Term], initial: Sequence[Term]) -> ops.For:
        """A `For` over `range(*ends)` whose region is yet to be written."""
        operands, types = self.values([*ends, *initial]), [term.type for term in initial]
        region = ops.Region([*map(Value, [Scalar.I64, *types])])
        return self.append(
            ops.For(operands=operands, results=[*map(Value, types)], regions=[region], span=self._terms.span)
        )

    def go_on(self, loop: ops.For, carried: Sequence[Term]) -> None:
        self.append(ops.Continue(target=loop, operands=self.values(carried), span=self._terms.span))
