import pytest
from hypothesis import given
from hypothesis import strategies as st

from rutile.optimize.vectors.pieces import cut


def words(*indices):
    return [range(4 * index, 4 * index + 4) for index in indices]


@pytest.mark.parametrize(
    ("indices", "alignment", "loads", "stores"),
    [
        (range(-1, 5), 16, [(0, 16)], [(0, 16)]),
        (range(-2, 6), 16, [(-8, 8), (0, 16), (16, 8)], [(-8, 8), (0, 16), (16, 8)]),
        (range(4), 8, [(0, 8), (8, 8)], [(0, 8), (8, 8)]),
        (range(4), 4, [], []),
        (range(3), 16, [(0, 8)], [(0, 8)]),
        ((0, 1, 3), 16, [(0, 16)], [(0, 8)]),
        ((0, 2, 4, 6), 16, [(0, 16)], []),
        ((0, 1, 8), 16, [(0, 8)], [(0, 8)]),
    ],
)
def test_windows(indices, alignment, loads, stores):
    for may_have_gaps, expected in ((True, loads), (False, stores)):
        pieces = cut(words(*indices), lambda size: size <= alignment, may_have_gaps=may_have_gaps)
        assert [(piece.start, piece.size) for piece in pieces] == expected


def test_alignment_is_asked_only_where_it_decides_something():
    asked = []
    cut(words(0, 1, 5, 9), lambda size: asked.append(size) or True, may_have_gaps=True)
    assert asked == [8]


@given(st.sets(st.integers(-20, 20), min_size=1), st.sampled_from([1, 2, 4, 8]), st.booleans())
def test_a_piece_is_aligned_and_touches_only_what_it_may(indices, size, may_have_gaps):
    spans = [range(size * index, size * index + size) for index in sorted(indices)]
    allowed = set(range(spans[0].start, spans[-1].stop)) if may_have_gaps else set().union(*spans)
    pieces = cut(spans, lambda _: True, may_have_gaps=may_have_gaps)
    taken = [span for piece in pieces for span in piece.spans]
    assert len(taken) == len(set(taken))
    for piece in pieces:
        assert piece.start % piece.size == 0
        assert set().union(*piece.spans) <= set(range(piece.start, piece.start + piece.size)) <= allowed
