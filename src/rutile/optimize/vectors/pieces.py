"""Cuts what a run of accesses touches along one line into the widest aligned pieces."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rutile.ir import ops


class Piece(NamedTuple):
    start: int
    size: int
    spans: Sequence[range]


def cut(spans: Sequence[range], is_aligned: Callable[[int], bool], *, may_have_gaps: bool) -> list[Piece]:
    """The pieces that hold several of the spans, which are in order. All are bytes from a base that `is_aligned`."""
    is_aligned = functools.cache(is_aligned)

    def is_whole(piece: Piece) -> bool:
        if may_have_gaps:
            return spans[0].start <= piece.start and piece.start + piece.size <= spans[-1].stop
        return sum(map(len, piece.spans)) == piece.size

    def pieces(among: Sequence[range], sizes: Sequence[int]) -> Iterator[Piece]:
        size, smaller = sizes[0], sizes[1:]
        for position, together in itertools.groupby(among, key=lambda span: span.start // size):
            piece = Piece(position * size, size, inside := list(together))
            if len(inside) < 2:
                continue
            needs_it_all = not smaller or inside[0].start // smaller[0] != (inside[-1].stop - 1) // smaller[0]
            if needs_it_all and is_whole(piece) and is_aligned(size):
                yield piece
            elif smaller:
                yield from pieces(inside, smaller)

    return list(pieces(spans, ops.VectorAccess.SIZES))
