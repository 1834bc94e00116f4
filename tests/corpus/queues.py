"""Stream compaction, and other uses of an atomic counter to hand out places."""

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, bits, block, f32, grid, i32, thread, warp
from tests.corpus.cases import Case, example, expect, floats, integers

THREADS = 128


def positives_case(rng, launch):
    (x, out), count = floats(rng, 2, 700), np.zeros(1, i32)

    def check():
        np.testing.assert_array_equal(np.sort(out[: count[0]]), np.sort(x[x > 0]))

    return Case(launch, (x, out, count), check)


@rt.kernel(block=256)
def compact_per_thread(x: Array[f32], out: MutArray[f32], count: MutArray[i32]):
    """Keeps the positive elements, with an atomic for each."""
    for i in grid.stride(len(x)):
        if x[i] > 0:
            out[atomic.add(count, 0, 1)] = x[i]


@example(compact_per_thread)
def compact_per_thread_case(rng):
    return positives_case(rng, compact_per_thread[2])


@rt.kernel(block=THREADS)
def compact_per_warp(x: Array[f32], out: MutArray[f32], count: MutArray[i32]):
    """Lane 0 reserves room for the warp, and a ballot ranks the lanes."""
    i, lane = thread.index_1d(), warp.lane()
    keep = i < len(x) and x[i] > 0
    votes = warp.ballot(keep)
    base = i32(0)
    if lane == 0:
        base = atomic.add(count, 0, bits.popcount(votes))
    base = warp.shuffle(base, 0)
    if keep:
        out[base + bits.popcount(votes & ((1 << lane) - 1))] = x[i]


@example(compact_per_warp)
def compact_per_warp_case(rng):
    return positives_case(rng, compact_per_warp.over(700))


@rt.kernel(block=THREADS)
def compact_per_block(x: Array[f32], out: MutArray[f32], count: MutArray[i32]):
    """A scan ranks each tile's survivors, and the last thread reserves room for them all."""
    base = block.shared(1, i32)
    for start in range(block.idx.x * THREADS, len(x), grid.dim.x * THREADS):
        i = start + thread.idx.x
        keep = 1 if i < len(x) and x[i] > 0 else 0
        rank = block.scan(keep)
        if thread.idx.x == THREADS - 1:
            base[0] = atomic.add(count, 0, rank)
        block.sync()  # needed
        if keep:
            out[base[0] + rank - 1] = x[i]


@example(compact_per_block)
def compact_per_block_case(rng):
    return positives_case(rng, compact_per_block[2])


@rt.kernel(block=THREADS)
def compact_staged(x: Array[f32], out: MutArray[f32], count: MutArray[i32]):
    """Gathers the block's survivors in shared memory, and writes them out in one run."""
    staged = block.shared(2 * THREADS, f32)
    size = block.shared(1, i32)
    base = block.shared(1, i32)
    t = thread.idx.x
    if t == 0:
        size[0] = 0
    block.sync()  # needed
    for k in range(2):
        i = (2 * block.idx.x + k) * THREADS + t
        if i < len(x) and x[i] > 0:
            staged[atomic.add(size, 0, 1)] = x[i]
    block.sync()  # needed
    if t == 0:
        base[0] = atomic.add(count, 0, size[0])
    block.sync()  # needed
    for k in range(t, size[0], THREADS):
        out[base[0] + k] = staged[k]


@example(compact_staged)
def compact_staged_case(rng):
    return positives_case(rng, compact_staged[3])


@rt.kernel(block=THREADS)
def fill_buckets(cell_of: Array[i32], sizes: MutArray[i32], members: MutArray[i32], capacity: int):
    """Appends each particle to its cell's list, if there is room."""
    i = thread.index_1d()
    if i < len(cell_of):
        cell = cell_of[i]
        place = atomic.add(sizes, cell, 1)
        if 0 <= place < capacity:
            members[cell * capacity + place] = i


@example(fill_buckets)
def fill_buckets_case(rng):
    cell_of, sizes, members = integers(rng, 20, 300), np.zeros(20, i32), np.full((20, 40), -1, i32)

    def check():
        for cell in range(20):
            np.testing.assert_array_equal(np.sort(members[cell, : sizes[cell]]), np.flatnonzero(cell_of == cell))

    return Case(fill_buckets.over(300), (cell_of, sizes, members.ravel(), 40), check)


def collatz_steps(n):
    steps = 0
    while n > 1:
        n = 3 * n + 1 if n & 1 else n >> 1
        steps += 1
    return steps


@rt.kernel(block=THREADS)
def persistent_threads(jobs: MutArray[i32], head: MutArray[i32]):
    """Each thread takes the next job until none is left, and replaces it with its answer."""
    while (job := atomic.add(head, 0, 1)) < len(jobs):
        jobs[job] = collatz_steps(jobs[job])


@example(persistent_threads)
def persistent_threads_case(rng):
    jobs = integers(rng, 100, 600)
    return Case(persistent_threads[2], (jobs, np.zeros(1, i32)), expect(jobs, [collatz_steps(n) for n in jobs]))


@rt.kernel(block=THREADS)
def persistent_blocks(rows: MutArray[f32], scales: Array[f32], head: MutArray[i32]):
    """Thread 0 takes the next row for its whole block, until none is left."""
    taken = block.shared(1, i32)
    while True:
        if thread.idx.x == 0:
            taken[0] = atomic.add(head, 0, 1)
        block.sync()  # needed
        row = taken[0]
        if row >= len(rows):
            break
        for c in range(thread.idx.x, rows.shape[1], block.dim.x):
            rows[row, c] *= scales[row]
        block.sync()  # needed


@example(persistent_blocks)
def persistent_blocks_case(rng):
    rows, scales = floats(rng, 7, 200), floats(rng, 7)
    return Case(persistent_blocks[2], (rows, scales, np.zeros(1, i32)), expect(rows, rows * scales[:, None]))
