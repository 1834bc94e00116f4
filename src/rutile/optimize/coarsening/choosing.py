"""Picks the shape of a group, by trying the likely ones and looking at the accesses that each gives.

The thresholds come from timings on an H100.
"""

import math
from collections.abc import Mapping

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.coarsening.fusing import Fusion
from rutile.optimize.coarsening.groups import Grouping
from rutile.optimize.coarsening.loops import pin_windows
from rutile.optimize.coarsening.patterns import Pattern
from rutile.optimize.coarsening.questions import MANY_THREADS, Questions
from rutile.optimize.coarsening.source import Source, Unsuitable
from rutile.optimize.layouts import WIDEST_ACCESS, Layout

_WARP, _SECTOR = 32, 32  # threads; bytes
_REAL_BLOCK, _LARGEST_REAL_BLOCK = 128, 512
_FEW = 4  # lanes, which is enough to keep memory busy, and few enough to go one by one through a loop

# In `Fusion.work`. A light kernel is coarsened at any size, and a heavy one never.
_LIGHT, _LIGHT_AT_BORDERS, _HEAVY, _HEAVY_WINDOW, _HEAVY_IN_TILES = 80, 24, 120, 300, 8
_MOVING = [pattern for pattern in Pattern if pattern is not Pattern.SHARED]


