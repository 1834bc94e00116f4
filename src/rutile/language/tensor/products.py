"""Matrix products: `mma.sync` for a warp, and `wgmma` for a warpgroup."""

from dataclasses import dataclass
from typing import Any

from rutile.ir.hardware import Team
from rutile.language import bits, lanes
from rutile.language.helpers import unroll
from rutile.language.numbers import f32, u32
from rutile.language.primitives import allocate, exchange, require
from rutile.language.tensor import moves, product_text, tiles
from rutile.language.tensor.fragments import Fragment, row_of_cell, spread_of, top_of_warp
from rutile.language.tensor.instructions import IN_STEP, MEMORY_IN_STEP, WORD_BYTES
from rutile.language.tensor.primitives import computed, fork, from_local, native, settle, to_local, together, unpack
from rutile.language.tensor.product_text import WGMMA, Product
from rutile.language.tensor.tiles import CELL_ROWS, Tile

_TF32_BITS = 0xFFFFE000


@dataclass(frozen=True)
class Pending:
    """A product that is under way. Its accumulator can be read only by way of `wait`."""

    _total: Fragment

    def wait(self) -> Fragment:
        """The result. The whole group calls it, and it waits for every product that the group has started."""
        result = _awaited(self._total, 0)
        if self._total._spread.warps > 1:
            settle()
        return result

    def wait_and_start(self, a: Tile | Fragment, b: Tile | Fragment, total: Fragment) -> tuple[Fragment, "Pending"]:
        """`self.wait(), start_mma(a, b, total)`, but a warpgroup starts first, so its tensor cores never pause."""
        if not isinstance(total, Fragment) or 1 in (self._total._spread.warps, total._spread.warps):
            return self.wait(), start_mma(a, b, total)
        settle()  # early, but no code of the caller's runs before the wait
        following = start_mma(a, b, total)
        return _awaited(self._total, 1), following


def _awaited(total: Fragment, newest: int) -> Fragment:
    """Waits for all but so many of a warpgroup's newest products."""
    words, spread = total._words, total._spread
    together(Team(spread.warps), "`wait`", "", ())
    if spread.warps > 1:
        wait = computed("wgmma.wait_group.sync.aligned {};".format, newest)
        words = fork(lambda: native(wait, WGMMA, MEMORY_IN_STEP, updates=words), lambda: words, True)
    return Fragment(words, spread)


def mma(a: Tile | Fragment, b: Tile | Fragment, total: Fragment) -> Fragment:
    """`a @ b + total`, on tensor cores. Every thread of the accumulator's group calls it, with the same tiles.

    An f32 operand counts as tf32: the last 13 bits of its significand are dropped.
    """
    return start_mma(a, b, total).wait()


def start_mma(a: Tile | Fragment, b: Tile | Fragment, total: Fragment) -> Pending:
    """As `mma`, but a warpgroup goes on meanwhile. Until the `wait`, it must keep the tiles as they are."""
    require(isinstance(a, (Tile, Fragment)) and isinstance(b, (Tile, Fragment)), "`mma` multiplies tiles or fragments")
    require(not isinstance(total, Pending), "this accumulator is still in flight: call its `.wait()` first")
    require(isinstance(total, Fragment), "the accumulator must be a fragment, as `zeros` gives")
    return Pending(_started(a, b, total))


def _started(a: Any, b: Any, total: Any) -> Fragment:
    product = computed(product_text.product_of, _constants(a), _constants(b), total._spread)
    team = Team(total._spread.warps)
    together(team, "`mma`", "", ())
    for operand in a, b:
        if isinstance(operand, Tile):
            tiles.mark(operand, "read" if team.size == 1 else "operand", team, "`mma`")
    by_hardware = _by_a_warp if team.size == 1 else _by_a_warpgroup
    words = fork(lambda: by_hardware(a, b, total, product), lambda: _in_a_loop(a, b.T, total, product), True)
    return Fragment(words, total._spread)


