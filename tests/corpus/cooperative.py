"""Kernels whose blocks wait for each other."""

import numpy as np

import rutile as rt
from rutile import Array, Ascending, MutArray, atomic, block, f32, grid, i32, thread
from tests.corpus.cases import Case, example, expect, floats, integers

THREADS = 64


@rt.kernel(block=THREADS)
def jacobi_sweeps(u: MutArray[f32], scratch: MutArray[f32], sweeps: int):
    """Relaxes a 2-D field many times in one launch, between two buffers."""
    height, width = u.shape
    for _ in range(sweeps):
        for cell in grid.stride((height - 2) * (width - 2)):
            r, c = 1 + cell // (width - 2), 1 + cell % (width - 2)
            scratch[r, c] = 0.25 * (u[r - 1, c] + u[r + 1, c] + u[r, c - 1] + u[r, c + 1])
        grid.sync()  # needed
        u, scratch = scratch, u


@example(jacobi_sweeps)
def jacobi_sweeps_case(rng):
    u = floats(rng, 20, 30)
    wanted = u.copy()
    for _ in range(4):
        wanted[1:-1, 1:-1] = 0.25 * (wanted[:-2, 1:-1] + wanted[2:, 1:-1] + wanted[1:-1, :-2] + wanted[1:-1, 2:])
    return Case(jacobi_sweeps[3], (u, u.copy(), 4), expect(u, wanted))


@rt.kernel(block=THREADS)
def normalise_whole(x: MutArray[f32], partials: MutArray[f32]):
    """Divides by the norm of the whole array, which block 0 works out from each block's share."""
    share = block.sum(sum(x[i] * x[i] for i in grid.stride(len(x))))
    if thread.idx.x == 0:
        partials[block.idx.x] = share
    grid.sync()  # needed
    if block.idx.x == 0:
        total = block.sum(sum(partials[b] for b in range(thread.idx.x, grid.dim.x, THREADS)))
        if thread.idx.x == 0:
            partials[0] = total**0.5
    grid.sync()  # needed
    for i in grid.stride(len(x)):
        x[i] /= partials[0]


@example(normalise_whole)
def normalise_whole_case(rng):
    x = floats(rng, 1000)
    return Case(normalise_whole[3], (x, np.zeros(3, f32)), expect(x, x / np.linalg.norm(x)))


@rt.kernel(block=THREADS)
def scan_by_doubling(x: MutArray[i32], scratch: MutArray[i32]):
    """Hillis and Steele's scan, over the whole grid."""
    distance = 1
    while distance < len(x):
        for i in grid.stride(len(x)):
            scratch[i] = x[i] + x[i - distance] if i >= distance else x[i]
        grid.sync()  # needed
        for i in grid.stride(len(x)):
            x[i] = scratch[i]
        grid.sync()  # needed
        distance *= 2


@example(scan_by_doubling)
def scan_by_doubling_case(rng):
    x = integers(rng, 100, 500)
    return Case(scan_by_doubling[3], (x, np.zeros_like(x)), expect(x, np.cumsum(x)))


@rt.kernel(block=THREADS)
def search_by_frontiers(
    starts: Ascending[i32], targets: Array[i32], depth: MutArray[i32], queues: MutArray[i32], sizes: MutArray[i32]
):
    """Breadth-first search from the vertices in the first queue, with every level in one launch."""
    level = 0
    while (size := sizes[level % 2]) > 0:
        now, following = level % 2, (level + 1) % 2
        for place in grid.stride(size):
            vertex = queues[now, place]
            for edge in range(starts[vertex], starts[vertex + 1]):
                if atomic.compare_exchange(depth, targets[edge], -1, level + 1) == -1:
                    queues[following, atomic.add(sizes, following, 1)] = targets[edge]
        grid.sync()  # needed
        if thread.index_1d() == 0:
            sizes[now] = 0
        grid.sync()  # needed
        level += 1


@example(search_by_frontiers)
def search_by_frontiers_case(rng):
    count = 300
    starts, targets = np.arange(0, 3 * count + 1, 3, dtype=i32), integers(rng, count, 3 * count)
    depth = np.full(count, -1, i32)
    depth[0] = 0
    wanted = depth.copy()
    for level in range(count):
        reached = targets.reshape(count, 3)[wanted == level].ravel()
        wanted[reached[wanted[reached] < 0]] = level + 1
    arguments = starts, targets, depth, np.zeros((2, count), i32), np.array([1, 0], i32)
    return Case(search_by_frontiers[2], arguments, expect(depth, wanted))
