import dataclasses
import enum
import functools
import math
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, f32, f64, i32, u8
from rutile.runtime.launch import Launch


@dataclasses.dataclass
class Line:
    slope: f32
    values: Array[f32]


class Point(NamedTuple):
    x: f32
    tag: u8


class Side(enum.IntEnum):
    LEFT = 1
    RIGHT = 2


def refused(launch, message, *args, **kwargs):
    with pytest.raises(rt.LaunchError, match=message):
        launch(*args, **kwargs)


def test_numbers_constants_keywords_and_defaults(reloaded):
    @rt.kernel(block=1)
    def mix(out, /, small: u8, free, *rest: rt.bf16, count: Const[int] = 3, z: rt.c64 = 2j, extra: float | None = None):
        out[0] = small + free + sum(rest) + count * z.imag + (extra or 0)

    out = np.zeros(1)
    launch = reloaded(mix[1], out, 1, 0.5, 1, 2, z=1j, extra=1.0)[1]
    for small in 1, 2.0, 255:
        launch(out, small, 0.25, 4, 8, extra=16)
        assert out[0] == small + 34.25
    launch(out, 0, 0.0, 0, 0, count=3.0, z=5j, extra=0)
    assert out[0] == 15
    refused(launch, "`small` must be a number that fits `u8`", out, 256, 0.5, 1, 2, extra=1)
    refused(launch, "`free` must be of type `float`, as when the kernel was saved", out, 1, f32(0.5), 1, 2, extra=1)
    refused(launch, "`rest` must be a tuple of 2", out, 1, 0.5, 1, extra=1)
    refused(launch, "`count` must be 3, as when the kernel was saved, but it is 4", out, 1, 0.5, 1, 2, count=4, extra=1)
    refused(launch, "`extra` must be passed, as the kernel was not saved with its default", out, 1, 0.5, 1, 2)
    refused(launch, "`extra` must be a number", out, 1, 0.5, 1, 2, extra=None)
    refused(launch, "positional only", out=out, small=1, free=0.5)


def test_a_union_converts_what_it_would_from_source(reloaded):
    @rt.kernel(block=1)
    def mix(out, a: rt.i32 | f32, b: rt.Array[f32] | f32, c: f32 | tuple[f32, f32]):
        out[0] = a + b + c[1]

    launch = reloaded(mix[1], out := np.zeros(1), 0.5, 0.5, (0.5, 0.5))[1]
    launch(out, 2.0, 4, (0, 8.5))
    assert out[0] == 14.5
    refused(launch, "`a` must be of type `f32`", out, 2, 4, (0, 8.5))  # which would be an i32


def test_records_enums_and_other_constants(reloaded):
    @rt.kernel(block=1)
    def use(line: Line, points: MutArray[Point], side: Side, how: str, kind, bias: Array[f32] | None = None):
        if side is Side.RIGHT and how == "up" and bias is None:
            points[0] = Point(line.slope * line.values[1], kind(7.5))

    values, points = f32([1, 2]), np.zeros(1, rt.dtype(Point))
    launch = reloaded(use[1], Line(1, values), points, Side.RIGHT, "up", i32)[1]
    twin = dataclasses.make_dataclass("Line", ["slope", "values"])
    nameless = np.zeros(1, np.dtype([("x", "f4"), ("tag", "u1")], align=True))
    for line, out, side in (Line(2, values), points, Side.RIGHT), (twin(2, values), nameless, ...):
        for _ in range(3):
            launch(line, out, side, "up", i32)
        assert out.tolist() == [(4, 7)]
    launch((3, values), points, ..., ..., ..., None)
    assert points.tolist() == [(6, 7)]

    good = {"line": (1, values), "points": points, "side": Side.RIGHT, "how": "up", "kind": i32}
    for wrong, message in [
        ({"line": dataclasses.make_dataclass("Curve", ["slope", "values"])(1, values)}, r"a `Line\(slope, values\)`"),
        ({"line": (1, f64([1, 2]))}, "`line.values` must be an array of f32"),
        ({"points": np.zeros(1, np.dtype([("y", "f4"), ("tag", "u1")], align=True))}, r"array of Point\(x: f32 at 0"),
        ({"points": np.zeros(1, np.dtype([("x", "i4"), ("tag", "u1")], align=True))}, "array of Point"),
        ({"points": np.zeros(1, f64)}, "but it holds f64"),
        ({"side": Side.LEFT}, "`side` was saved as `Side.RIGHT`"),
        ({"side": 2}, "`side` was saved as `Side.RIGHT`"),
        ({"how": "down"}, "`how` must be 'up'"),
        ({"kind": f32}, "`kind` was saved as `int32`"),
        ({"bias": values}, "`bias` must be None"),
    ]:
        refused(launch, message, **good | wrong)


@rt.kernel(block=1)
def apply(function, out: MutArray[f64], shift: int = 0):
    out[0] = function(out[1]) + shift


OFFSET = 1


def helper(value):
    return math.floor(value) + OFFSET


def scaling(factor, turns):
    return lambda value: factor * helper(value) + sum(k for k in rt.unroll(range(turns)))


def test_a_function_is_known_by_its_code_and_all_that_it_reads(reloaded, monkeypatch):
    out = f64([0, 2.5])
    launch = reloaded(apply[1], scaling(2.0, 3), out)[1]
    for factor in 2.0, 3.0, 4.0:
        launch(scaling(factor, 3), out)
        assert out[0] == 3 * factor + 3
    for other in scaling(2, 3), scaling(2.0, 4), helper, lambda value: value, math.floor, None, out:
        refused(launch, "was saved as `<lambda>`, and this cannot be shown to be the same: pass `...`", other, out)
    monkeypatch.setitem(globals(), "OFFSET", 2)
    refused(launch, "cannot be shown to be the same", scaling(4.0, 3), out)

    out = rt.to_device(out)
    for shift in range(6):
        if shift == 4:
            monkeypatch.setattr(Launch, "_plan", None)  # only a shortcut can launch now
        launch(..., out, shift)
        assert out.numpy()[0] == 9 + shift


def test_functions_that_hold_arrays_and_objects(reloaded):
    def picking(table, value):
        return table[int(value)]

    class Shifter:
        def __init__(self, amount):
            self.amount = amount

        def __call__(self, value):
            return value + self.amount

    out = f64([0, 1])
    launch = reloaded(apply[1], functools.partial(picking, f64([1, 2])), out)[1]
    launch(functools.partial(picking, f64([3, 4, 5])), out)
    assert out[0] == 4
    refused(launch, "was saved as `picking`", ..., out)
    refused(launch, "was saved as `picking`", functools.partial(picking, f32([3, 4])), out)

    launch = reloaded(apply[1], Shifter(5), out)[1]
    launch(..., out)
    assert out[0] == 6
    refused(launch, "was saved as `Shifter`", Shifter(5), out)

    table = f64([1, 2])
    shifter = Shifter(1)
    with pytest.raises(rt.CompileError, match="`function` cannot be saved: it holds arrays"):
        reloaded(apply[1], lambda value: shifter(table[0]), out)
