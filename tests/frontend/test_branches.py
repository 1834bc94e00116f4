"""Branches, and the one type that a variable has where they meet."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from rutile import f16, f32, f64, i32, i64, u8, u32, u64
from tests.support import HEADER, assert_like_python, marked_line, on_device, refusal, run_once

SMALL = i32([-2, 0, 1, 5])


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a and b,
        lambda a, b: a or b or 9,
        lambda a, b: b != 0 and a // b > 0,
        lambda a, b: not (b == 0 or a % b),
        lambda a, b: 0 < a < 10 // a < b,
        lambda a, b: 1 if f32(a) and (b, b) else 2,
        lambda a, b: (a if a > b else b) if a else -b,
        lambda a, b: a in (0, b) or b not in range(1, 9, 4),
        lambda a, b: (a, b) == (0, 1) or (a, b) > (1, 0),
    ],
)
def test_short_circuits(function):
    assert_like_python(function, SMALL, SMALL)


def test_operands_that_are_skipped_have_no_effects():
    def effects(a, b):
        log = 0

        def note(digit, value):
            nonlocal log
            log = log * 10 + digit
            return value

        if note(1, a) < note(2, b) < note(3, 3) and note(4, a) or note(5, b):  # noqa: RUF021
            note(6, 0)
        return log

    assert_like_python(effects, SMALL, SMALL)


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        (u8(200), -1, i64),
        (u8(200), 0, u8),
        (u8(200), 256, i64),
        (i32(-1), u32(2**32 - 1), i64),
        (u64(2**64 - 1), 1, u64),
        (f32(0.5), 0, f32),
        (f16(0.5), 0.25, f16),
        (f16(0.5), 1e5, f32),
        (f32(0.5), -1e300, f64),
        (f16(0.5), -np.inf, f16),
        (f32(0.5), i32(2**24 + 1), f64),
        (True, 2, int),
        (1, 0.5, float),
    ],
)
def test_joined_type(first, second, joined):
    constant = SimpleNamespace(second=second)  # a captured number would be known only at run time

    def either(flag):
        value = first if flag else constant.second
        assert type(value) is joined
        return value

    expected = np.array([first, second], joined)
    np.testing.assert_array_equal(on_device(either, np.array([True, False]), like=expected), expected)


def test_integers_that_no_type_holds_are_refused():
    def either(flag, out):
        value = u64(1)
        if flag:
            value = -1
        out[0] = value  # here

    error = refusal(either, True, np.zeros(1, i64))
    assert "no integer type holds" in str(error)
    assert error.lines[0] == marked_line(either)


def test_a_disagreement_matters_only_if_it_is_read():
    def reuse(a):
        if a > 0:
            scratch = (a, a)
            total = scratch[0]
        else:
            scratch = -a
            total = scratch
        return total

    assert_like_python(reuse, SMALL)


def test_a_variable_set_in_one_arm_is_refused():
    def maybe(a, out):
        if a > 0:
            value = 1
        out[0] = value  # here

    assert refusal(maybe, 1, np.zeros(1, i32)).lines == [marked_line(maybe)]


def test_a_missing_return_is_refused_with_both_places():
    def half(a):  # noqa: RET503
        if a > 0:
            return a // 2  # here

    def store(a, out):
        out[0] = half(a)

    error = refusal(store, 1, np.zeros(1, i32))
    assert "expected a number, found an `int` or `None`" in str(error)
    assert marked_line(half) in error.lines


def test_the_arm_of_a_constant_condition_that_is_not_taken_is_not_compiled():
    def optional(bias, out):
        out[0] = 1 if bias is None else bias[0]

    out = np.zeros(1, f32)
    run_once(optional, None, out)
    assert out[0] == 1


def test_a_long_elif_chain(import_source):
    arms = "".join(f"    elif a == {k}:\n        return {k * k}\n" for k in range(1, 300))
    square = import_source(f"def square(a):\n    if a == 0:\n        return 0\n{arms}    return -1\n").square
    assert_like_python(square, i32([0, 17, 299, 300]))


class RandomProgram:
    """Nested branches, loops, exits, closures and tuples over small ints."""

    def __init__(self, seed):
        self.rng, self.lines, self.count = random.Random(seed), [], 0
        self.emit(0, "def program(a, b):")
        self.emit(1, "a, b, c, d, i = int(a), int(b), 0, 1, 2")
        self.emit(1, "def bump(by):")
        self.emit(2, "nonlocal c")
        self.emit(2, "c = (c + by) % 97")
        self.emit(2, "return c")
        self.block(1, in_loop=False, length=6)
        self.emit(1, "return a, b, c, d, i")

    def emit(self, depth, line):
        self.lines.append("    " * depth + line)

    def number(self, depth=2):
        if depth == 0 or self.rng.random() < 0.3:
            return self.rng.choice([*"abcdi", "0", "1", "3"])
        x, y = self.number(depth - 1), self.number(depth - 1)
        forms = [f"({x} + {y})", f"({x} - {y})", f"({x} * {y} % 13)", f"({x} or {y})", f"bump({x})", f"min({x}, {y})"]
        return self.rng.choice([*forms, f"({x} if {self.test(depth - 1)} else {y})", f"({x}, {y}, 5)[c % 3]"])

    def test(self, depth=1):
        x, y, z = (self.number(depth) for _ in range(3))
        return self.rng.choice(
            [f"{x} < {y}", f"{x} % 2", f"{x} <= {y} < {z}", f"not {x} and {y}", f"{x} == {y} or {z} > 2"]
        )

    def block(self, depth, in_loop, length=3):
        for _ in range(self.rng.randint(1, length)):
            self.statement(depth, in_loop)
        if depth > 1 and self.rng.random() < 0.3:
            self.emit(depth, self.rng.choice(["break", "continue"] * 2 * in_loop + ["return i, d, c, b, a"]))

    def statement(self, depth, in_loop):
        kind = self.rng.choice(["assign", "swap"] + ["if", "if", "for", "while", "unroll"] * (depth < 4))
        first, second = self.rng.sample("abcd", 2)
        if kind == "assign":
            self.emit(depth, f"{first} = {self.number()} % 101")
            return
        if kind == "swap":
            self.emit(depth, f"{first}, {second} = {second}, {self.rng.choice([first, '0', '4'])}")
            return
        if kind == "while":
            self.count += 1
            self.emit(depth, f"fuel{self.count} = 4")
            self.emit(depth, f"while (fuel{self.count} := fuel{self.count} - 1) > 0 and ({self.test()}):")
        else:
            heads = {
                "if": f"if {self.test()}:",
                "for": f"for i in range({self.number(1)} % 4):",
                "unroll": "for i in (1, d):",
            }
            self.emit(depth, heads[kind])
        self.block(depth + 1, in_loop or kind != "if")
        if self.rng.random() < 0.4:
            self.emit(depth, "else:")
            self.block(depth + 1, in_loop)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed, import_source):
    program = import_source(HEADER + "\n".join(RandomProgram(seed).lines) + "\n").program
    assert_like_python(program, range(-3, 6), range(-3, 6))


def test_runtime_index_into_a_tuple_of_arrays():
    def pick(arrays, k):
        arrays[k][0] = 7

    arrays = (np.zeros(1, i32), np.zeros(2, i32))
    run_once(pick, arrays, 1)
    assert [array.tolist() for array in arrays] == [[0], [7, 0]]
    with pytest.raises(IndexError, match="tuple of length 2"):
        on_device(lambda k: (1, 2)[k], i32([2]), like=i32([0]))
