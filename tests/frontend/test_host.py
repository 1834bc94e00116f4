"""What a kernel takes from the host is never stale."""

from types import SimpleNamespace

import numpy as np
import pytest

import rutile as rt
from rutile import f32, f64, i32
from tests.support import run_once


def stored(expression):
    """A function that launches one kernel again and again, and gives what it computes."""

    @rt.kernel(block=1)
    def store(out):
        out[0] = expression()

    def launch():
        out = np.zeros(1, f64)
        store[1](out)
        return out[0]

    return launch


LEVEL = 1


def test_a_global(monkeypatch):
    value = stored(lambda: 1 / (LEVEL + LEVEL * 0.0) if LEVEL == 0 else LEVEL + 2**24)
    for level, expected in [(1, 2**24 + 1), (f32(1), 2**24), (1, 2**24 + 1), (0.0, np.inf), (-0.0, -np.inf)]:
        monkeypatch.setitem(globals(), "LEVEL", level)
        assert value() == expected


def test_a_builtin_that_becomes_shadowed(monkeypatch):
    value = stored(lambda: abs(-2))
    assert value() == 2
    monkeypatch.setitem(globals(), "abs", lambda x: 5)
    assert value() == 5


def test_captures_attributes_and_containers():
    scale, config, weights, table = 1, SimpleNamespace(inner=SimpleNamespace(bias=0)), [1, (2, [3])], {"k": 0}
    value = stored(lambda: scale * (config.inner.bias + weights[1][1][0] + table["k"]))
    assert value() == 3
    scale = 2
    assert value() == 6
    config.inner.bias = 10
    assert value() == 26
    weights[1][1][0] = 4
    assert value() == 28
    table["k"] = 1
    assert value() == 30
    config.inner = SimpleNamespace(bias=0)
    assert value() == 10


def test_a_callee_its_defaults_and_its_code():
    def callee(x=1):
        return x

    def replacement(x=1):
        return -x

    value = stored(lambda: callee())
    assert value() == 1
    callee.__defaults__ = (2,)
    assert value() == 2
    callee.__code__ = replacement.__code__
    assert value() == -2
    callee = replacement
    assert value() == -1


def test_a_method_of_a_host_object():
    class Line:
        slope = 2

        def at(self, x):
            return self.slope * x

    line = Line()
    value = stored(lambda: line.at(3))
    assert value() == 6
    line.slope = 3
    assert value() == 9


def test_captured_arrays_are_parameters(compilations):
    table = i32([1, 2])
    value = stored(lambda: table[-1])
    assert value() == 2
    table[1] = 5
    assert value() == 5
    table = i32([7, 8, 9])
    assert (value(), len(compilations)) == (9, 1)
    table = f32([0.5])
    assert value() == 0.5


def test_a_captured_array_can_be_written():
    log = np.zeros(1, i32)

    def write():
        log[0] = 4

    run_once(write)
    assert log[0] == 4


def test_a_deleted_global_is_an_error(monkeypatch):
    value = stored(lambda: LEVEL)
    value()
    monkeypatch.delitem(globals(), "LEVEL")
    with pytest.raises(rt.CompileError, match="`LEVEL` is not defined"):
        value()


def test_a_property_that_starts_to_raise():
    class Config:
        scales = (2,)

        @property
        def scale(self):
            return self.scales[0]

    config = Config()
    value = stored(lambda: config.scale)
    assert value() == 2
    config.scales = ()
    with pytest.raises(rt.CompileError, match="reading `scale` on the host raised IndexError"):
        value()


def test_an_array_that_no_kernel_can_take_is_refused_at_its_line():
    names = np.array(["a"])
    with pytest.raises(rt.CompileError, match="do not support") as caught:
        stored(lambda: len(names))()
    assert "len(names)" in str(caught.value)
