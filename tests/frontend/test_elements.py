"""Arrays of records."""

import dataclasses

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, i32, thread
from tests.frontend.shapes import Body, Circle, Color, Pair, Vec
from tests.support import marked_line, refusal, run_once


def bodies(count):
    rows = [(k, (k, -k), (k, 2 * k, 3 * k), 1 << k % 3, (k, k * k)) for k in range(count)]
    return np.array(rows, rt.dtype(Body))


def test_whole_records_are_read_and_written():
    @rt.kernel(block=8)
    def move(source: Array[Body], out: MutArray[Body]):
        i = thread.index_1d()
        body = source[len(source) - 1 - i]
        color = Color.BLUE if body.color.is_warm else body.color
        out[i] = dataclasses.replace(body, position=body.position * 2, color=color, tag=body.span.width() + 256)

    source, out = bodies(16)[::2], bodies(8)
    move[1](source, out)
    expected = source[::-1].copy()
    expected["position"]["x"] *= 2
    expected["position"]["y"] *= 2
    expected["color"][expected["color"] == 1] = 4
    expected["tag"] = expected["span"]["high"] - expected["span"]["low"]
    np.testing.assert_array_equal(out, expected)


def test_fields_are_assigned_and_race_only_with_themselves():
    @rt.kernel(block=4)
    def pull(a):
        i = thread.index_1d()
        a[i].position.x += a[3 - i].position.y
        a[i].history[i % 3] = a[3 - i].span.width()
        a[i]["tag"] = a[3 - i].span[-1]

    a = bodies(4)
    pull[1](a)
    assert a["position"]["x"].tolist() == [-3, -1, 1, 3]
    assert a["history"].tolist() == [[6, 0, 0], [1, 2, 3], [2, 4, 0], [0, 6, 9]]
    assert a["tag"].tolist() == [9, 4, 1, 0]


def test_reading_a_whole_record_races_with_a_write_to_any_field():
    @rt.kernel(block=4)
    def pull(a):
        i = thread.index_1d()
        other = a[3 - i]
        a[i].position.x = other.position.y

    with pytest.raises(rt.RaceError, match=r"\.position\.x"):
        pull[1](bodies(4))


def test_a_dtype_that_names_no_class():
    def swap(a, total):
        row = a[0]
        a[1] = row.b, row["a"]
        a[2] = 0
        a[0].a += 1
        atomic.add(total["b"], 0, sum(a["a"]))

    a = np.array([(1, 2.5)] * 3, np.dtype([("a", "i2"), ("b", "f8")], align=True))
    total = a[:1].copy()
    run_once(swap, a, total)
    assert (a.tolist(), total.tolist()) == ([(2, 2.5), (2, 1), (0, 0)], [(1, 6.5)])


def test_an_annotation_gives_a_plain_dtype_its_class_at_any_offsets():
    def lengths(a: Array[Vec], out):
        out[0] = abs(a[0])

    dtype = np.dtype({"names": ["x", "y"], "formats": [f32, f32], "offsets": [8, 0], "itemsize": 16})
    out = np.zeros(1, f32)
    run_once(lengths, np.array([(3, 4)], dtype), out)
    assert out[0] == 5


def test_shared_and_local_records():
    @rt.kernel(block=4)
    def reverse(a):
        tile, own, t = block.shared(4, a.dtype), thread.local(2, Pair), thread.idx.x
        tile[t] = a[t]
        block.sync()
        own[:] = Pair(1, 2)
        own[1].low = t
        a[t] = tile[3 - t]
        a[t].span = own[t % 2]

    a = bodies(4)
    reverse[1](a)
    assert (a["tag"].tolist(), a["span"].tolist()) == ([3, 2, 1, 0], [(1, 2), (1, 2), (1, 2), (3, 2)])


def test_buffers_of_records():
    @rt.kernel(block=2)
    def shift(a: MutArray[Vec], by: Array[Vec]):
        a[thread.idx.x] += by[1]

    a = rt.zeros(2, Vec)
    shift[1](a, rt.full(2, Vec(1, 2)))
    shift[1](a, rt.to_device(a.numpy()))
    assert a.numpy().tolist() == [(2, 4), (2, 4)]


def test_a_stored_value_that_is_no_members_raises():
    def read(a, out):
        out[0] = a[0].color.value

    with pytest.raises(ValueError, match="0 is not a valid Color"):
        run_once(read, np.zeros(1, rt.dtype(Body)), np.zeros(1, i32))


def test_an_index_of_a_field_is_checked():
    def write(a, k):
        a[0].history[k] = 1

    with pytest.raises(IndexError, match="index 3"):
        run_once(write, bodies(1), 3)


def of_another_class(a):
    a[0].position = Circle(1)  # here


def through_a_variable(a):
    body = a[0]
    body.tag = 1  # here


def to_a_property(a):
    a[0].position.total = 1  # here


def through_a_shared_borrow(a: Array[Body]):
    a[0].tag = 1  # here


def misspelt(a):
    a["colour"][0] = 1  # here


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (of_another_class, "where a `Vec` belongs"),
        (through_a_variable, "array[i].field = value"),
        (to_a_property, "array[i].field = value"),
        (through_a_shared_borrow, "MutArray"),
        (misspelt, "did you mean `color`"),
    ],
)
def test_refused(function, words):
    error = refusal(function, bodies(1))
    assert words in str(error)
    assert error.lines[0] == marked_line(function)


def test_a_store_of_either_of_two_kinds_and_a_field_with_two_axes():
    def kernel(points, grids):
        points[0] = Vec(1, 2) if grids[0]["m"][1, 0] else (3, 4)
        grids[0]["m"][0, 1] = 5

    points, grids = np.zeros(1, rt.dtype(Vec)), np.zeros(1, [("m", f32, (2, 2))])
    run_once(kernel, points, grids)
    assert (points.tolist(), grids["m"].tolist()) == ([(3, 4)], [[[0, 5], [0, 0]]])


def test_the_axes_of_a_field_are_not_joined_to_those_of_the_array():
    def rank(a):
        a[0]["v"][0] = a["v"].ndim

    def index(a):
        a["v"][0, 1] = 1

    for kernel in rank, index:
        assert "does not join their axes" in str(refusal(kernel, np.zeros(1, [("v", i32, (3,))])))
