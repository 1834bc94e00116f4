import dataclasses
import enum
import math
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, f32, f64, i64, u8
from rutile.runtime.work import Work


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 300


def outcome(launch, *args):
    try:
        launch(*args)
    except rt.LaunchError as error:
        return str(error)
    return None


@pytest.mark.parametrize("kind", ["exact"], indirect=True)
def test_numbers_convert_as_the_planner_converts_them(arrays, plans, kind):
    @rt.kernel(block=1)
    def store(
        a: u8, b: int, c: rt.u64, d: bool, e: f32, f: float, g: rt.f16, h: rt.c64, out: MutArray[f64], z: MutArray[i64]
    ):
        z[:] = i64(a), b, i64(c), i64(d)
        out[:] = f64(e), f64(f), f64(g), f64(h.real), f64(h.imag)

    integers = [1, 0, 255, 256, -1, 2**24 + 1, 2**53 + 1, 2**63 - 1, 2**63, -(2**63) - 1, 2**64, 2**2000]
    floats = [1.0, -0.0, 0.1, 2.5, 1e5, 3.4028235e38, 3.5e38, -1e300, 1e-50, math.inf, math.nan]
    with np.errstate(over="ignore"):
        runs = [integers, floats, [True, False], [1 + 0j, 2j, 1e300j], list(Colour), list(np.array([True, False]))]
        runs += [list(np.array(floats, dtype)) for dtype in (rt.f16, f32, f64)]
    runs += [list(rt.i32([1, 0, -1, 256])), list(rt.u64([1, 2**63, 2**64 - 1]))]
    out, z = arrays([0] * 5, f64), arrays([0] * 4, i64)
    for at in range(8):
        for run in runs:
            quick, results = store.options()[1], []
            for value in [run[0], run[0], *run]:
                numbers = [1] * at + [value] + [1] * (7 - at)
                for launch in (quick, store.options()[1]):
                    results.append(outcome(launch, *numbers, out, z) or repr([arrays.read(out), arrays.read(z)]))
                assert results[-2] == results[-1], (at, value)
    launch = store.options()[1]
    plans.clear()
    for step in range(20):
        launch(u8(step), step, step, step % 2 == 0, step / 3, step, step / 2, step * 1j, out, z)
    assert (len(plans), arrays.read(z)) == (2, [19, 19, 19, 0])


def test_a_union_picks_its_first_member_that_fits(arrays):
    @rt.kernel(block=1)
    def increment(x: u8 | i64, out: MutArray[i64]):
        out[0] = x + 1

    out = arrays([0], i64)
    for x in (300, 300, 300, 255):
        increment[1](x, out)
    assert arrays.read(out) == [0]


def test_constants_are_told_apart(arrays, warm, plans):
    @rt.kernel(block=1)
    def store(value: Const, out: MutArray[f64]):
        out[0] = -1 if value is None else math.copysign(len(type(value).__name__) + value, value)

    out = arrays([0], f64)
    expected = [(1, 4), (1000, 1003), (True, 5), (1.0, 6), (0.0, 5), (-0.0, -5), (None, -1)]
    for value, _ in expected:
        warm(store[1], value, out)
    for value, result in expected:
        store[1](value, out)
        assert arrays.read(out) == [result]
    store[1](int("1000"), out)
    assert not plans


def test_a_constant_list_that_is_changed_in_place(arrays, warm):
    @rt.kernel(block=1)
    def total(values: Const[list], out):
        out[0] = sum(values)

    launch = warm(total[1], values := [1, 2], out := arrays([0]))
    values.append(4)
    launch(values, out)
    assert arrays.read(out) == [7]


def test_a_constant_that_another_thread_changes_while_the_kernel_runs(arrays, kind, monkeypatch):
    @rt.kernel(block=1)
    def total(values: Const[list], out):
        out[0] = sum(values)

    total[1](values := [1], out := arrays([0]))
    with monkeypatch.context() as patch:
        patch.setattr(Work, "run", lambda *args, run=Work.run: run(*args) or values.append(10))
        total[1](values, out)
    total[1](values, out)
    assert arrays.read(out) == [11]


def test_keywords_and_defaults(arrays, warm):
    def digits(out, a, b=2, *rest, c=3):
        out[0] = 1000 * sum(rest) + 100 * a + 10 * b + c

    launch, out = rt.kernel(block=1)(digits)[1], arrays([0])

    def result(*args, **kwargs):
        launch(out, *args, **kwargs)
        first = arrays.read(out)
        warm(launch, out, *args, **kwargs)
        assert arrays.read(out) == first
        return first[0]

    assert [result(1), result(1, b=5), result(1, c=5), result(b=5, a=4), result(a=5, b=4)] == [123, 153, 125, 453, 543]
    assert [result(1, 2, 3, 4), result(1, 2, 3), result(1)] == [7123, 3123, 123]
    digits.__defaults__ = (9, 7)
    digits.__kwdefaults__["c"] = 8
    assert [result(1), result()] == [178, 978]
    digits.__defaults__ = None
    for args, kwargs in [((), {}), ((1,), {}), ((1,), {"d": 5}), ((1, 2), {"b": 5})]:
        with pytest.raises(rt.LaunchError, match="wrong arguments"):
            launch(out, *args, **kwargs)


@dataclasses.dataclass
class Scaled:
    values: Array[f32]
    factor: u8

    def first(self):
        return self.values[0] * self.factor


class Pair(NamedTuple):
    left: float
    right: float


def test_records_and_tuples(arrays, warm, plans):
    @rt.kernel(block=1)
    def combine(scaled: Scaled, pair, out: MutArray[f32]):
        out[0] = scaled.first() + pair[0] - pair[-1]

    scaled, out = Scaled(arrays([1]), 2), arrays([0])
    launch = warm(combine[1], scaled, Pair(1.0, 2.0), out)
    scaled.values, scaled.factor = arrays([5]), 3
    launch(scaled, Pair(4.0, 2.0), out)
    assert (arrays.read(out), plans) == ([17], [])
    warm(launch, scaled, (4.0, 2.0), out)(scaled, (4.0, 2.0, 1.0), out)
    assert arrays.read(out) == [18]
    with pytest.raises(rt.LaunchError, match=r"scaled\.factor"):
        launch(Scaled(scaled.values, 256), (4.0, 2.0), out)
    scaled.first = None
    with pytest.raises(rt.LaunchError, match="hides"):
        launch(scaled, (4.0, 2.0), out)


@rt.kernel(block=1)
def call(function, out):
    out[0] = function()


def test_functions_and_what_they_capture(arrays, plans):
    def affine(values, offset):
        return lambda: values[0] + offset

    launch, out = call.options()[1], arrays([0])
    for step in range(6):
        launch(affine(arrays([step]), 10 * step), out)
        assert arrays.read(out) == [11 * step]
    assert len(plans) == 2
    for function, result in [(affine(out, 0.5), 55.5), *[(lambda: 1, 1)] * 3, (lambda: 2, 2)]:
        launch(function, out)
        assert arrays.read(out) == [result]


def test_a_captured_number_that_is_compiled_in(arrays, warm):
    def counter(count):
        def total():
            result = 0
            for at in rt.unroll(range(count)):
                result += at
            return result

        return total

    warm(call.options()[1], counter(3), out := arrays([0]))(counter(5), out)
    assert arrays.read(out) == [10]