class Chooser:
    def __init__(self, source: Source, questions: Questions, layouts: Mapping[Allocation, Layout]) -> None:
        self._source, self._questions, self._layouts = source, questions, layouts
        self._block = source.kernel.block
        accesses = [op for op in source.walk() if isinstance(op, ops.Access) and op.array in layouts]
        self._sizes = [(op.array.array_type.element.size, isinstance(op, ops.Store)) for op in accesses]

    def best(self) -> Fusion | None:
        if self._source.windows and self._is_large():
            pin_windows(self._source, self._questions)
        if (columns := self._columns()) == 1 or not self._sizes:
            return None
        adjacent = self.fuse(Grouping(columns, shares=self._shares(columns)))
        if adjacent is None or adjacent.has_loop:
            return adjacent and self._for_loop(adjacent)
        if not self._may_pay(adjacent):
            return None
        uses = adjacent.uses
        if uses.count(Pattern.TRANSPOSED) >= max(uses.count(Pattern.ADJACENT, Pattern.SCATTERED), 1):
            rows = min(self._block[1], -(-_SECTOR // min(self._sizes)[0]))  # a warp then fills whole sectors both ways
            return self.fuse(adjacent.grouping, width=max(_WARP // rows, 1))
        if not self._is_packed(adjacent):
            return self._unpacked(adjacent)
        if adjacent.loads > _FEW and self._source.windows and self._is_large():
            return _if_it_shares(self._in_rows(columns, 2, width=8), adjacent.loads) or adjacent
        return adjacent

    def _is_large(self) -> bool:
        return self._questions.has_threads(MANY_THREADS)

    def _columns(self) -> int:
        """Enough to fill the widest store, but no more than take two loads of any array."""
        most = [WIDEST_ACCESS * (2 - is_store) // math.gcd(WIDEST_ACCESS, size) for size, is_store in self._sizes]
        if any(is_store and WIDEST_ACCESS % size for size, is_store in self._sizes):
            return 1  # each of a group's vectors would fill only part of a sector
        return math.gcd(self._block[0], WIDEST_ACCESS, *most)

    def _shares(self, columns: int) -> int:
        """A grid that strides may be small, and must keep as many real threads as the user gave it, or more."""
        if not self._source.shared_loop or self._is_large():
            return 1
        has_room = 2 * math.prod(self._block) <= _LARGEST_REAL_BLOCK
        return columns * (2 if has_room and not self._questions.has_threads(MANY_THREADS // 8) else 1)

    def _may_pay(self, fusion: Fusion) -> bool:
        if fusion.work > (_HEAVY_WINDOW if self._source.windows else _HEAVY):
            return False
        loses_threads = fusion.has_strided_loop and not self._source.shared_loop
        is_light = fusion.work <= (_LIGHT_AT_BORDERS if fusion.has_borders else _LIGHT)
        return (is_light and not loses_threads) or self._is_large()

    def _is_packed(self, fusion: Fusion) -> bool:
        """A store that is not a vector writes parts of sectors. Loads cost less, as the cache keeps the rest."""
        uses = fusion.uses
        apart = Pattern.ADJACENT, Pattern.SCATTERED, Pattern.TRANSPOSED
        if uses.count(*apart, is_store=True) or uses.count(*apart) >= uses.count(Pattern.PACKED):
            return False
        return not (uses.count(Pattern.MASKED, is_store=True) and fusion.grouping.columns > _FEW and self._is_large())

    def _unpacked(self, adjacent: Fusion) -> Fusion | None:
        """With no vectors, lanes that lie a row or a block apart still put more bytes in flight, and stay coalesced."""
        is_busy = adjacent.loads > 2 * _FEW and not self._source.windows
        if is_busy or adjacent.uses.count(Pattern.SCATTERED) or adjacent.has_strided_loop or not self._is_large():
            return None
        return self._in_rows(1, _FEW) or self.fuse(Grouping(_FEW, is_spaced=True))

    def _for_loop(self, adjacent: Fusion) -> Fusion | None:
        """A loop that the group takes together gains only by wider or fewer loads.

        A group that a guard cuts takes the loop once for each lane, long after the others have ended.
        """
        uses, columns = adjacent.uses, min(adjacent.grouping.columns, _FEW)
        if adjacent.work > _LIGHT or adjacent.has_borders or not self._questions.has_threads(MANY_THREADS // 2):
            return None
        is_packed = 0 < uses.count(Pattern.PACKED, in_loop=True) == uses.count(*_MOVING, in_loop=True)
        if adjacent.work <= _HEAVY_IN_TILES and not adjacent.has_strided_loop:
            alone = uses.count(*Pattern, is_store=False)
            if not is_packed:
                return _if_it_shares(self._in_rows(1, _FEW), alone)
            if self._is_large():
                tile = _if_it_shares(self._in_rows(columns, _FEW), adjacent.loads)
            else:
                tile = _if_it_shares(self._in_rows(2, 2), alone)
            if tile and not tile.may_split:
                return tile
        is_small = adjacent.grouping.size <= _FEW and adjacent.work <= _HEAVY_IN_TILES
        return adjacent if is_packed and self._is_large() and (is_small or not adjacent.may_split) else None

    def _in_rows(self, columns: int, rows: int, threads: int = _REAL_BLOCK, width: int = _WARP) -> Fusion | None:
        fits = self._block[0] % columns == 0 and self._block[1] % rows == 0 and self._questions.has_blocks(1, 8)
        return self.fuse(Grouping(columns, rows), threads, width) if fits else None

    def fuse(self, grouping: Grouping, threads: int = _REAL_BLOCK, width: int = _WARP) -> Fusion | None:
        """With real blocks of about so many threads, in whole warps, that are no wider than the grid."""
        each = grouping._replace(blocks=1).real_threads(self._block)
        blocks = -(-threads // each)
        rounded = blocks + -blocks % (_WARP // math.gcd(_WARP, each))
        grouping = grouping._replace(blocks=rounded if rounded * each <= _LARGEST_REAL_BLOCK else blocks)
        while self._is_too_wide(grouping):
            if grouping.blocks == 1 or grouping.blocks // 2 * each < _WARP:
                return None
            grouping = grouping._replace(blocks=grouping.blocks // 2)
        grouping = grouping._replace(width=math.gcd(width, grouping.groups(self._block)[0] * grouping.blocks))
        try:
            return Fusion(self._source, grouping, self._questions, self._layouts)
        except Unsuitable:
            return None

    def _is_too_wide(self, grouping: Grouping) -> bool:
        """Whether much of a large launch would go to the last real block of each row, which may be nearly empty."""
        merged, questions = grouping.merged_blocks, self._questions
        if merged == 1 or not self._is_large() or questions.has_blocks(0, 4 * merged):
            return False
        return not questions.premises.divides(merged, questions.premises.blocks(0))


def _if_it_shares(tile: Fusion | None, loads: float) -> Fusion | None:
    """The tile, if its rows have so much in common that a lane loads far less than it otherwise would."""
    return tile if tile and tile.loads < 0.7 * loads else None
