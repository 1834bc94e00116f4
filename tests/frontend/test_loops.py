import itertools

import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, f64, i32, i64, u8
from tests.support import HEADER, assert_like_python, marked_line, name_of, on_device, refusal, run_once

SMALL = i32([-3, 0, 1, 2, 7, 15])


def first_divisor(n, fallback):
    for d in range(2, n):
        if n % d == 0:
            break
    else:
        return fallback
    return d


def while_else(n, limit):
    steps = 0
    while n > 1:
        if steps == limit:
            break
        steps += 1
        if n % 2:
            n = 3 * n + 1
            continue
        n //= 2
    else:
        steps = -steps
    return steps


def else_breaks_the_outer_loop(a, b):
    total = 0
    for i in range(5):
        for j in range(a):
            if i * j == b:
                break
            total += j
        else:
            if i == 2:
                break
            continue
        total += 100
    return total


def return_from_nested_loops(a, b):
    for i in range(a):
        while True:
            i += 3
            if i % 5 == 0:
                break
            if i == b:
                return i * 10
    return -1


def swap(a, b):
    for _ in range(a):
        a, b = b, a + b
    return a


def assigning_the_counter_does_not_steer(a, b):
    total = 0
    for i in range(a):
        a, i = 0, i + b
        total += i
    return total


def counter_is_reused(a, b):
    k = -5
    for k in range(a):  # noqa: B007
        pass
    total = k
    for k in range(b):  # noqa: B007
        pass
    return total * 100 + k


def set_by_a_loop_that_always_runs(a, b):
    for k in range(3):
        last = (k * a, b)
    return last[0] + last[1] + k


def unrolled_with_exits(a, b):
    total = 0
    for k in rt.unroll(range(6)):
        if k == a:
            continue
        if k == b:
            break
        total += (10, 20, 30, 40, 50, 60)[k]
    else:
        total += 1
    return total


def over_a_tuple_of_mixed_types(a, b):
    total = 0
    for item in (a, 2.5, b > 0, f32(b)):
        total += int(item * 2)
    return total


def walrus_in_the_test(a, b):
    while (gap := a - b) > 0:
        a -= 2
    return gap


def closure_assigns_in_a_loop(a, b):
    total = 0

    def bump(by):
        nonlocal total
        total += by

    for k in range(a):
        if k != b:
            bump(k)
    return total


def carries_a_tuple(a, b):
    state = (0, (1, b))
    for k in range(a):
        state = (state[1][0], (state[0] + k, state[1][1]))
    return state[0] * 1000 + state[1][0] + state[1][1]


@pytest.mark.parametrize(
    "function",
    [
        first_divisor,
        while_else,
        else_breaks_the_outer_loop,
        return_from_nested_loops,
        swap,
        assigning_the_counter_does_not_steer,
        counter_is_reused,
        set_by_a_loop_that_always_runs,
        unrolled_with_exits,
        over_a_tuple_of_mixed_types,
        walrus_in_the_test,
        closure_assigns_in_a_loop,
        carries_a_tuple,
    ],
    ids=name_of,
)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def summary(start, stop, step):
    count, last = 0, 0
    for k in range(start, stop, step):
        count, last = count + 1, k
    return count, last


def test_ranges_of_every_sign():
    assert_like_python(summary, SMALL, SMALL, i32([-4, -1, 1, 3, 100]))


def test_ranges_that_end_near_the_limits():
    top, bottom = 2**63 - 1, -(2**63)
    rows = [
        (top - 5, top, 2),
        (top - 5, top, top),
        (bottom + 5, bottom, -3),
        (bottom, top, 2**62),
        (top, bottom, bottom),
    ]
    rows += [(bottom, bottom + 1, 7), (top, top - 1, -7)]
    expected = i64([summary(*row) for row in rows])
    np.testing.assert_array_equal(on_device(summary, *i64(rows).T, like=expected), expected)


def test_long_loops_in_a_kernel_that_waits():
    @rt.kernel(block=1)
    def count(start: int, stop: int, step: int, out):
        block.sync()
        out[:] = summary(start, stop, step)

    out = np.zeros(2, i64)
    for turns, step in itertools.product([0, 1, 256, 257, 258, 4096, 4097, 4098, 10_000], [1, -3, 2**49]):
        count[1](5, 5 + turns * step, step, out)
        assert tuple(out) == summary(5, 5 + turns * step, step)


def test_zero_step_faults():
    with pytest.raises(ValueError, match="step"):
        on_device(summary, i32([0]), i32([5]), i32([0]), like=i64([[0, 0]]))


def test_accumulator_takes_the_type_of_what_is_added():
    def total(x, out):
        acc = 0.0
        for value in x:
            acc += value
        out[0] = acc

    out = np.zeros(1, f64)
    run_once(total, f32([2**24, 1, 1]), out)
    assert out[0] == 2**24


