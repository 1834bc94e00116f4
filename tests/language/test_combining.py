"""Reductions and scans, which mean the same for a block and for a warp."""

import functools
import itertools
import math
import operator

import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, i32, thread, warp
from tests.support import DTYPES, name_of, refusal

RNG = np.random.default_rng(0)

each_group = pytest.mark.parametrize("group", [block, warp], ids=["block", "warp"])


def rank():
    return (thread.idx.z * block.dim.y + thread.idx.y) * block.dim.x + thread.idx.x


def groups(group, values):
    size = 32 if group is warp else len(values)
    return [list(values[first : first + size]) for first in range(0, len(values), size)]


def reduced(group, values, op):
    return [functools.reduce(op, members) for members in groups(group, values) for _ in members]


def scanned(group, values, op, initial=None):
    runs = (
        list(itertools.accumulate(members, op, initial=initial))[: len(members)] for members in groups(group, values)
    )
    return [item for run in runs for item in run]


def compose(f, g):
    """Affine maps: associative, and far from commutative."""
    return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009


@each_group
@pytest.mark.parametrize("shape", [1, 17, 1000, (5, 3, 2), (4, 4, 3)], ids=str)
def test_thread_order_at_any_block_shape_in_a_loop(group, shape):
    @rt.kernel(block=shape)
    def combine(maps, out):
        t = rank()
        for turn in range(len(maps)):
            a, b = maps[turn, t]
            out[turn, 0, t] = group.reduce((a, b), compose)
            out[turn, 1, t] = group.scan((a, b), compose)
            out[turn, 2, t] = group.scan((a, b), compose, inclusive=False, initial=(2, 3))
            out[turn, 3, t] = group.sum(a), group.scan(b, inclusive=False, initial=turn)

    maps = RNG.integers(1, 1009, (3, np.prod(shape), 2), i32)
    out = np.zeros((3, 4, *maps.shape[1:]), i32)
    combine[1](maps, out)
    for turn, pairs in enumerate(maps):
        sums = reduced(group, pairs[:, 0], operator.add), scanned(group, pairs[:, 1], operator.add, turn)
        scans = scanned(group, pairs, compose), scanned(group, pairs, compose, (2, 3))
        np.testing.assert_array_equal(out[turn], [reduced(group, pairs, compose), *scans, np.transpose(sums)])


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_type(dtype):
    is_complex, total = dtype in (rt.c64, rt.c128), int if dtype is np.bool_ else dtype

    @rt.kernel(block=40)
    def combine(x, out):
        t = thread.idx.x
        everyone, neighbours, running = block.sum(x[t]), warp.sum(x[t]), block.scan(x[t])
        out[:3, t] = everyone, neighbours, running
        if not is_complex:
            out[3:, t] = block.min(x[t]), warp.max(x[t])
        assert type(everyone) is type(neighbours) is type(running) is total

    if issubclass(dtype, np.integer):
        x = RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 40, dtype)
    else:
        x = (RNG.integers(-2, 3, 40) * (1 + 2j if is_complex else 1)).astype(dtype)
    out, counted = np.zeros((5, 40), total), x.astype(total)
    combine[1](x, out)
    with np.errstate(over="ignore"):
        expected = [reduced(group, counted, operator.add) for group in (block, warp)]
        expected.append(scanned(block, counted, operator.add))
    if not is_complex:
        expected += [reduced(block, x, min), reduced(warp, x, max)]
    np.testing.assert_array_equal(out[: len(expected)], np.array(expected, total))


@each_group
def test_tuples_add_by_item_and_compare_as_in_python(group):
    @rt.kernel(block=64)
    def combine(x, out):
        t = thread.idx.x
        total, (positive, half) = group.sum((x[t], (x[t] > 0, 0.5)))
        out[t, :3] = total, positive, half
        out[t, 3:5] = group.scan((x[t], True), inclusive=False)
        out[t, 5:] = group.min((x[t], t))

    x, out = RNG.integers(-5, 6, 64).astype(f32), np.zeros((64, 7))
    combine[1](x, out)
    sums = [reduced(group, column, operator.add) for column in (x, (x > 0) * 1, [0.5] * 64)]
    scans = [scanned(group, column, operator.add, 0) for column in (x, [1] * 64)]
    least = np.transpose(reduced(group, list(zip(x, range(64), strict=True)), min))
    np.testing.assert_array_equal(out.T, [*sums, *scans, *least])


@each_group
def test_min_and_max_treat_nan_as_python_does(group):
    @rt.kernel(block=96)
    def extremes(rows, out):
        b, t = block.idx.x, thread.idx.x
        v = rows[b, t]
        out[b, :, t] = group.min(v), group.max(v), group.scan(v, max), group.scan(v, min, False, math.inf)

    rows = RNG.normal(-5, 1, (8, 96)).astype(f32)  # all negative, so that a default `initial` of 0 would show
    rows[RNG.random(rows.shape) < 0.5] = rows[0] = rows[1, 0] = np.nan
    out = np.zeros((8, 4, 96), f32)
    extremes[8](rows, out)
    for row, results in zip(rows, out, strict=True):
        scans = scanned(group, row, max), scanned(group, row, min, math.inf)
        np.testing.assert_array_equal(results, [reduced(group, row, min), reduced(group, row, max), *scans])


@each_group
def test_op_sees_only_neighbouring_runs(group):
    def join(left, right):
        assert left[1] == right[0]
        return left[0], right[1]

    @rt.kernel(block=75)
    def spans(out):
        t = thread.idx.x
        out[t] = group.reduce((t, t + 1), join)[1], group.scan((t, t + 1), join)[0]

    out = np.zeros((75, 2), i32)
    spans[1](out)
    np.testing.assert_array_equal(out.T, [reduced(group, range(1, 76), max), scanned(group, range(75), min)])


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: block.sum(x), "expected a number"),
        (lambda x: warp.scan(x[0], inclusive=x[1] > 0), "must be a constant"),
        (lambda x: block.scan((x[0], x[1]), compose, inclusive=False), "`initial` of the same form"),
        (lambda x: block.scan((x[0], x[1]), inclusive=False, initial=(0, 0, 0)), "as many items"),
    ],
)
def test_refused(function, words):
    error = refusal(function, np.zeros(2, i32))
    assert words in str(error)
    assert error.lines[0] == function.__code__.co_firstlineno


def test_instructions(assembler):
    def counts(function, dtype):
        def kernel(x):
            x[thread.idx.x] = function(x[thread.idx.x])

        ptx = rt.kernel(kernel)[1].compile(np.zeros(256, dtype)).ptx
        assert ".local" not in ptx
        return {word: n for word in ("shfl", "redux", "vote", "match", "bar.sync", "bar.red") if (n := ptx.count(word))}

    assert counts(block.sum, f32) == {"shfl": 5, "bar.sync": 2}
    assert counts(block.scan, f32) == {"shfl": 5, "bar.sync": 2}
    assert counts(block.max, i32) == {"redux": 1, "bar.sync": 2}
    assert counts(block.any, f32) == {"bar.red": 1}
    assert counts(warp.sum, rt.u8) == {"redux": 1}
    assert counts(warp.all, f32) == {"vote": 1}
    assert counts(warp.match, i32) == {"match": 1}
