"""Moves fragments from and to memory: by `ldmatrix` and `stmatrix` where those apply, and else by elements."""

import itertools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rutile.ir.hardware import Needs, Team
from rutile.language import bits, lanes
from rutile.language.helpers import unroll
from rutile.language.numbers import u32
from rutile.language.primitives import allocate, require
from rutile.language.tensor import tiles
from rutile.language.tensor.fragments import (
    Fragment,
    Spread,
    first_place,
    offsets,
    pair_conversion,
    row_of_cell,
    spread_of,
    top_of_warp,
    zeros,
)
from rutile.language.tensor.instructions import (
    AMPERE,
    MEMORY_IN_STEP,
    WARP_BARRIER,
    WORD_BYTES,
    listed,
    pair_of,
    warps_in,
)
from rutile.language.tensor.primitives import computed, fork, from_local, native, pack, to_local, together
from rutile.language.tensor.tiles import CELL_ROWS, CHUNK_BYTES, Tile

_STMATRIX = Needs("`stmatrix`", 90, 78)


def load(
    tile: Tile, side: Literal["left", "right", "total"] = "left", *, group: Literal["warp", "warpgroup"] = "warp"
) -> Fragment:
    """The tile in the registers of a group, spread as `mma` takes its left or right operand, or its accumulator."""
    require(isinstance(tile, Tile), "`load` takes a tile: fill one with `copy` or `tma.load`")
    require(side in ("left", "right", "total"), '`side` must be "left", "right" or "total"')
    if side == "total" and tile._form.item_size != 2:
        total = zeros(tile.shape, tile._form.dtype, group)
        tiles.mark(tile, "read", Team(total._spread.warps), "`load`")
        return total.with_values(tiles.element(tile, i, j) for i, j in total.indices)
    warps, is_right = computed(warps_in, group, lanes.thread_count(), ("warp", "warpgroup")), side == "right"
    lines = tile.T if is_right else tile
    spread = computed(spread_of, lines.shape, tile._form.dtype, warps, WORD_BYTES // tile._form.item_size)
    tiles.mark(tile, "read", Team(warps), "`load`")
    words = fork(lambda: words_on_gpu(lines, spread, is_right), lambda: _words_in_a_loop(lines, spread), True)
    return Fragment(words, spread).T if is_right else Fragment(words, spread)


def _words_in_a_loop(tile: Tile, spread: Spread) -> Any:
    (top, left), across, count = first_place(spread), spread.cells_across, spread.held // spread.run
    words = allocate("local", count, spread.dtype if spread.run == 1 else u32)
    for at in range(count):
        row, column = top + row_of_cell(spread, at // across), left + at % across * 4 * spread.run
        run = tuple(tiles.element(tile, row, column + step) for step in unroll(range(spread.run)))
        words[at] = pack(run, spread.dtype)[0]
    return from_local(words)


class _Squares(NamedTuple):
    """The cells that each instruction moves."""

    down: int
    across: int
    goes_across: bool  # first, which leaves a right operand's words side by side, as the other way does a left one's
    corners: tuple[tuple[int, int], ...]
    order: tuple[int, ...]  # for each word that is moved, in turn, its position in the fragment


def _squares(spread: Spread, goes_across: bool) -> _Squares:
    down, across = 2 - spread.cells_down % 2, 2 - spread.cells_across % 2
    corners = tuple(itertools.product(range(0, spread.cells_down, down), range(0, spread.cells_across, across)))
    shape = _Squares(down, across, goes_across, corners, ())
    cells = [_cell_of(shape, at) for at in range(down * across)]
    return shape._replace(order=tuple((i + y) * spread.cells_across + j + x for i, j in corners for y, x in cells))


def _cell_of(squares: _Squares, at: int) -> tuple[int, int]:
    if squares.goes_across:
        return at // squares.across % squares.down, at % squares.across
    return at % squares.down, at // squares.down % squares.across


def _inverse(order: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def _text(name: str, count: int, is_transposed: bool) -> str:
    operands = f"{listed(0, range(count))}, [${count}]" if name == "ld" else f"[$0], {listed(1, range(count))}"
    return f"{name}matrix.sync.aligned.m8n8.x{count}{'.trans' * is_transposed}.shared.b16 {operands};"


def _stores_by_lanes(count: int, is_transposed: bool) -> str:
    """What `stmatrix` does, for GPUs before it. A lane asks the one that has its row's address."""
    lines = [
        "{ .reg .b32 lane, line, pair, source, at; .reg .b16 half<2>;",
        "mov.u32 lane, %laneid; shr.u32 line, lane, 2; and.b32 pair, lane, 3;",
    ]
    fetch = "shfl.sync.idx.b32 at, $0, source, 31, -1;"
    for cell in range(count):
        if not is_transposed:
            lines.append(f"add.u32 source, line, {CELL_ROWS * cell}; {fetch} mad.lo.u32 at, pair, 4, at;")
            lines.append(f"st.shared.b32 [at], ${1 + cell};")
            continue
        lines.append(f"mov.b32 {{half0, half1}}, ${1 + cell};")
        for half in range(2):
            lines.append(f"mad.lo.u32 source, pair, 2, {CELL_ROWS * cell + half}; {fetch} mad.lo.u32 at, line, 2, at;")
            lines.append(f"st.shared.b16 [at], half{half};")
    return " ".join([*lines, "}"])


def _lane_address(tile: Tile, spread: Spread, squares: _Squares, i: int, j: int) -> Any:
    """Each eight lanes point to the rows in memory of one cell."""
    (lower, beside), line = _cell_of(squares, lanes.lane() // CELL_ROWS), lanes.lane() % CELL_ROWS
    below, row = top_of_warp(spread) + lower * CELL_ROWS, row_of_cell(spread, i)
    if tile._form.is_transposed:
        return tiles.chunk_address(tile, beside * CELL_ROWS + line, 2 * (below + row), j * CELL_ROWS)
    return tiles.chunk_address(tile, below + line, (beside + j) * CHUNK_BYTES, row)


def words_on_gpu(tile: Tile, spread: Spread, is_right: bool) -> tuple[Any, ...]:
    if tile._form.is_transposed and spread.item_size != 2:  # `ldmatrix` transposes only 16-bit elements
        (top, left), places = first_place(spread), computed(offsets, spread)
        return tuple(pack(tuple(tiles.element(tile, top + i, left + j) for i, j in places), spread.dtype))
    squares = computed(_squares, spread, is_right)
    count = squares.down * squares.across
    text = computed(_text, "ld", count, tile._form.is_transposed)
    words: tuple[Any, ...] = ()
    for i, j in squares.corners:
        words += native(text, AMPERE, MEMORY_IN_STEP, (_lane_address(tile, spread, squares, i, j),), words=count)
    words = tuple(words[at] for at in computed(_inverse, squares.order))
    return tuple(bits.bitcast(word, spread.dtype) for word in words) if spread.run == 1 else words


def store(target: Any, fragment: Fragment, index: tuple[int, int] | None = None) -> None:
    """Writes a fragment to a tile of its shape, or to a 2-D array. Elements are converted as by any store.

    For an array, `index` counts pieces of the fragment's shape, and what lies beyond the edges is left out.
    """
    require(isinstance(fragment, Fragment), "`store` takes a tile or an array, and then a fragment")
    if isinstance(target, Tile):
        require(index is None, "`index` is for an array: for a tile, pass `tile.part(index, shape)`")
        computed(_check_shapes, target.shape, fragment.shape)
        converted = fragment.astype(target._form.dtype)
        _store_in_tile(*((target.T, converted.T) if fragment._spread.is_transposed else (target, converted)))
    else:
        require(index is not None and target.ndim == 2, "`store` needs a 2-D array, and the `index` of a piece of it")
        top, left = corner(index, fragment.shape)
        _store_in_array(
            *((target.T, fragment.T, left, top) if fragment._spread.is_transposed else (target, fragment, top, left))
        )


def corner(index: Any, shape: tuple[int, int]) -> tuple[int, int]:
    """Where the piece at an index starts."""
    i, j = pair_of(index)
    return i * shape[0], j * shape[1]


def _check_shapes(of_tile: tuple[int, int], of_fragment: tuple[int, int]) -> None:
    if of_tile != of_fragment:
        raise ValueError(f"a fragment of the shape {of_fragment} does not fit a tile of {of_tile}")


def _store_in_tile(tile: Tile, fragment: Fragment) -> None:
    spread = fragment._spread
    together(Team(spread.warps), "`store`", "part of the tile", tile._origin[tile._slot is not None :])

    def put(i: int, j: int, value: Any) -> None:
        tile._cells[tiles.place(tile, j, i) if tile._form.is_transposed else tiles.place(tile, i, j)] = value

    def on_gpu() -> None:
        if spread.item_size != 2 or spread.run != 2:
            _each_unrolled(fragment, put)
            return
        squares = computed(_squares, spread, False)
        count, words = squares.down * squares.across, tuple(fragment._words[at] for at in squares.order)
        text = computed(_stores_by_lanes, count, tile._form.is_transposed)
        later = _STMATRIX, computed(_text, "st", count, tile._form.is_transposed)
        native(WARP_BARRIER, AMPERE, MEMORY_IN_STEP)  # the proof takes each element for its holder's own access
        for at in unroll(range(len(squares.corners))):
            address = _lane_address(tile, spread, squares, *squares.corners[at])
            native(text, AMPERE, MEMORY_IN_STEP, (address, *words[at * count : (at + 1) * count]), later=later)
        native(WARP_BARRIER, AMPERE, MEMORY_IN_STEP)

    fork(on_gpu, lambda: _each_in_a_loop(fragment, put), False)


def _store_in_array(array: Any, fragment: Fragment, top: int, left: int) -> None:
    (height, width), (rows, columns) = array.shape, fragment.shape
    if computed(pair_conversion, fragment.dtype, array.dtype):
        fragment = fragment.astype(array.dtype)

    def put(i: int, j: int, value: Any) -> None:
        array[top + i, left + j] = value

    def put_if_inside(i: int, j: int, value: Any) -> None:
        if 0 <= top + i < height and 0 <= left + j < width:
            array[top + i, left + j] = value

    def on_gpu() -> None:
        if 0 <= top <= height - rows and 0 <= left <= width - columns:  # with no guards, neighbours are stored as one
            _each_unrolled(fragment, put)
        else:
            _each_in_a_loop(fragment, put_if_inside)

    fork(on_gpu, lambda: _each_in_a_loop(fragment, put_if_inside), False)


def _each_unrolled(fragment: Fragment, put: Callable[[int, int, Any], None]) -> None:
    (top, left), places, values = first_place(fragment._spread), computed(offsets, fragment._spread), fragment.values
    for at in unroll(range(len(values))):
        put(top + places[at][0], left + places[at][1], values[at])


def _each_in_a_loop(fragment: Fragment, put: Callable[[int, int, Any], None]) -> None:
    """A loop for each digit of the indices, which is what the prover sees through soonest."""
    spread, values = fragment._spread, to_local(fragment.values, fragment.dtype)
    (top, left), halves = first_place(spread), 1 if spread.warps == 1 else 2
    for band in range(spread.cells_down // halves):
        for half in range(halves):
            for cell in range(spread.cells_across):
                for step in range(spread.run):
                    row = top + (band * halves * spread.warps + half) * CELL_ROWS
                    at = ((band * halves + half) * spread.cells_across + cell) * spread.run + step
                    put(row, left + cell * 4 * spread.run + step, values[at])