def _constants(operand: Tile | Fragment) -> Any:
    return operand._form if isinstance(operand, Tile) else operand._spread


def _as_bits(words: tuple[Any, ...], item_size: int) -> tuple[Any, ...]:
    return tuple(bits.bitcast(word, u32) for word in words) if item_size == WORD_BYTES else words


def _by_a_warp(a: Tile | Fragment, b: Tile | Fragment, total: Fragment, product: Product) -> Any:
    """A step at a time, so that few registers hold what comes from tiles."""
    (text, needs), sums = computed(product_text.for_a_warp, product), total._words
    for step in unroll(range(product.k // product.step)):
        operands = _words_of_step(a, step, product, False) + _words_of_step(b.T, step, product, True)
        sums = native(text, needs, IN_STEP, operands, updates=sums)
    return sums


def _words_of_step(lines: Tile | Fragment, step: int, product: Product, is_right: bool) -> tuple[Any, ...]:
    size, shape = _constants(lines).item_size, (lines.shape[0], product.step)
    if isinstance(lines, Fragment):
        return _as_bits(lines.part((0, step), shape)._words, size)
    spread = computed(spread_of, shape, lines.dtype, 1, WORD_BYTES // size)
    return _as_bits(moves.words_on_gpu(lines.part((0, step), shape), spread, is_right), size)


def _by_a_warpgroup(a: Tile | Fragment, b: Any, total: Fragment, product: Product) -> Any:
    text = computed(product_text.for_a_warpgroup, product, _constants(a), b._form)
    left = (tiles.start_address(a, 0, 0),) if isinstance(a, Tile) else _as_bits(a._words, a._spread.item_size)
    needs = computed(product_text.needs_of_a_warpgroup, product)
    return native(text, needs, MEMORY_IN_STEP, (tiles.start_address(b, 0, 0), *left), updates=total._words)


def widened(value: Any, item_size: int, dtype: Any) -> Any:
    """An operand's element as the hardware multiplies it."""
    return bits.bitcast(bits.bitcast(value, u32) & u32(_TF32_BITS), f32) if item_size == WORD_BYTES else dtype(value)


def _reader(operand: Tile | Fragment, dtype: Any) -> Any:
    """A function that gives a word's worth of a row: by the cell, where it starts, the row in it, and which word."""
    size = _constants(operand).item_size
    run = WORD_BYTES // size
    if isinstance(operand, Tile):
        return lambda cell, top, line, at: tuple(
            widened(tiles.element(operand, top + line, at * run + step), size, dtype) for step in unroll(range(run))
        )
    spread, words = operand._spread, to_local(_as_bits(operand._words, size), u32)

    def from_its_lane(cell: int, top: int, line: int, at: int) -> tuple[Any, ...]:
        word = exchange(words[cell * spread.cells_across + at // 4], 4 * line + at % 4)
        values = (bits.bitcast(word, f32),) if run == 1 else unpack((word,), spread.dtype)
        return tuple(widened(value, size, dtype) for value in values)

    return from_its_lane


def _in_a_loop(a: Tile | Fragment, columns: Tile | Fragment, total: Fragment, product: Product) -> Any:
    spread, lane, run = total._spread, lanes.lane(), product.step // 8
    down, across = spread.cells_down, 2 * spread.cells_across
    sums, left = to_local(total._words, total.dtype), allocate("local", (down, run), total.dtype)
    of_a, of_b = _reader(a, total.dtype), _reader(columns, total.dtype)
    for at in range(product.k // run):
        for i in range(down):
            left[i] = of_a(i, top_of_warp(spread) + row_of_cell(spread, i), lane // 4, at)
        for j in range(across):
            right = of_b(j // 2, j // 2 * CELL_ROWS, lane % 4 * 2 + j % 2, at)
            for i in range(down):
                for step in unroll(range(run)):
                    sums[i * across + j] += left[i, step] * right[step]
    return from_local(sums)
