"""N-body forces and k-means."""

import math

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, i32, thread
from tests.corpus.cases import Case, example, expect, floats

BODIES = 64
MAX_CLUSTERS, MAX_DIMS = 16, 8


@rt.kernel(block=BODIES)
def nbody_kick(bodies: Array[f32], velocity: MutArray[f32], dt: float):
    """Sums the pull of all bodies, as (x, y, z, mass), a shared tile of them at a time."""
    tile = block.shared((BODIES, 4), f32)
    i, n = thread.index_1d(), len(bodies)
    x, y, z, _ = bodies[min(i, n - 1)]
    ax = ay = az = 0.0
    for start in range(0, n, BODIES):
        if start + thread.idx.x < n:
            for k in range(4):
                tile[thread.idx.x, k] = bodies[start + thread.idx.x, k]
        block.sync()  # needed
        for ox, oy, oz, mass in tile[: min(BODIES, n - start)]:
            dx, dy, dz = ox - x, oy - y, oz - z
            pull = mass / math.sqrt(dx * dx + dy * dy + dz * dz + 0.1) ** 3
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        block.sync()  # needed
    if i < n:
        vx, vy, vz = velocity[i]
        velocity[i] = vx + dt * ax, vy + dt * ay, vz + dt * az


@example(nbody_kick)
def nbody_kick_case(rng):
    bodies, velocity = rng.random((75, 4), f32), floats(rng, 75, 3)
    apart = bodies[None, :, :3] - bodies[:, None, :3]
    pull = bodies[:, 3] / ((apart**2).sum(2) + 0.1) ** 1.5
    wanted = velocity + 0.01 * (apart * pull[..., None]).sum(1)
    return Case(nbody_kick.over(75), (bodies, velocity, 0.01), expect(velocity, wanted))


def nearest(point, centres, count):
    best, least = 0, math.inf
    for c in range(count):
        distance = 0.0
        for d in range(len(point)):
            distance += (point[d] - centres[c, d]) ** 2
        if distance < least:
            best, least = c, distance
    return best


@rt.kernel(block=128)
def kmeans_step(points: Array[f32], centres: Array[f32], labels: MutArray[i32], sums: MutArray[f32]):
    """Labels each point, and totals each cluster's coordinates and size, first within the block."""
    cached = block.shared((MAX_CLUSTERS, MAX_DIMS), f32)
    partial = block.shared((MAX_CLUSTERS, MAX_DIMS + 1), f32, fill=0)
    k, dims = centres.shape
    for e in range(thread.idx.x, k * dims, block.dim.x):
        cached[e // dims, e % dims] = centres[e // dims, e % dims]
    block.sync()  # needed
    for i in grid.stride(len(points)):
        c = nearest(points[i], cached, k)
        labels[i] = c
        for d in range(dims):
            atomic.add(partial, (c, d), points[i, d])
        atomic.add(partial, (c, dims), 1.0)
    block.sync()  # needed
    if thread.idx.x < k:
        for d in range(dims + 1):
            atomic.add(sums[thread.idx.x], d, partial[thread.idx.x, d])


@example(kmeans_step)
def kmeans_step_case(rng):
    points, centres, labels, sums = floats(rng, 300, 3), floats(rng, 5, 3), np.zeros(300, i32), np.zeros((5, 4), f32)
    closest = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    totals = np.eye(5)[closest].T @ np.column_stack([points, np.ones(300)])
    return Case(kmeans_step[2], (points, centres, labels, sums), expect((labels, sums), (closest, totals)))
