"""The departures from Python, held against the compiled CPU device, and what a debugger sees."""

import math
import operator
import os
import subprocess
import sys

import numpy as np
import pytest

import rutile as rt
from rutile import Const, atomic, bf16, f16, f32, i8, i32, i64, thread, u8, u64
from tests.support import HEADER, marked_line, refusal, run_once

WIDTH = 64


def integers(n, byte, real):
    mask = (1 << WIDTH) - 1
    wrapped = n * 2**62, -(n << 63), n**41, n << 64, -n >> 70, abs(n << 63), mask >> 60, mask // 2**61 + n
    narrow = byte + 300, byte << 8, i8(byte) >> 9, byte**n, i8(n * 100), u64(-n) > byte, int(u64(-n)), 0 < byte < 1000
    saturated = int(real * 1e30), u8(-real), i32(math.nan * real), round(real), math.floor(-real), math.ceil(1e30 * n)
    return *wrapped, *narrow, *saturated, sum((n << 61, n << 61)), operator.mul(n, 2**62), math.factorial(n * 7)


def floats(n, byte, real):
    zero = float(n - 3)
    divided = (
        1 / zero,
        zero / zero,
        1 // zero,
        1 % zero,
        byte / u8(zero),
        n**-1,
        (-8.0 - zero) ** 0.5,
        10.0 ** (n * 200),
    )
    functions = math.sqrt(real), math.log(zero), math.sqrt(zero - 1), math.exp(n * 999), math.atanh(zero - 1)
    return *divided, *functions, bf16(real) * 0.1, f16(real) + n, f32(n * 2**53 + 2**30 + 1), divmod(-real, 2)[1]


@rt.kernel(block=1)
def evaluate(function, n, byte, real, out):
    out[:] = function(n, byte, real)


@pytest.mark.filterwarnings("ignore::rutile.PerformanceWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(("function", "dtype", "count"), [(integers, i64, 25), (floats, np.float64, 17)])
def test_it_computes_what_compiled_code_does(function, dtype, count):
    interpreted, compiled = np.zeros((2, count), dtype)
    evaluate[1](function, 3, u8(200), f32(2.5), interpreted)
    with rt.device("cpu"):
        evaluate[1](function, 3, u8(200), f32(2.5), compiled)
    np.testing.assert_array_equal(interpreted, compiled)


def test_const_parameters_and_unrolled_variables_are_exact():
    def scaled(bits: Const[int], out):
        for k in rt.unroll(range(2)):
            out[k] = (1 << bits) * 2**-k

    out = np.zeros(2)
    run_once(scaled, 70, out)
    assert out.tolist() == [2.0**70, 2.0**69]


def test_views_behave_as_numpys():
    def shuffle(m):
        m[0] = 1, 2, 3, 4
        m[-1, ::-2] = 7.9
        m.T[1:-1][0, ...] = m.shape[0], m.size, len(m[::2])
        first, *_, m[1, 0] = m[0]
        m[1, 2:][-1] += first + m.ndim
        m[1, 2], m[2, 2] = sum(m[0, 1:]), m.dtype.itemsize

    actual, expected = np.zeros((3, 8), i32)[:, ::2], np.zeros((3, 4), i32)
    run_once(shuffle, actual)
    shuffle(expected)
    np.testing.assert_array_equal(actual, expected)


def test_only_an_atomic_takes_a_negative_literal_argument_from_the_end():
    def update(x, change):
        change(x, -1, 5)

    def add(x, at, value):
        x[at] += value

    def atomically(x):
        atomic.add(x, -1, 5)

    x = np.zeros(3, i32)
    run_once(atomically, x)
    assert x.tolist() == [0, 0, 5]
    assert refusal(update, x, add, error=IndexError).line == add.__code__.co_firstlineno + 1


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (lambda x, n: x[n - 3], IndexError, "index -1 is out of bounds for axis 0 with size 2"),
        (lambda x, n: x[n], IndexError, "index 2 is out of bounds"),
        (lambda x, n: x[-n:], IndexError, "slice bound -2 is negative"),
        (lambda x, n: (1, 2)[-n], IndexError, "a tuple of length 2"),
        (lambda x, n: x[0] // x[1], ZeroDivisionError, "by zero"),
        (lambda x, n: n**-n, ValueError, "negative power -2"),
        (lambda x, n: math.isqrt(-n), ValueError, "isqrt"),
    ],
)
def test_faults(function, kind, words):
    @rt.kernel(block=(2, 2))
    def last_thread(function, x):
        if thread.index_2d() == (1, 3):
            function(x, 2)  # here

    with pytest.raises(kind, match=words) as caught:
        last_thread[2](function, np.zeros(2, i32))
    fault = caught.value
    assert isinstance(fault, rt.KernelFault)
    assert (fault.line, fault.thread, fault.block) == (function.__code__.co_firstlineno, (1, 1, 0), (1, 0, 0))
    assert f".py:{marked_line(last_thread)}:" in str(fault)


def test_closures_defaults_and_recursion():
    step = 2

    def power(n, base=3, *, unit=1):
        return unit if n == 0 else base * power(n - 1)

    def count(out, *extras, scale=10):
        total = 0

        def bump(by=step):
            nonlocal total
            total += by

        bump(), bump(power(2)), bump(*extras)
        out[0] = total * scale

    out = np.zeros(1, i32)
    run_once(count, out, 100)
    assert out[0] == 1110
    step = 3
    run_once(count, out, 100)
    assert out[0] == 1120


def test_print(capsys):
    rt.kernel(block=2)(lambda x: print(thread.idx.x, x[thread.idx.x], f"{x[1]:.2f}"))[1](f32([0.5, 2]))
    for shows_an_array in (lambda x: print(1, x), lambda x: print(f"{x:>9}"), lambda x: print((x[1:], 2))):
        assert "whole array" in str(refusal(shows_an_array, f32([0.5, 2])))
    assert capsys.readouterr().out.splitlines() == ["0 0.5 2.00", "1 2.0 2.00"]


DEBUGGED = """
import numpy as np

@rt.kernel(block=4)
def square(x):
    i = thread.index_1d()
    if i == 2:
        breakpoint()
    x[i] = i * i

x = np.zeros(4, i32)
square[1](x)
print("result", x)
"""


def test_breakpoint_shows_the_users_code_and_reading_there_is_no_race(tmp_path):
    path = tmp_path / "debugged.py"
    path.write_text(HEADER + DEBUGGED)
    commands = "longlist\np ('seen', i, thread.idx.x, int(x[1]), int(x[3]))\ncontinue\n"
    environment = os.environ | {"RUTILE_DEVICE": "sanitizer", "PYTHONBREAKPOINT": ""}
    shown = subprocess.run(
        [sys.executable, path], input=commands, env=environment, capture_output=True, text=True, timeout=60
    ).stdout
    for words in (f"{path}(", "square()", "x[i] = i * i", "('seen', 2, 2, 1, 0)", "result [0 1 4 9]"):
        assert words in shown


def test_the_hosts_variables_cannot_be_assigned():
    calls = 0

    def counted():
        nonlocal calls
        calls += 1  # here

    def named():
        nonlocal calls
        return (calls := 1)  # here

    for function in counted, named:
        error = refusal(lambda f: f(), function)
        assert "cannot assign to `calls`" in str(error)
        assert error.lines[0] == marked_line(function)
    assert calls == 0
