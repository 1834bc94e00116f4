"""The kernels as one would like to write them. `flat.py` does the same arithmetic on the same bytes."""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

import rutile as rt
from rutile import Array, MutArray, block, f32, thread

TILE = 256


@dataclass(frozen=True)
class Vec3:
    x: f32
    y: f32
    z: f32

    def __add__(self, other):
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, k):
        return Vec3(self.x * k, self.y * k, self.z * k)

    def dot(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z


@dataclass(frozen=True)
class Body:
    position: Vec3
    mass: f32


def softened_gravity(softening):
    def pull(body, other):
        offset = other.position - body.position
        square = offset.dot(offset) + softening
        return offset * (other.mass / (square * math.sqrt(square)))

    return pull


def through_shared_memory(bodies):
    tile = block.shared(TILE, Body)
    for start in range(0, len(bodies), TILE):
        tile[thread.idx.x] = bodies[start + thread.idx.x]
        block.sync()
        yield from tile
        block.sync()


@rt.kernel(block=TILE)
def n_body(bodies: Array[Body], law, out: MutArray[Vec3]) -> None:
    i = thread.index_1d()
    body = bodies[i]
    out[i] = sum((law(body, other) for other in through_shared_memory(bodies)), Vec3(0.0, 0.0, 0.0))


class Ray(NamedTuple):
    origin: Vec3
    direction: Vec3

    def at(self, distance):
        return self.origin + self.direction * distance


class Hit(NamedTuple):
    distance: f32
    normal: Vec3


class Sphere(NamedTuple):
    centre: Vec3
    radius: f32


class Plane(NamedTuple):
    normal: Vec3
    offset: f32


class Kind(enum.Enum):
    SPHERE = 0
    PLANE = 1


class Entry(NamedTuple):
    kind: Kind
    vector: Vec3
    size: f32

    @property
    def shape(self) -> Sphere | Plane:
        return Sphere(self.vector, self.size) if self.kind is Kind.SPHERE else Plane(self.vector, self.size)


def intersect(ray: Ray, shape: Sphere | Plane) -> Hit | None:
    match shape:
        case Sphere(centre, radius):
            offset = centre - ray.origin
            along = offset.dot(ray.direction)
            if (square := along * along - offset.dot(offset) + radius * radius) > 0:
                distance = along - math.sqrt(square)
                return Hit(distance, (ray.at(distance) - centre) * (1 / radius))
        case Plane(normal, offset) if (slope := normal.dot(ray.direction)) < 0:
            return Hit((offset - normal.dot(ray.origin)) / slope, normal)
    return None


@rt.kernel(block=256)
def trace(rays: Array[Ray], scene: Array[Entry], out: MutArray[f32]) -> None:
    i = thread.index_1d()
    ray, nearest = rays[i], None
    for hit in (intersect(ray, entry.shape) for entry in scene):
        if hit is not None and hit.distance > 0 and (nearest is None or hit.distance < nearest.distance):
            nearest = hit
    out[i] = 0 if nearest is None else -nearest.normal.dot(ray.direction)
