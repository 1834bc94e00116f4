"""Records as arguments."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, f32, i32, thread, u8
from tests.frontend.shapes import Body, Box, Circle, Pair, Vec
from tests.support import run_once

T = TypeVar("T")


@dataclass
class Layer(Generic[T]):
    weights: Array[T]
    out: MutArray[f32]
    gain: T
    size: Const[int] = 2
    rest: "Layer[T] | None" = None
    clamp = False


@rt.kernel(block=1)
def forward(layer: Layer[f32]):
    scratch = thread.local(layer.size, f32)
    scratch[0] = layer.weights[0] * layer.gain
    layer.out[0] = scratch[0] + (layer.rest.weights[0] if layer.rest else 0) + (type(layer.gain) is f32)


def test_fields_follow_their_annotations_and_travel_by_value(compilations):
    out = f32([0])
    for gain in (2, 0.5):
        forward[1](Layer(f32([4]), out, gain))
        assert out[0] == 4 * gain + 1
    assert len(compilations) == 1
    forward[1](Layer(f32([4]), out, 1, rest=Layer(f32([10]), f32([0]), 1)))
    assert out[0] == 15


def test_a_union_of_records():
    def area(shape: Circle | Box | None, out):
        out[0] = shape.area() if shape else -1

    for shape, expected in (Circle(2), 12), (Box(2, 3), 6), (None, -1):
        run_once(area, shape, out := f32([0]))
        assert out[0] == expected


def test_a_const_record():
    def count(span: Const[Pair], out):
        out[0] = len(tuple(range(*span)))

    run_once(count, Pair(2, 5), out := i32([0]))
    assert out[0] == 3


def shadowed(out):
    layer = Layer(f32([1]), out, 1)
    layer.clamp = True
    return layer


def cyclic(out):
    layer = Layer(f32([1]), out, 1)
    layer.rest = layer
    return layer


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda out: Vec(1, 2), "`layer` must be a `Layer`"),
        (lambda out: Layer(i32([1]), out, 1), "`layer.weights` must be an array of f32"),
        (lambda out: Layer(f32([1]), out, 1e60), "`layer.gain` must be a number that fits `f32`"),
        (lambda out: Layer(out[::-1], out, 1), "`layer.out` is mutable, but it shares memory with `layer.weights`"),
        (shadowed, "`layer.clamp` hides"),
        (cyclic, "holds itself"),
    ],
)
def test_unfit_records(make, words):
    with pytest.raises(rt.LaunchError, match=words):
        forward[1](make(f32([0, 0])))


class Pixel(NamedTuple):
    level: u8
    weight: f32


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        (f32, r"make it with `rt.dtype\(Pixel\)`"),
        (rt.dtype(Vec), "its fields are x, y"),
        (rt.dtype(Body), "does not hold `Pixel`"),
        (np.dtype([("level", u8), ("weight", i32)], align=True), "i32 in place of `f32`"),
        ([("level", u8), ("weight", f32)], "not aligned"),
    ],
)
def test_unfit_arrays_of_records(dtype, words):
    def read(pixels: Array[Pixel]):
        pass

    with pytest.raises(rt.LaunchError, match=words):
        run_once(read, np.zeros(2, dtype))


def test_an_audit_copies_the_arrays_in_records_and_restores_captured_ones():
    def scale(layer, note):
        layer.out[0] = layer.weights[0] * layer.gain
        note(layer.gain)

    def note(value):
        notes[0] = value

    notes, out = f32([0]), f32([0])
    ledger = rt.kernel(block=1)(scale)[1].audit(scale, Layer(f32([4]), out, f32(2)), note)
    assert (ledger["compiler"].status, ledger["algorithm"].status, out[0], notes[0]) == ("passed", "passed", 0, 0)
