import numpy as np
import pytest

import rutile as rt
from rutile import atomic, i32, thread
from tests.support import refusal, run_once


@pytest.mark.parametrize(
    "reshaped",
    [
        lambda m: m.reshape(2, -1),
        lambda m: m[1:3].reshape((-1, 2, 2))[1],
        lambda m: m.T.reshape(3, 8),
        lambda m: m[::-1, 1::2].ravel().reshape([6, 2]).T.reshape(4, 3)[1:],
    ],
)
def test_a_reshape_is_a_view_in_c_order(reshaped):
    def number(reshaped, m):
        view = reshaped(m)
        for at in range(view.size):
            view[divmod(at, view.shape[1])] = at + 1
        atomic.add(view, (0, 0), view[0, 1] * 50)

    m, expected = np.zeros((4, 6), i32), np.zeros(24, i32)
    positions = reshaped(np.arange(24).reshape(4, 6)).ravel()
    expected[positions] = [101, *range(2, len(positions) + 1)]
    run_once(number, reshaped, m)
    np.testing.assert_array_equal(m.ravel(), expected)


def test_races_are_seen_through_a_reshape():
    @rt.kernel(block=2)
    def meet(m):
        view = m.T.ravel()[1:] if thread.idx.x else m[1]
        view[0] = 1

    with pytest.raises(rt.RaceError, match=r"`m\[1, 0\]`"):
        meet[1](np.zeros((2, 3)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.reshape(4, 2),
        lambda x: x.reshape(-1, 4),
        lambda x: x.reshape(0, -1),
        lambda x: x.reshape(len(x) - 7, 2),
        lambda x: x.reshape((len(x) - 8, len(x) - 9)),
    ],
)
def test_a_reshape_keeps_the_size(function):
    assert isinstance(refusal(function, np.zeros(6), error=ValueError), rt.KernelFault)
