"""Picks the shape of a group, by trying the likely ones and looking at the accesses that each gives."""

import math
from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.coarsening.fusing import Fusion
from rutile.optimize.coarsening.groups import Grouping
from rutile.optimize.coarsening.loops import pin_windows
from rutile.optimize.coarsening.memory import Pattern
from rutile.optimize.coarsening.questions import MANY_THREADS, Questions
from rutile.optimize.coarsening.source import Source, Unsuitable
from rutile.optimize.layouts import WIDEST_ACCESS, Layout

_WARP = 32
_REAL_BLOCK = 128
_LIGHT_WORK = 120


class Chooser:
    def __init__(self, source: Source, questions: Questions, layouts: Mapping[Allocation, Layout]) -> None:
        self._source, self._questions, self._layouts = source, questions, layouts
        self._block = source.kernel.block

    def best(self) -> Fusion | None:
        if self._source.windows and self._questions.has_threads(MANY_THREADS):
            pin_windows(self._source, self._questions)
        columns = self._columns()
        shares = columns if self._source.shared_loop and not self._questions.has_threads(MANY_THREADS) else 1
        fusion = self.fuse(Grouping(columns, shares=shares)) if columns > 1 else None
        if fusion is None or not self._is_packed(fusion):
            return None
        is_light = fusion.work <= _LIGHT_WORK and not fusion.has_loops
        return fusion if is_light or self._questions.has_threads(MANY_THREADS) else None

    def _is_packed(self, fusion: Fusion) -> bool:
        uses = fusion.memory.uses
        good = sum(n for use, n in uses.items() if use.pattern is Pattern.PACKED)
        bad = [use for use in uses.elements() if use.pattern in (Pattern.SCATTERED, Pattern.TRANSPOSED)]
        in_loops = {use.pattern for use in uses if use.in_loop}
        suits_loops = not fusion.has_loops or (Pattern.PACKED in in_loops and not any(use.in_loop for use in bad))
        return suits_loops and good > len(bad) and not any(use.is_store for use in bad)

    def _columns(self) -> int:
        """Enough to fill the widest store, and to take no more than two loads for any array."""
        columns = math.gcd(self._block[0], WIDEST_ACCESS)
        for op in self._source.walk():
            if isinstance(op, ops.Access) and op.array in self._layouts:
                size = math.gcd(WIDEST_ACCESS, op.array.array_type.element.size)
                columns = min(columns, WIDEST_ACCESS * (1 + isinstance(op, ops.Load)) // size)
        return columns

    def fuse(self, grouping: Grouping, threads: int = _REAL_BLOCK, width: int = _WARP) -> Fusion | None:
        blocks = -(-threads // grouping.real_threads(self._block))
        width = math.gcd(width, grouping.groups(self._block)[0] * blocks)
        try:
            return Fusion(self._source, grouping._replace(blocks=blocks, width=width), self._questions, self._layouts)
        except Unsuitable:
            return None
