"""Heat spreads over a plate: a stencil on shared-memory tiles, then a reduction with shuffles and an atomic."""

import sys

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, thread, warp

TILE = 16
SHADES = " .:-=+*#%@"


@rt.kernel(block=(TILE, TILE))
def diffuse(plate: Array[f32], rate: f32, out: MutArray[f32]) -> None:
    rows, cols = plate.shape
    top, left = block.idx.y * TILE, block.idx.x * TILE
    ty, tx = thread.idx.y, thread.idx.x

    # The tile has a border one cell wide. The plate's edges are insulated, so a cell past one repeats its neighbour.
    tile = block.shared((TILE + 2, TILE + 2), f32)
    for y in range(ty, TILE + 2, TILE):
        for x in range(tx, TILE + 2, TILE):
            tile[y, x] = plate[clamp(top + y - 1, rows), clamp(left + x - 1, cols)]
    block.sync()

    if top + ty < rows and left + tx < cols:
        near = tile[ty : ty + 3, tx : tx + 3]
        flow = near[0, 1] + near[2, 1] + near[1, 0] + near[1, 2] - 4 * near[1, 1]
        out[top + ty, left + tx] = near[1, 1] + rate * flow


def clamp(index: int, size: int) -> int:
    return min(max(index, 0), size - 1)


@rt.kernel
def total_heat(plate: Array[f32], total: MutArray[f32]) -> None:
    heat = 0.0
    for cell in grid.stride(plate.size):
        heat += plate[divmod(cell, plate.shape[1])]
    for offset in (16, 8, 4, 2, 1):
        heat += warp.shuffle_down(heat, offset)
    if warp.lane() == 0:
        atomic.add(total, 0, heat)


def main(steps: int = 300, rate: float = 0.2) -> None:
    expected = np.zeros((120, 280), f32)
    expected[30:90, 30:60] = expected[45:75, 110:170] = expected[20:60, 210:250] = 1

    plate, spare, total = rt.to_device(expected), rt.empty(expected.shape, f32), rt.zeros(1, f32)
    for _ in range(steps):
        diffuse.over(plate.shape)(plate, rate, spare)
        plate, spare = spare, plate
    total_heat[8](plate, total)

    for _ in range(steps):
        edged = np.pad(expected, 1, mode="edge")
        expected += rate * (edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:] - 4 * expected)

    result = plate.numpy()
    for row in result[::8, ::4]:
        print("".join(SHADES[int(heat * (len(SHADES) - 1) + 0.5)] for heat in row).rstrip())
    if not (np.allclose(result, expected, atol=1e-5) and np.isclose(total.numpy()[0], expected.sum(), rtol=1e-4)):
        sys.exit("FAILED: the result differs from NumPy's")
    print(f"PASSED: {steps} steps match NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    main()
