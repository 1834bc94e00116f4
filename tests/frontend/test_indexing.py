import itertools

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, block, f32, i32, i64, thread, u8, u64
from tests.support import DTYPES, assert_like_python, name_of, on_device, refusal, run_once


def ramp(*shape, dtype=i32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def assert_same_effect(function, *arrays):
    """The function changes the arrays as it does under NumPy."""
    expected = [array.copy() for array in arrays]
    function(*expected)
    run_once(function, *arrays)
    for array, wanted in zip(arrays, expected, strict=True):
        np.testing.assert_array_equal(array, wanted)


@rt.kernel
def copy_3d(x, out):
    index = thread.index_3d()
    if index[0] < out.shape[0] and index[1] < out.shape[1] and index[2] < out.shape[2]:
        out[index] = x[index]


LAYOUTS = {
    "dense": lambda: ramp(3, 5, 40),
    "transposed": lambda: ramp(40, 5, 3).T,
    "sliced": lambda: ramp(6, 7, 90)[::2, 1:6, 5:85:2],
    "reversed": lambda: ramp(3, 5, 40)[::-1, :, ::-1],
    "field": lambda: np.ones((3, 5, 40), [("pad", "i4", 2), ("it", "i4")])["it"],
}


@pytest.mark.parametrize("source", [*LAYOUTS, "broadcast"])
@pytest.mark.parametrize("destination", LAYOUTS)
def test_any_strides(source, destination):
    x = np.broadcast_to(ramp(5, 1), (3, 5, 40)) if source == "broadcast" else LAYOUTS[source]()
    out = LAYOUTS[destination]()
    out[...] = -1
    copy_3d.over(out.shape)(x, out)
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_any_element_type(dtype):
    x = (ramp(2, 3, 8) * (1 + 2j if np.issubdtype(dtype, np.complexfloating) else 1)).astype(dtype)[..., ::2]
    out = np.zeros(x.shape, dtype)
    copy_3d.over(out.shape)(x, out)
    np.testing.assert_array_equal(out, x)


def test_ranks_zero_and_six():
    def corner(x, out):
        out[()] = x[1, 0, -1][..., 1][1, 1] + x.size * 1000 + x.ndim * 100_000

    assert_same_effect(corner, ramp(2, 2, 2, 2, 2, 2), np.zeros((), i32))


def test_views():
    def shuffle(m, out):
        out[0] = m[1][2] + m.T[3, 1] + m[:, 1][2] + m[1:, ::2][1, 1] + m[::-1][0, -1] + m[-2:, :-1].T[-1][0]
        out[1:4] = len(m), len(m[0][1:]), m[1:].shape[0]
        x, y, z = m[2, :3]
        out[4] = x + y * z
        for row in m[1::2]:
            for value in row[::-2]:
                out[5] += value
        m[0] = 9
        m[1:, :2] = (-1, -2)
        m[2:, 2:] = ((5,), (6,))

    assert_same_effect(shuffle, ramp(4, 5), np.zeros(6, i32))


def test_slices_with_bounds_known_at_run_time():
    table = ramp(6)

    def sliced(start, stop, step):
        view = table[start:stop:step]
        return len(view), sum(view), sum(table[start::step]), sum(table[:stop:step][1:])

    assert_like_python(sliced, [0, 2, 5, 6, 99], [0, 3, 6, 99], [1, 2, -1, -3, 2**62])


def test_order_of_evaluation():
    def tangled(x):
        i = 0
        i, x[i] = 2, 7
        x[x[0]] = x[0] = 3
        x[1], x[2] = x[2], x[1]
        x[(i := i + 2)] += i

    assert_same_effect(tangled, ramp(8))


@pytest.mark.parametrize(
    ("index", "shown"), [(i32(-1), -1), (i32(4), 4), (u8(255), 255), (i64(2**32), 2**32), (u64(2**64 - 1), 2**64 - 1)]
)
def test_out_of_bounds(index, shown):
    table = ramp(4)
    with pytest.raises(IndexError, match=f"index {shown} is out of bounds for axis 0 with size 4"):
        on_device(lambda i: table[i], np.array([index]), like=i32([0]))


def test_each_axis_is_checked_against_its_own_view():
    m = ramp(4, 4)
    for read in (lambda i: m[0, i + 2], lambda i: m[:2][i, 0], lambda i: m[1, 1:3][i], lambda i: m[0, -5]):
        with pytest.raises(IndexError):
            on_device(read, i32([2]), like=i32([0]))


LAST = -1


@pytest.mark.parametrize("read", [lambda x: x[LAST], lambda x: x[0 - 1], lambda x: x[LAST:][0], lambda x: x[2**64]])
def test_only_a_literal_counts_from_the_end(read):
    refusal(lambda x: _discard(read(x)), ramp(4), error=IndexError)


def _discard(value):
    pass


def test_unpacking_checks_the_length():
    def unpack(x):
        _a, _b = x

    assert "expected 2 values to unpack, found 3" in str(refusal(unpack, ramp(3), error=ValueError))


@pytest.mark.parametrize("waits", [False, True])
def test_nothing_outside_is_touched(waits):
    @rt.kernel(block=32)
    def stray(m: MutArray[f32], rows: Array[i32], columns: Array[i32]):
        t = thread.idx.x
        row = m[rows[t]]
        if waits:
            block.sync()
        with rt.unsafe("no two threads have the same row and column"):
            row[columns[t]] = 1

    whole = rt.zeros((6, 6), f32)
    rows, columns = i32([*itertools.product(range(-1, 4), repeat=2), *[(9, 0)] * 7]).T
    with pytest.raises(IndexError):
        stray[1](whole[1:4, 1:4], rows, columns)
    seen = whole.numpy()
    seen[1:4, 1:4] = 0
    assert not seen.any()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, n: x[n / 2], "`//`"),
        (lambda x, n: x[n, n], "too many indices"),
        (lambda x, n: x[n > 0], "mask"),
        (lambda x, n: x[None], "must be an integer"),
        (lambda x, n: x[[0, 1]], "must be an integer"),
        (lambda x, n: n[0], "cannot index an `int`"),
        (lambda x, n: x + 1, "one element at a time"),
        (lambda x, n: 1 if x else 0, "neither true nor false"),
        (lambda x, n: x.shap, "did you mean `shape`"),
        (lambda x, n: (x, 1)[n], "index it with a constant"),
        (lambda x, n: (1, 2)[:n], "only by constant"),
    ],
)
def test_refused(function, words):
    assert words in str(refusal(function, ramp(4), 1))


