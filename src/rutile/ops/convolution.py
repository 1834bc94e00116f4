"""Correlates an image with weights, a tile at a time."""

from typing import Any, NamedTuple

import numpy as np

import rutile as rt
from rutile import Array, Const, MutArray, block, thread, unroll
from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.ops.calls import Call
from rutile.ops.dtypes import NUMBERS

_LANES, _RUN = 32, 4  # a warp takes a run of columns for each lane
_WIDTH = _LANES * _RUN
_HALO = 8  # so a window has at most 9 rows and columns
_PITCH = 12  # of a window's rows in shared memory

# Narrow integers are slow to multiply, and wrap to the same result when they are stored.
_WIDENED = {rt.f16: rt.f32, rt.bf16: rt.f32, rt.i8: rt.i32, rt.u8: rt.i32, rt.i16: rt.i32, rt.u16: rt.i32}


class _Tiling(NamedTuple):
    rows: int  # of the window, which is as much of the weights as is unrolled
    cols: int
    is_whole: bool  # whether the window is all of the weights
    tall: int  # a thread's rows of the result
    warps: int


@hides_frames
def conv2d(image: Any, weights: Any, *, out: Any = None) -> Any:
    """`scipy.signal.correlate2d(image, weights, mode="same")`: the weights are not flipped, and zeros pad the image.

    The result has NumPy's common type of the two. Halves are added up in f32.
    """
    call = Call(out, image=image, weights=weights)
    pixels, taps = call.inputs
    for each in call.inputs:
        each.require_ndim(2, 2)
        each.require_dtype(NUMBERS)
    result = call.output(pixels.shape, _common_type(pixels.dtype, taps.dtype))
    if result.size:
        tiling = _tiling(taps.shape[0], taps.shape[1], result.dtype.itemsize)
        blocks = rt.cdiv(result.shape[0], tiling.tall * tiling.warps) * rt.cdiv(result.shape[1], _WIDTH)
        _correlate.options(block=(_LANES, tiling.warps))[blocks](pixels.array, taps.array, result.array, tiling)
    return call.finish()


def _common_type(of_image: np.dtype[Any], of_weights: np.dtype[Any]) -> np.dtype[Any]:
    try:
        if (common := np.promote_types(of_image, of_weights)) != np.bool_:
            return common
    except TypeError:
        pass
    raise LaunchError(f"`image` holds {of_image} and `weights` {of_weights}, which have no type of number in common")


def _tiling(rows: int, cols: int, itemsize: int) -> _Tiling:
    window = [min(max(extent, 1), _HALO + 1) for extent in (rows, cols)]
    tall, warps = (4, 4) if itemsize <= 4 else (2, 8)
    return _Tiling(window[0], window[1], window == [rows, cols], tall, warps)


@rt.kernel
def _correlate(image: Array[Any], weights: Array[Any], out: MutArray[Any], tiling: Const[_Tiling]) -> None:
    """For each window of the weights, a block loads the pixels that its tile needs. A thread sums a patch of it."""
    rows, cols, is_whole, tall, warps = tiling
    dtype: Any = _WIDENED.get(out.dtype.type, out.dtype.type)
    (height, width), (all_rows, all_cols) = image.shape, (rows, cols) if is_whole else weights.shape
    down, across = divmod(block.idx.x, rt.cdiv(width, _WIDTH))
    top, left, y, x = down * tall * warps, across * _WIDTH, thread.idx.y * tall, thread.idx.x * _RUN
    tile = block.shared((rt.cdiv(tall * warps + rows - 1, warps) * warps, _WIDTH + _HALO), dtype)
    window = block.shared(warps * _LANES, dtype)

    def add_window(sums: Any, i: int, j: int) -> Any:
        r, c = divmod(t := thread.idx.y * _LANES + thread.idx.x, _PITCH)
        weight = weights[min(i + r, all_rows - 1), min(j + c, all_cols - 1)]
        _load_tile(image, top + i - (all_rows - 1) // 2, left + j - (all_cols - 1) // 2, tile, tiling)
        window[t] = dtype(weight).conjugate()
        block.sync()
        return _add_products(sums, tile[y:, x:], window, all_rows - i, all_cols - j, tiling)

    sums = [dtype(0)] * (tall * _RUN)
    if is_whole:
        sums = add_window(sums, 0, 0)
    else:
        for turn in range(rt.cdiv(all_rows, rows) * rt.cdiv(all_cols, cols)):
            i, j = divmod(turn, rt.cdiv(all_cols, cols))
            sums = add_window(sums, i * rows, j * cols)
            block.sync()

    y, x = top + y, left + x
    if y + tall <= height and x + _RUN <= width:
        for r in unroll(range(tall)):
            out[y + r, x : x + _RUN] = sums[r * _RUN : (r + 1) * _RUN]
    else:
        for r in unroll(range(tall)):
            for c in unroll(range(_RUN)):
                if y + r < height and x + c < width:
                    out[y + r, x + c] = sums[r * _RUN + c]


def _load_tile(image: Array[Any], top: int, left: int, tile: MutArray[Any], tiling: _Tiling) -> None:
    """No load stands under a condition, so all are in flight together. Those past an edge take the nearest pixel."""
    (height, width), last_row = image.shape, tiling.tall * tiling.warps + tiling.rows - 2
    lane, warp, dtype = thread.idx.x, thread.idx.y, tile.dtype.type
    body = [(warp + y, lane + x) for y in range(0, len(tile), tiling.warps) for x in range(0, _WIDTH, _LANES)]
    first, x = divmod(warp * _LANES + lane, _HALO)
    halo = [(first + y, _WIDTH + x) for y in range(0, len(tile), tiling.warps * _LANES // _HALO)]

    def pixel(y: int, x: int) -> Any:
        value = dtype(image[min(max(y, 0), height - 1), min(max(x, 0), width - 1)])
        return value if (y >= 0) & (y < height) & (x >= 0) & (x < width) else dtype(0)

    for y, x, value in [(y, x, pixel(top + min(y, last_row), left + x)) for y, x in halo + body]:
        if y < len(tile):
            tile[y, x] = value


def _add_products(sums: Any, near: Array[Any], window: Array[Any], rows: int, cols: int, tiling: _Tiling) -> Any:
    """Weights past `rows` and `cols` are skipped, since a zero for them would spread an infinite pixel."""
    pitch = _RUN + tiling.cols - 1
    pixels = [near[y, x] for y in range(tiling.tall - 1) for x in range(pitch)]
    places = [y * pitch + x for y in range(tiling.tall) for x in range(_RUN)]
    for i in unroll(range(tiling.rows)):
        pixels = pixels[pitch if i else 0 :] + [near[i + tiling.tall - 1, x] for x in range(pitch)]
        for j in unroll(range(tiling.cols)):
            if i < rows and j < cols:
                weight = window[i * _PITCH + j]
                sums = [sums[k] + weight * pixels[places[k] + j] for k in range(len(sums))]
    return sums
