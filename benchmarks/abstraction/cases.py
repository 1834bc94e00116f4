"""Each pair's random data, its launches, and the answer in f64 for its first threads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import rutile as rt
from benchmarks.abstraction import abstract, flat
from rutile import f32, i32

CHECKED = 1024


class Version(NamedTuple):
    launch: rt.Launch
    arguments: tuple[object, ...]  # the last is the output


class Pair(NamedTuple):
    title: str
    abstract: Version
    flat: Version
    expected: np.ndarray


def _records(rows: np.ndarray, cls: type) -> np.ndarray:
    return rows.view(rt.dtype(cls))[:, 0]


def n_body(rng: np.random.Generator, shrink: int) -> Pair:
    n, softening = 2**17 // shrink, f32(1e-3)
    bodies, out = rng.random((n, 4), f32), np.full((n, 3), np.nan, f32)
    expected = []
    for body in bodies[:CHECKED].astype(float):
        offsets = bodies[:, :3] - body[:3]
        expected.append(bodies[:, 3] / ((offsets**2).sum(1) + softening) ** 1.5 @ offsets)
    with_records = _records(bodies, abstract.Body), abstract.softened_gravity(softening), _records(out, abstract.Vec3)
    return Pair(
        f"N-body, {n:,} bodies",
        Version(abstract.n_body.over(n), _on_device(*with_records)),
        Version(flat.n_body.over(n), _on_device(bodies, softening, out)),
        np.array(expected),
    )


def trace(rng: np.random.Generator, shrink: int) -> Pair:
    n, shapes = 2**22 // shrink, 512
    rays = np.hstack([rng.uniform(-1, 1, (n, 3)), _directions(rng, n)]).astype(f32)
    is_plane = rng.random(shapes) < 0.1
    planes = np.hstack([_directions(rng, shapes), rng.uniform(-30, -20, (shapes, 1))])
    spheres = np.hstack([rng.uniform(-10, 10, (shapes, 3)), rng.uniform(0.2, 1, (shapes, 1))])
    scene = np.zeros((shapes, 5), f32)
    scene.view(i32)[:, 0], scene[:, 1:] = is_plane, np.where(is_plane[:, None], planes, spheres)
    out = np.full(n, np.nan, f32)
    with_records = _on_device(_records(rays, abstract.Ray), _records(scene, abstract.Entry), out)
    flat_rays, kinds, numbers, flat_out = _on_device(rays, scene.view(i32), scene, out)
    return Pair(
        f"Ray tracing, {n:,} rays and {shapes} shapes",
        Version(abstract.trace.over(n), with_records),
        Version(flat.trace.over(n), (flat_rays, kinds[:, 0], numbers[:, 1:], flat_out)),
        np.array(
            [_shade(ray[:3], ray[3:], is_plane, scene[:, 1:4], scene[:, 4]) for ray in rays[:CHECKED].astype(float)]
        ),
    )


def _on_device(*arguments: object) -> tuple[object, ...]:
    return tuple(rt.to_device(x) if isinstance(x, np.ndarray) else x for x in arguments)


def _directions(rng: np.random.Generator, count: int) -> np.ndarray:
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _shade(
    origin: np.ndarray, direction: np.ndarray, is_plane: np.ndarray, vectors: np.ndarray, sizes: np.ndarray
) -> float:
    offsets, slopes = vectors - origin, vectors @ direction
    along = offsets @ direction
    with np.errstate(invalid="ignore"):
        depths = np.sqrt(along**2 - (offsets**2).sum(1) + sizes**2)
    distances = np.where(is_plane, np.where(slopes < 0, (sizes - vectors @ origin) / slopes, np.nan), along - depths)
    if not (distances > 0).any():
        return 0.0
    nearest = np.where(distances > 0, distances, np.inf).argmin()
    return float(np.where(is_plane, -slopes, depths / sizes)[nearest])


PAIRS: list[Callable[[np.random.Generator, int], Pair]] = [n_body, trace]
