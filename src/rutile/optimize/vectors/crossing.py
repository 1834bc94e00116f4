"""What an access must mind to be moved past another op of its region."""

from typing import NamedTuple

from rutile.ir import analysis, ops
from rutile.ir.values import Allocation


class Crossing(NamedTuple):
    """Of an op, with all that is nested in it."""

    is_ordered: bool  # other threads may see where it stands, or it may never end
    exits: frozenset[ops.Op]  # the enclosing ops that it may jump to
    reads: frozenset[Allocation]
    writes: frozenset[Allocation]

    @property
    def is_wall(self) -> bool:
        """Whether nothing moves past it. What follows a jump may be in bounds only because the jump was not taken.

        A `Check` is none: an access rests on its own guard alone, and after a fault arrays hold unspecified values.
        """
        return self.is_ordered or bool(self.exits)


_NOTHING: frozenset[Allocation] = frozenset()
_FREE = Crossing(False, frozenset(), _NOTHING, _NOTHING)
_ORDERED = _FREE._replace(is_ordered=True)


class Crossings:
    def __init__(self, origins: analysis.Origins) -> None:
        self._origins = origins
        self._nested: dict[ops.Op, Crossing] = {}

    def __getitem__(self, op: ops.Op) -> Crossing:
        if isinstance(op, ops.Load | ops.Store | ops.VectorAccess):
            if op.waiver:  # it may race
                return _ORDERED
            arrays = frozenset(self._origins[op.array])
            return _FREE._replace(reads=arrays) if op.results else _FREE._replace(writes=arrays)
        if isinstance(op, ops.Jump):
            return _FREE._replace(exits=frozenset([op.target]))
        if isinstance(op, ops.Loop) or op.effects not in (ops.Effect.NONE, ops.Effect.FAULTS):
            return _ORDERED
        if not op.regions:
            return _FREE
        if op not in self._nested:
            inner = {self[nested] for region in op.regions for nested in region.ops}
            orders, exits, reads, writes = zip(*inner, strict=True)
            self._nested[op] = Crossing(
                any(orders), frozenset().union(*exits) - {op}, _NOTHING.union(*reads), _NOTHING.union(*writes)
            )
        return self._nested[op]
