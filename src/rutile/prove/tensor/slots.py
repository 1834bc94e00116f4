"""Refuses a use of a pipeline's tile by a thread that does not hold its slot in the right role."""

from typing import NamedTuple

from rutile.diagnostics.errors import OwnershipError
from rutile.diagnostics.span import Label
from rutile.ir import analysis, hardware, ops
from rutile.ir.hardware import Bulk, Open, Role, SlotMarker
from rutile.ir.values import Value
from rutile.prove.tensor.flow import Facts, follow_paths


class _Free(NamedTuple):
    """The fact that the thread holds no slot of a pipeline in a role. An `Open` is the fact that it holds that one."""

    pipeline: Value
    role: Role

    @classmethod
    def of(cls, op: SlotMarker) -> "_Free":
        return cls(op.pipeline, op.role)


class _Written(NamedTuple):
    """The fact that an op has written a tile of the slot that is being filled."""

    tile: Value
    op: ops.Op


def check_slots(kernel: ops.Kernel) -> None:
    """For a kernel without forks."""
    if markers := [op for op in kernel.body.walk() if isinstance(op, SlotMarker)]:
        slots = _Slots([op for op in markers if isinstance(op, Open)], analysis.Origins(kernel))
        follow_paths(kernel, frozenset(map(_Free.of, markers)), slots.step)


class _Slots:
    def __init__(self, opens: list[Open], origins: analysis.Origins) -> None:
        self._opens, self._origins = opens, origins
        self._by_result = {op.results[0]: op for op in opens}
        self._tiles = {tile for op in opens for tile in op.tiles}

    def step(self, op: ops.Op, facts: Facts) -> Facts:
        if isinstance(op, Open):
            return self._open(op, facts)
        if isinstance(op, hardware.Close):
            return self._close(op, facts)
        if isinstance(op, ops.Access | Bulk) and not self._tiles.isdisjoint(self._origins[op.array]):
            return self._use(op, facts)
        if isinstance(op, ops.Exit) and not op.failed and (held := [x for x in self._opens if x in facts]):
            raise OwnershipError(
                "the kernel may end while it holds this slot",
                span=held[0].span,
                help=f"take it by `with pipe.{held[0].role}():`, which passes it on again",
            )
        return facts

    def _held(self, role: SlotMarker, facts: Facts) -> list[Open]:
        return [op for op in self._opens if op in facts and _Free.of(op) == _Free.of(role)]

    def _open(self, op: Open, facts: Facts) -> Facts:
        if held := self._held(op, facts):
            raise OwnershipError(
                f"cannot `{op.role}` again while the thread holds a slot of this pipeline in that role",
                span=op.span,
                labels=[Label(held[0].span, "it takes that one here")] * (held[0].span != op.span),
                help="end one `with` before the next, or give each slot more tiles",
            )
        return facts - {_Free.of(op)} | {op}

    def _close(self, op: hardware.Close, facts: Facts) -> Facts:
        if _Free.of(op) in facts:
            raise OwnershipError(
                "this passes on a slot that the thread may not hold",
                span=op.span,
                help=f"take it by `with pipe.{op.role}():`",
            )
        writes = [fact for fact in facts if isinstance(fact, _Written) and fact.tile in op.tiles]
        return facts.difference(self._held(op, facts), writes * (op.role == "produce")) | {_Free.of(op)}

    def _use(self, op: ops.Access | Bulk, facts: Facts) -> Facts:
        tiles = self._origins[op.array]
        opened = self._by_result.get((op.origin if isinstance(op, Bulk) else op.indices)[0])
        is_its_tile = opened is not None and set(opened.tiles).issuperset(tiles)
        if not (opened and is_its_tile and _Free.of(opened) not in facts and self._held(opened, facts) == [opened]):
            raise OwnershipError(
                "this tile may be of a slot that the thread no longer holds",
                span=op.span,
                labels=[Label(opened.span, "it is lent only within this `with`")] if opened else [],
                help="use a tile only within the `with` that gives it, and carry none from turn to turn; to keep its "
                "contents, take them with `tensor_core.load`",
            )
        writes = bool(analysis.written_arrays(op))
        if writes != (opened.role == "produce"):
            raise OwnershipError(
                f"cannot {'write' if writes else 'read'} a tile that `{opened.role}` gave",
                span=op.span,
                labels=[Label(opened.span, f"its tiles can only be {'read' if writes else 'written'}")],
                help="keep the values in variables, or in a tile from `tensor_core.shared`",
            )
        if not writes:
            return facts
        _check_fill(op, [fact.op for fact in facts if isinstance(fact, _Written) and fact.tile in tiles])
        return facts.union(_Written(tile, op) for tile in tiles)


def _check_fill(op: ops.Op, earlier: list[ops.Op]) -> None:
    """A copy lands at any time in the turn, so nothing could order it with another write."""
    if isinstance(op, Bulk) and op.shape[1:] != op.array.constant_shape[1:]:
        raise OwnershipError(
            "a copy into a slot must fill a whole tile, but this is a part of one",
            span=op.span,
            help="give the pipeline a `Layout` for each part",
        )
    rivals = [other for other in earlier if isinstance(op, Bulk) or isinstance(other, Bulk)]
    if other := min(rivals, key=lambda rival: (rival.span.line, rival.span.column), default=None):
        raise OwnershipError(
            "a copy must be the only write to its tile in a turn, but this tile may be written twice",
            span=op.span,
            labels=[Label(other.span, "it is also written here")] * (other.span != op.span),
            help="fill it once within the `with`: not in a loop, and with alternatives in the arms of one `if`",
        )
