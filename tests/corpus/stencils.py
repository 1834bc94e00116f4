"""Stencils, most of them with halos in shared memory."""

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, f32, thread
from tests.corpus.cases import Case, example, expect, floats

BLOCK = 128
RADIUS = 3
TILE = 16
BX, BY = 32, 8


@rt.kernel(block=BLOCK)
def window_sum_1d(x: Array[f32], out: MutArray[f32], n: int):
    """Sums a window around each element; the first few threads load both halos."""
    temp = block.shared(BLOCK + 2 * RADIUS, f32)
    g = thread.idx.x + block.idx.x * block.dim.x
    s = thread.idx.x + RADIUS
    temp[s] = x[g] if g < n else 0.0
    if thread.idx.x < RADIUS:
        temp[s - RADIUS] = x[g - RADIUS] if g >= RADIUS else 0.0
        temp[s + BLOCK] = x[g + BLOCK] if g + BLOCK < n else 0.0
    block.sync()  # needed
    if g < n:
        total = 0.0
        for offset in range(-RADIUS, RADIUS + 1):
            total += temp[s + offset]
        out[g] = total


@example(window_sum_1d)
def window_sum_1d_case(rng):
    x, out = floats(rng, 2, 300)
    return Case(window_sum_1d.over(300), (x, out, 300), expect(out, np.convolve(x, np.ones(2 * RADIUS + 1), "same")))


def clamped(u, row, col):
    return u[min(max(row, 0), u.shape[0] - 1), min(max(col, 0), u.shape[1] - 1)]


@rt.kernel(block=(TILE, TILE))
def jacobi_2d(u: Array[f32], out: MutArray[f32]):
    """Averages four neighbours; the threads on each edge of the tile load its halo."""
    tile = block.shared((TILE + 2, TILE + 2), f32)
    row, col = thread.index_2d()
    ty, tx = thread.idx.y + 1, thread.idx.x + 1
    tile[ty, tx] = clamped(u, row, col)
    if tx == 1:
        tile[ty, 0] = clamped(u, row, col - 1)
    elif tx == TILE:
        tile[ty, TILE + 1] = clamped(u, row, col + 1)
    if ty == 1:
        tile[0, tx] = clamped(u, row - 1, col)
    elif ty == TILE:
        tile[TILE + 1, tx] = clamped(u, row + 1, col)
    block.sync()  # needed
    if row < out.shape[0] and col < out.shape[1]:
        out[row, col] = 0.25 * (tile[ty - 1, tx] + tile[ty + 1, tx] + tile[ty, tx - 1] + tile[ty, tx + 1])


def neighbour_mean(u):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


@example(jacobi_2d)
def jacobi_2d_case(rng):
    u, out = floats(rng, 2, 21, 37)
    return Case(jacobi_2d.over(u.shape), (u, out), expect(out, neighbour_mean(np.pad(u, 1, "edge"))))


@rt.kernel(block=(BX, BY))
def laplacian_3d(u: Array[f32], out: MutArray[f32], nx: int, ny: int, nz: int):
    """Marches along z with three rotating planes in shared memory; tiles overlap by their halos."""
    planes = block.shared((3, BY, BX), f32)
    tx, ty = thread.idx.x, thread.idx.y
    x = block.idx.x * (BX - 2) + tx
    y = block.idx.y * (BY - 2) + ty
    inside = x < nx and y < ny
    computes = 0 < tx < BX - 1 and 0 < ty < BY - 1 and x < nx - 1 and y < ny - 1
    below, here, above = 0, 1, 2
    if inside:
        planes[below, ty, tx] = u[y * nx + x]
        planes[here, ty, tx] = u[(ny + y) * nx + x]
    for z in range(1, nz - 1):
        at = (z * ny + y) * nx + x
        if inside:
            planes[above, ty, tx] = u[at + nx * ny]
        block.sync()  # needed
        if computes:
            out[at] = (
                planes[here, ty, tx - 1]
                + planes[here, ty, tx + 1]
                + planes[here, ty - 1, tx]
                + planes[here, ty + 1, tx]
                + planes[below, ty, tx]
                + planes[above, ty, tx]
                - 6.0 * planes[here, ty, tx]
            )
        block.sync()
        below, here, above = here, above, below


@example(laplacian_3d)
def laplacian_3d_case(rng):
    u, out = floats(rng, 2, 7, 11, 35)
    wanted, core = out.copy(), np.s_[1:-1, 1:-1, 1:-1]
    wanted[core] = (sum(np.roll(u, step, axis) for step in (-1, 1) for axis in range(3)) - 6 * u)[core]
    return Case(laplacian_3d[2, 2], (u.ravel(), out.ravel(), 35, 11, 7), expect(out, wanted))


@rt.kernel(block=(32, 8))
def red_black_sweep(u: MutArray[f32], omega: float, colour: int):
    """Over-relaxes the cells of one colour of the chequerboard, in place."""
    i, j = thread.index_2d()
    if i < 1 or j < 1 or i >= u.shape[0] - 1 or j >= u.shape[1] - 1:
        return
    if (i + j) % 2 == colour:
        mean = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        u[i, j] += omega * (mean - u[i, j])


@example(red_black_sweep)
def red_black_sweep_case(rng):
    u = floats(rng, 19, 41)
    wanted, black = u.copy(), np.indices(u.shape).sum(0) % 2
    wanted[1:-1, 1:-1] += black[1:-1, 1:-1] * 1.5 * (neighbour_mean(u) - u[1:-1, 1:-1])
    return Case(red_black_sweep.over(u.shape), (u, 1.5, 1), expect(u, wanted))


@rt.kernel(block=BLOCK)
def heat_steps(rods: MutArray[f32], alpha: float, steps: int):
    """Takes several time steps on one rod in each block, swapping two shared buffers."""
    old = block.shared(512, f32)
    new = block.shared(512, f32)
    rod = rods[block.idx.x]
    n = len(rod)
    for i in range(thread.idx.x, n, block.dim.x):
        old[i] = new[i] = rod[i]
    block.sync()  # needed
    for _ in range(steps):
        for i in range(thread.idx.x + 1, n - 1, block.dim.x):
            new[i] = old[i] + alpha * (old[i - 1] - 2.0 * old[i] + old[i + 1])
        block.sync()  # needed
        old, new = new, old
    for i in range(thread.idx.x, n, block.dim.x):
        rod[i] = old[i]


@example(heat_steps)
def heat_steps_case(rng):
    rods = floats(rng, 2, 200)
    wanted = rods.copy()
    for _ in range(5):
        wanted[:, 1:-1] += 0.2 * np.diff(wanted, 2)
    return Case(heat_steps[2], (rods, 0.2, 5), expect(rods, wanted))
