import numpy as np
import pytest

import rutile as rt
from rutile import i32, thread
from tests.support import refusal, run_once

VIEWS = [
    lambda a: a.reshape(-1),
    lambda a: a.reshape((3, 2, 4)),
    lambda a: a.reshape(len(a), -1, 2),
    lambda a: a.T.reshape(-1, a.shape[1])[1:, ::2],
    lambda a: a[1].reshape(2, 3).T,
    lambda a: a[::-1, 1:5].reshape(2, 8)[:, ::2].reshape(4, 2).ravel(),
    lambda a: a[2:3, 4].reshape(())[...].reshape(1, 1),
    lambda a: a[:0].reshape(5, 0, 7),
]


@pytest.mark.parametrize("view", VIEWS)
def test_like_numpy(view):
    def copy(view, a, out):
        source = view(a)
        assert source.shape == out.shape
        flat = out.reshape(-1)
        for k, value in enumerate(source.ravel()):
            flat[k] = value

    a = np.arange(48, dtype=i32).reshape(4, 12)[:, ::2]
    out = np.zeros(view(a).shape, i32)
    run_once(copy, view, a, out)
    np.testing.assert_array_equal(out, view(a))


def test_writes_through_a_reshape_are_proved():
    @rt.kernel(block=(4, 2))
    def number(flat, square, h, w):
        row, column = thread.index_2d()
        if row < h and column < w:
            flat.reshape(h, w)[row, column] = row
            square.reshape(-1)[row * w + column] = column

    flat, square = np.zeros(36, i32), np.zeros((6, 6), i32).T
    number.over((4, 9))(flat, square, 4, 9)
    np.testing.assert_array_equal([flat, square.ravel()], np.indices((4, 9)).reshape(2, -1))


@pytest.mark.parametrize(("size", "shape"), [(6, (4, 2)), (6, (-2, -3)), (0, (2**32, 2**32))])
def test_another_size_raises(size, shape):
    def write(a, shape):
        a.reshape(shape)[1, 1] = 1

    with pytest.raises(ValueError, match=f"cannot reshape {size} elements"):
        run_once(write, np.zeros(size, i32), shape)


def test_two_unknown_extents_are_refused():
    assert "one extent of -1" in str(refusal(lambda a: a.reshape(-1, -1) and None, np.zeros(4)))
