import functools
import gc
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import rutile as rt
from rutile import f32, thread
from tests.frontend.shapes import Vec


def _apply(function, out):
    out[0] = function(out[0])


@pytest.fixture
def apply():
    kernel = rt.kernel(block=1)(_apply)

    def launch(function):
        out = f32([2])
        kernel[1](function, out)
        assert out[0] == function(f32(2))

    return launch


@dataclass
class Affine:
    scale: float
    shift: Vec

    def __call__(self, x):
        return x * self.scale + self.shift.total


class Lookup:
    OFFSET = 1

    def __init__(self, k):
        self.k, self.table = k, np.arange(k + 3.0)

    def scaled(self, x):
        return x * self.k

    def __call__(self, x):
        return self.scaled(self.table[int(x)]) + self.OFFSET + hasattr(self, "table")


def affine(x, scale, *, shift):
    return x * scale + shift


def nested(k):
    inner = functools.wraps(affine)(lambda x: x + k)
    return lambda x: inner(x) * k


MAKERS = {
    "number": lambda k: lambda x: x * k,
    "default": lambda k: lambda x, scale=k, *, shift=-k: x * scale + shift,
    "tuple": lambda k: (lambda pair: lambda x: x * pair[0] + pair[1].y)((k, Vec(k, k + 1))),
    "array": lambda k: (lambda table: lambda x: table[int(x)])(np.arange(k + 3.0) * k),
    "function": nested,
    "partial": lambda k: functools.partial(affine, scale=k, shift=f32(k)),
    "record": lambda k: Affine(k, Vec(k, 1)),
    "object": Lookup,
    "method": lambda k: Affine(k, Vec(k, 1)).__call__,
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_new_value_does_not_recompile(kind, apply, compilations):
    for k in (1, 2, 5):
        apply(MAKERS[kind](k))
    assert len(compilations) == 1


def test_only_what_is_needed_as_a_constant_recompiles(apply, compilations):
    def window(size, scale, shift):
        def function(x):
            return sum(x * k * scale for k in rt.unroll(range(size))) + shift

        return function

    apply(window(2, 0.5, 1))
    compilations.clear()
    apply(window(2, 1.5, 2))
    assert not compilations
    apply(window(3, 1.5, 2))
    apply(window(2, 2.5, 3))
    assert len(compilations) == 1


def test_a_flag_that_guards_what_is_missing_is_compiled_in(apply):
    def biased(bias):
        has_bias = bias is not None
        return lambda x: x + bias[0] if has_bias else x

    apply(biased(None))
    apply(biased(f32([3])))


def test_a_function_that_captures_itself(apply):
    def power(depth):
        def step(x, n=depth):
            return x if n == 0 else 2 * step(x, n - 1)

        return step

    apply(power(2))
    apply(power(3))


def test_what_cannot_travel_is_a_constant(apply):
    settings, table, large = SimpleNamespace(k=1), tuple(range(100)), 2**70

    def function(x):
        return settings.k + table[int(x)] + large // 2**68

    apply(function)
    settings.k = 2
    apply(function)


def test_a_captured_array_is_not_kept_alive(apply):
    table = np.ones(4)
    apply((lambda table: lambda x: table[0])(table))
    reference = weakref.ref(table)
    del table
    gc.collect()
    assert reference() is None


def test_a_captured_array_is_checked_like_an_argument():
    out = f32([1, 2])
    with pytest.raises(rt.LaunchError, match=r"shares memory with `function\.out`"):
        rt.kernel(block=1)(_apply)[1](lambda x: out[1], out[::-1])


def test_a_capture_cannot_be_assigned():
    count = 0

    def counted(x):
        nonlocal count
        count += thread.idx.x
        return x

    with pytest.raises(rt.CompileError, match="lives on the host"):
        rt.kernel(block=1)(_apply)[1](counted, f32([1]))
