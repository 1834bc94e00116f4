"""Transposes and changes of layout."""

import rutile as rt
from rutile import Array, MutArray, block, f32, thread
from tests.corpus.cases import Case, example, expect, floats

TILE = 32
ROWS = 8


@rt.kernel(block=(TILE, ROWS))
def transpose_padded(src: Array[f32], dst: MutArray[f32], width: int, height: int):
    """Transposes a flat matrix through a tile with a spare column against bank conflicts."""
    tile = block.shared((TILE, TILE + 1), f32)
    x = block.idx.x * TILE + thread.idx.x
    y = block.idx.y * TILE + thread.idx.y
    for j in range(0, TILE, ROWS):
        if x < width and y + j < height:
            tile[thread.idx.y + j, thread.idx.x] = src[(y + j) * width + x]
    block.sync()  # needed
    x = block.idx.y * TILE + thread.idx.x
    y = block.idx.x * TILE + thread.idx.y
    for j in range(0, TILE, ROWS):
        if x < height and y + j < width:
            dst[(y + j) * height + x] = tile[thread.idx.x, thread.idx.y + j]


@example(transpose_padded)
def transpose_padded_case(rng):
    src, dst = floats(rng, 41, 70), floats(rng, 70, 41)
    return Case(transpose_padded[3, 2], (src.ravel(), dst.ravel(), 70, 41), expect(dst, src.T))


@rt.kernel(block=(16, 16))
def transpose_in_place(a: MutArray[f32]):
    """Each block on or below the diagonal swaps its tile with the mirror tile."""
    lower = block.shared((16, 17), f32)
    upper = block.shared((16, 17), f32)
    n = a.shape[0]
    tx, ty, bx, by = thread.idx.x, thread.idx.y, block.idx.x, block.idx.y
    if bx <= by:
        row, col = by * 16 + ty, bx * 16 + tx
        mirror_row, mirror_col = bx * 16 + ty, by * 16 + tx
        if row < n and col < n:
            lower[ty, tx] = a[row, col]
        if bx != by and mirror_row < n and mirror_col < n:
            upper[ty, tx] = a[mirror_row, mirror_col]
        block.sync()  # needed
        if mirror_row < n and mirror_col < n:
            a[mirror_row, mirror_col] = lower[tx, ty]
        if bx != by and row < n and col < n:
            a[row, col] = upper[tx, ty]


@example(transpose_in_place)
def transpose_in_place_case(rng):
    a = floats(rng, 37, 37)
    return Case(transpose_in_place.over(a.shape), (a,), expect(a, a.T.copy()))


@rt.kernel(block=256)
def nchw_to_nhwc(src: Array[f32], dst: MutArray[f32], batch: int, channels: int, height: int, width: int):
    """Reads in order, and scatters to the channels-last position."""
    i = thread.index_1d()
    if i >= batch * channels * height * width:
        return
    w = i % width
    h = (i // width) % height
    c = (i // (width * height)) % channels
    n = i // (width * height * channels)
    dst[((n * height + h) * width + w) * channels + c] = src[i]


@example(nchw_to_nhwc)
def nchw_to_nhwc_case(rng):
    src, dst = floats(rng, 2, 3, 9, 14), floats(rng, 2, 9, 14, 3)
    args = src.ravel(), dst.ravel(), *src.shape
    return Case(nchw_to_nhwc.over(src.size), args, expect(dst, src.transpose(0, 2, 3, 1)))


@rt.kernel(block=256)
def transpose_swizzled(src: Array[f32], dst: MutArray[f32]):
    """Transposes a batch through a flat tile whose columns are xored with their row, in place of padding."""
    tile = block.shared(TILE * TILE, f32)
    _, rows, cols = src.shape
    lane, first = thread.idx.x & 31, thread.idx.x >> 5
    top, left, image = block.idx.y << 5, block.idx.x << 5, block.idx.z
    for r in range(first, TILE, ROWS):
        if top + r < rows and left + lane < cols:
            tile[(r << 5) | (lane ^ r)] = src[image, top + r, left + lane]
    block.sync()  # needed
    for c in range(first, TILE, ROWS):
        if left + c < cols and top + lane < rows:
            dst[image, left + c, top + lane] = tile[(lane << 5) | (c ^ lane)]


@example(transpose_swizzled)
def transpose_swizzled_case(rng):
    src, dst = floats(rng, 2, 35, 40), floats(rng, 2, 40, 35)
    return Case(transpose_swizzled[2, 2, 2], (src, dst), expect(dst, src.transpose(0, 2, 1)))
