"""The kernels of `abstract.py` with nothing but numbers, loops and arrays of numbers."""

import math

import rutile as rt
from rutile import Array, MutArray, block, f32, i32, thread

TILE = 256


@rt.kernel(block=TILE)
def n_body(bodies: Array[f32], softening: f32, out: MutArray[f32]) -> None:
    tile = block.shared((TILE, 4), f32)
    t, i = thread.idx.x, thread.index_1d()
    x, y, z, _ = bodies[i]
    ax = ay = az = f32(0)
    for start in range(0, len(bodies), TILE):
        tile[t, 0], tile[t, 1], tile[t, 2], tile[t, 3] = bodies[start + t]
        block.sync()
        for k in range(TILE):
            dx, dy, dz = tile[k, 0] - x, tile[k, 1] - y, tile[k, 2] - z
            square = dx * dx + dy * dy + dz * dz + softening
            scale = tile[k, 3] / (square * math.sqrt(square))
            ax, ay, az = ax + dx * scale, ay + dy * scale, az + dz * scale
        block.sync()
    out[i] = ax, ay, az


@rt.kernel(block=256)
def trace(rays: Array[f32], kinds: Array[i32], scene: Array[f32], out: MutArray[f32]) -> None:
    """`kinds` and `scene` are views of the same entries."""
    assert scene.shape == (len(kinds), 4)  # so that the loop has no bounds checks
    i = thread.index_1d()
    ox, oy, oz, dx, dy, dz = rays[i]
    nearest, nx, ny, nz = f32(math.inf), f32(0), f32(0), f32(0)
    for k in range(len(kinds)):
        vx, vy, vz, size = scene[k]
        if kinds[k] == 0:
            px, py, pz = vx - ox, vy - oy, vz - oz
            along = px * dx + py * dy + pz * dz
            square = along * along - (px * px + py * py + pz * pz) + size * size
            if square > 0:
                distance = along - math.sqrt(square)
                if 0 < distance < nearest:
                    nearest, scale = distance, 1 / size
                    nx = (ox + dx * distance - vx) * scale
                    ny = (oy + dy * distance - vy) * scale
                    nz = (oz + dz * distance - vz) * scale
        elif (slope := vx * dx + vy * dy + vz * dz) < 0:
            distance = (size - (vx * ox + vy * oy + vz * oz)) / slope
            if 0 < distance < nearest:
                nearest, nx, ny, nz = distance, vx, vy, vz
    out[i] = -(nx * dx + ny * dy + nz * dz)