def test_past_two_to_the_31_elements():
    @rt.kernel(block=1)
    def far(x: MutArray[u8], square: Array[u8], out: MutArray[i64]):
        x[2**31 + 5] = 7
        out[:] = x[len(x) - 1], x[2**31 + 5], square[2**20 - 1, 2**20 - 1], square.size

    x, out = rt.empty(2**31 + 8, u8), np.zeros(4, i64)  # untouched pages cost the host nothing
    x[-1:].copy_from(u8([3]))
    far[1](x, np.broadcast_to(u8(9), (2**20, 2**20)), out)
    assert out.tolist() == [3, 7, 9, 2**40]
    assert x[2**31 + 5].numpy() == 7


@pytest.mark.gpu
def test_a_thread_for_each_of_more_than_two_to_the_32_elements():
    torch = pytest.importorskip("torch")

    @rt.kernel
    def stamp(out: MutArray[u8]):
        i = thread.index_1d()
        if i < len(out):
            out[i] = i % 251

    out = torch.full((251 * 17_200_000,), 255, dtype=torch.uint8, device="cuda")
    assert len(out) > 2**32
    stamp.over(len(out))(out)
    assert bool((out.view(-1, 251) == torch.arange(251, dtype=torch.uint8, device="cuda")).all())


def test_an_ellipsis_gives_a_view_of_one_element():
    def later(x):
        cell = x[0, ...]
        x[0] = 9
        x[1:] = [cell[()], 5]

    assert_same_effect(later, ramp(3))


def test_a_slice_that_failed_its_check_touches_nothing():
    def before(x, n):
        tail = x[n - 1 :]
        block.sync()
        tail[0] = 1

    x = rt.zeros(2, i32)
    assert "slice bound -1" in str(refusal(before, x, 0, error=IndexError))
    assert not x.numpy().any()


def test_slices_of_ranges():
    def sums(a, b):
        return sum(range(3, 20, 2)[a:b]) + 100 * sum(range(b)[::-1][:a]) + sum(range(9, -b, -2)[-3 :: -(a + 1)])

    assert_like_python(sums, i64([0, 1, 12]), i64([0, 5, 30]))
    with pytest.raises(OverflowError):
        on_device(lambda a: len(range(a)[::2]), i64([2**63 - 1]), like=i64([0]))
