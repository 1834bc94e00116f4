"""Records and enums for the tests."""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

from rutile import f32, i32, u8


@dataclass(frozen=True)
class Vec:
    x: f32
    y: f32

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __mul__(self, other):
        if isinstance(other, Vec):
            return NotImplemented
        return Vec(self.x * other, self.y * other)

    __rmul__ = __mul__

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return math.sqrt(self @ self)

    @property
    def total(self):
        return self.x + self.y

    @classmethod
    def both(cls, value):
        return cls(value, value)

    @staticmethod
    def rank():
        return 2


class Pair(NamedTuple):
    low: i32
    high: i32 = 7

    def width(self):
        return self.high - self.low


class Color(enum.Enum):
    RED = 1
    GREEN = 2
    BLUE = 4

    def doubled(self):
        return self.value * 2

    @property
    def is_warm(self):
        return self is Color.RED


class Level(enum.IntEnum):
    LOW = 0
    HIGH = 1


class Word(enum.StrEnum):
    YES = "yes"
    NO = "no"


class Right(enum.IntFlag):
    READ = 1
    WRITE = 2
    RUN = 8


class Side(enum.Flag):
    LEFT = 1
    RIGHT = 2
    BOTH = 3
    TOP = 4


@dataclass(frozen=True)
class Circle:
    radius: f32

    def area(self):
        return 3 * self.radius**2


@dataclass(frozen=True)
class Box:
    width: f32
    height: f32

    def area(self):
        return self.width * self.height


@dataclass
class Body:
    tag: u8
    position: Vec
    history: tuple[f32, f32, f32]
    color: Color
    span: Pair


def shape_of(a, b):
    return Circle(a) if b < 0 else Box(a, b) if b > 0 else None
