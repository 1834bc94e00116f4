"""Kernels on arrays of records, reshaped views, constant tables and shared memory that the launch sizes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import rutile as rt
from rutile import Array, MutArray, bits, block, f32, grid, i32, thread, u32
from tests.corpus.cases import Case, example, expect, floats

THREADS = 64


class Vec2(NamedTuple):
    x: f32
    y: f32


@dataclass
class Bead:
    position: Vec2
    force: Vec2


@rt.kernel(block=THREADS)
def spring_forces(beads: MutArray[Bead]):
    """Each thread reads its neighbours' positions while they write their own forces."""
    for i in grid.stride(len(beads)):
        left, here, right = (beads[(i + offset) % len(beads)].position for offset in (-1, 0, 1))
        beads[i].force = Vec2(left.x + right.x - 2 * here.x, left.y + right.y - 2 * here.y)


@example(spring_forces)
def spring_forces_case(rng):
    numbers = floats(rng, 200, 4)
    wanted = np.roll(numbers[:, :2], 1, 0) + np.roll(numbers[:, :2], -1, 0) - 2 * numbers[:, :2]
    return Case(spring_forces[2], (numbers.view(rt.dtype(Bead))[:, 0],), expect(numbers[:, 2:], wanted))


@rt.kernel(block=THREADS)
def moving_sum(x: Array[f32], out: MutArray[f32], radius: int):
    """Its tile has a halo whose width is an argument."""
    tile, first = block.shared(THREADS + 2 * radius, f32), block.idx.x * THREADS - radius
    for k in range(thread.idx.x, len(tile), THREADS):
        tile[k] = x[first + k] if 0 <= first + k < len(x) else 0
    block.sync()  # needed
    if (i := thread.index_1d()) < len(x):
        out[i] = sum(tile[thread.idx.x : thread.idx.x + 2 * radius + 1])


@example(moving_sum)
def moving_sum_case(rng):
    x, out = floats(rng, 2, 200)
    return Case(moving_sum.over(200), (x, out, 5), expect(out, np.convolve(x, np.ones(11), "same")))


@rt.kernel(block=THREADS)
def transpose_each(x: MutArray[f32]):
    """Each block transposes one square matrix in place, through a copy of it."""
    matrix = x[block.idx.x].reshape(-1)
    copy = block.shared(x.shape[1:], f32)
    for k in range(thread.idx.x, len(matrix), THREADS):
        copy.reshape(-1)[k] = matrix[k]
    block.sync()  # needed
    for k in range(thread.idx.x, len(matrix), THREADS):
        matrix[k] = copy.T.reshape(-1)[k]


@example(transpose_each)
def transpose_each_case(rng):
    x = floats(rng, 3, 12, 12)
    return Case(transpose_each[3], (x,), expect(x, x.transpose(0, 2, 1).copy()))


DIRECTIONS = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1))


@rt.kernel(block=(16, 4))
def stream_lattice(before: Array[f32], after: MutArray[f32]):
    """The streaming step of lattice Boltzmann: each population moves to the neighbour in its direction."""
    (row, column), (_, height, width) = thread.index_2d(), before.shape
    if row < height and column < width:
        for k in range(len(DIRECTIONS)):
            down, across = DIRECTIONS[k]
            after[k, (row + down) % height, (column + across) % width] = before[k, row, column]


@example(stream_lattice)
def stream_lattice_case(rng):
    before, after = floats(rng, 2, 9, 10, 20)
    wanted = [np.roll(plane, step, (0, 1)) for plane, step in zip(before, DIRECTIONS, strict=True)]
    return Case(stream_lattice.over((10, 20)), (before, after), expect(after, wanted))


@rt.kernel(block=THREADS)
def scatter_reversed(x: Array[i32], out: MutArray[i32], log_size: int):
    """The permutation that comes before a Fourier transform."""
    if (i := thread.index_1d()) < 1 << log_size:
        out[bits.reverse(u32(i)) >> 32 - log_size] = x[i]


@example(scatter_reversed)
def scatter_reversed_case(rng):
    out, wanted = np.zeros(1024, i32), [int(f"{i:010b}"[::-1], 2) for i in range(1024)]
    return Case(scatter_reversed.over(1024), (np.arange(1024, dtype=i32), out, 10), expect(out, wanted))
