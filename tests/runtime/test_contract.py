import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import rutile as rt
from rutile import Array, Ascending, Distinct, MutArray, f32, i32, thread
from tests.support import refusal, run_once


@rt.kernel
def double(x: Array[f32], out: MutArray[f32]):
    i = thread.index_1d()
    if i < len(out):
        out[i] = 2 * x[i]


def ramp(n):
    return np.arange(n, dtype=f32)


@pytest.mark.parametrize("make", [np.asarray, rt.to_device], ids=["numpy", "buffer"])
def test_overlap(make):
    def values(array):
        return (array.numpy() if isinstance(array, rt.Buffer) else array).tolist()

    a = make(ramp(8))
    for x, out in [(a[:6], a[2:]), (a, a[::-1]), (a[:5], a[:4])]:
        with pytest.raises(rt.LaunchError, match="`out` is mutable, but it shares memory with `x`"):
            double.over(8)(x, out)
    assert values(a) == ramp(8).tolist()
    double.over(4)(a[::2], a[1::2])
    assert values(a) == [0, 0, 2, 4, 4, 8, 6, 12]
    double.over(8)(a[:], a)
    assert values(a) == [0, 0, 4, 8, 8, 16, 12, 24]


def test_two_column_halves_are_both_written():
    def halves(left, right):
        left[...], right[...] = 1, 2

    m = np.zeros((3, 4), i32)
    run_once(halves, m[:, :2], m[:, 2:])
    assert m.tolist() == [[1, 1, 2, 2]] * 3


def test_overlap_through_a_tuple_or_a_capture():
    a = ramp(8)
    captured = a[2:]

    def through_a_capture(out):
        out[0] = captured[0]

    def through_a_tuple(pair):
        pair[0][0] = pair[1][0]

    assert "`captured`" in str(refusal(through_a_capture, a, error=rt.LaunchError))
    assert "`pair[1]`" in str(refusal(through_a_tuple, (a, captured), error=rt.LaunchError))
    run_once(through_a_capture, captured)


def test_the_same_bytes_as_another_type_do_not_merge():
    def convert(x, out):
        out[0] = x[0]

    a = ramp(2)
    refusal(convert, a.view(i32), a, error=rt.LaunchError)


def test_arrays_that_are_only_read_may_overlap_and_be_read_only():
    def total(a, b, out):
        out[0] = a[1, 1] + b[0]

    a, out = ramp(6), np.zeros(1, f32)
    run_once(total, sliding_window_view(a, 3), a[1:], out)
    assert out[0] == 3


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (np.frombuffer(bytes(16), f32), "read-only"),
        (as_strided(ramp(1), (4,), (0,)), "share memory"),
        (sliding_window_view(ramp(6), 3, writeable=True), "share memory"),
        (np.zeros(17, np.uint8)[1:].view(f32), "not aligned"),
        (np.zeros(4, [("x", "f4"), ("pad", "u1")])["x"], "not aligned"),
    ],
)
def test_unfit_output(out, words):
    def touch(out):
        out[...] = 1

    text = str(refusal(touch, out, error=rt.LaunchError))
    assert text.startswith("`out`")
    assert words in text


def test_the_wrong_rank_is_refused():
    with pytest.raises(rt.LaunchError, match="`x` is 2-D"):
        double.over(4)(np.zeros((4, 4), f32), ramp(4))

    def unpack(m):
        _rows, _cols = m.shape

    for function in (lambda m: m[0, 0], lambda m: m.shape[1], unpack):
        error = refusal(function, ramp(4), error=rt.LaunchError)
        assert "`m` is 1-D" in str(error)
        assert isinstance(error, rt.CompileError)


def test_numbas_habit():
    with pytest.raises(rt.LaunchError, match=r"never reads `block\.idx\.y`.*Numba"):
        double[4, 256](ramp(1024), ramp(1024))


def test_an_index_that_is_computed_but_unused_is_not_read():
    @rt.kernel
    def columns(out):
        _, column = thread.index_2d()
        out[column] = 1

    with pytest.raises(rt.LaunchError, match="along y"):
        columns[1, 2](ramp(32))


@pytest.mark.parametrize(
    "launch", [double[2**31], double[1, 65536], double.options(block=1025)[1], double.options(block=(1, 1, 65))[1]]
)
def test_the_devices_limits(launch):
    with pytest.raises(rt.LaunchError, match=r"limit|at most"):
        launch(ramp(1), ramp(1))


@pytest.mark.parametrize(
    ("declared", "good", "bad"), [(Distinct, [2, 0, 1], [2, 0, 2]), (Ascending, [0, 2, 2], [0, 2, 1])]
)
def test_declared_contents_are_validated(declared, good, bad):
    def copy(to: declared[i32], out: MutArray[i32]):
        out[0] = to[1]

    out = np.full(1, -1, i32)
    assert "to[2] is" in str(refusal(copy, i32(bad), out, error=rt.LaunchError))
    assert "1-D" in str(refusal(copy, i32([good]), out, error=rt.LaunchError))
    assert out[0] == -1
    run_once(copy, same := i32(good), out)
    assert out[0] == good[1]
    assert "shares memory" in str(refusal(copy, same, same, error=rt.LaunchError))


def test_numbas_habit_with_a_stream():
    with pytest.raises(rt.LaunchError, match="Numba"):
        double[4, 256, 0](ramp(1024), ramp(1024))


def test_a_sliding_window_is_not_expanded_on_its_way_to_the_device():
    def corner(windows, out):
        out[0] = windows[-1, -1]

    out = ramp(1)
    run_once(corner, sliding_window_view(ramp(2**21), 2**20), out)
    assert out[0] == 2**21 - 1


def test_records_are_aligned_as_their_largest_field():
    def copy_field(x):
        x[0].a = x[1].a

    dtype, room = np.dtype([("a", "f4"), ("b", "u1"), ("c", "f4")], align=True), np.zeros(16, np.int32).view(np.uint8)
    records = room[4:28].view(dtype)
    records["a"] = 1, 2
    run_once(copy_field, records)
    assert records["a"].tolist() == [2, 2]
    assert "multiples of 4 bytes" in str(refusal(copy_field, room[2:26].view(dtype), error=rt.LaunchError))