def test_a_counter_is_not_narrowed_by_its_first_values():
    def count_or_reset(n, byte):
        count = 0
        for k in range(n):
            if k == 1000:
                count = byte
            else:
                count += 1
        return count

    assert_like_python(count_or_reset, i32([300]), u8([1]))


def test_arrays_swap_in_a_loop():
    def smooth(a, b, turns):
        source, target = a, b
        for _ in range(turns):
            for i in range(len(source)):
                target[i] = source[i] + source[(i + 1) % len(source)]
            source, target = target, source

    actual, expected = ([i32([1, 2, 3]), np.zeros(6, i32)[::2]] for _ in range(2))
    run_once(smooth, *actual, 3)
    smooth(*expected, 3)
    np.testing.assert_array_equal(actual, expected)


def test_counter_of_an_empty_loop_faults():
    def last(n, out):
        for k in range(n):  # noqa: B007
            pass
        out[0] = k  # here

    out = np.zeros(1, i32)
    run_once(last, 3, out)
    assert out[0] == 2
    assert refusal(last, 0, out, error=UnboundLocalError).line == marked_line(last)


def test_row_of_an_empty_loop_is_not_touched():
    def last_row(m, out):
        for row in m:  # noqa: B007
            block.sync()
        row[0] = 1

    whole = np.zeros((2, 2), f32)
    refusal(last_row, whole[:0], None, error=UnboundLocalError)
    assert not whole.any()


def test_other_variables_of_a_loop_may_be_unset():
    def after(n, out):
        for k in range(n):
            twice = 2 * k
        out[0] = twice  # here

    error = refusal(after, 3, np.zeros(1, i32))
    assert "`twice` may be unset" in str(error)
    assert error.lines == [marked_line(after)]


def test_unrolling_has_a_limit():
    def long():
        for _ in rt.unroll(range(10**12)):
            pass

    assert "the limit is 4,096" in str(refusal(long))


def test_deep_nesting_does_not_double_the_work_at_each_level(import_source):
    depth = 18
    lines = [f"{' ' * level}s{level} = 0\n{' ' * level}for i{level} in range(n):" for level in range(1, depth + 1)]
    lines += [f"{' ' * (depth + 1)}s{depth} += 1"] + [
        f"{' ' * level}s{level - 1} += s{level}" for level in range(depth, 1, -1)
    ]
    nest = import_source(HEADER + "def nest(n):\n" + "\n".join(lines) + "\n return s1\n").nest
    assert_like_python(nest, [0, 1])


WORDS, BYTES = rt.u32([4_000_000_000, 2**31, 200]), u8([200, 200, 200])


def fletcher(n):
    a, b = 1, 0
    for j in range(n):
        a, b = a + WORDS[j], b + a
    return b


def seeded_hash(n):
    h = int(n)
    for word in WORDS:
        h = h * 31 + word
    return h


def nested_hash(n):
    h = 0
    for _ in range(n):
        h *= 31
        for word in WORDS:
            h += word
    return h


def inner_loop_follows_the_outer_type(n):
    seed, total = 1, 0
    for j in range(n):
        h = seed * 2
        for k in range(n):
            h = h + BYTES[k]
        total, seed = total * 1000 + int(h), BYTES[j]
    return total


@pytest.mark.parametrize(
    "function", [fletcher, seeded_hash, nested_hash, inner_loop_follows_the_outer_type], ids=name_of
)
def test_an_int_that_becomes_a_narrow_integer_wraps_as_in_python(function):
    assert_like_python(function, [0, 1, 2, 3])


def test_lengths_of_the_widest_ranges():
    assert_like_python(lambda start, step: len(range(start, 2**62, step)), [-(2**63), 2**63 - 1], [2**62, -(2**63)])


def test_an_array_is_not_unrolled():
    assert "takes a range or a tuple" in str(refusal(lambda: rt.unroll(rt.thread.local(4, i32))))


def test_constants_that_would_outgrow_64_bits_wrap_in_a_loop():
    def square(n):
        alone, pair = 2**40 + 1, (0.5, 2**40 + 1)
        for _ in range(n):
            alone, pair = alone * alone, (pair[0], pair[1] * pair[1])
        return alone, pair[1]

    assert on_device(square, np.array([1]), like=np.zeros((1, 2), np.int64)).tolist() == [[2**41 + 1] * 2]


def test_the_variable_of_a_loop_that_always_breaks():
    def first(a):
        for k in range(2, 5):  # noqa: B007
            break
        for j in range(k, a):  # noqa: B007
            break
        return k + j

    assert_like_python(first, [3])
    with pytest.raises(UnboundLocalError):
        on_device(first, np.array([2]), like=np.array([0]))
