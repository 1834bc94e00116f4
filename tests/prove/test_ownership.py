import numpy as np
import pytest

import rutile as rt
from rutile import Array, Distinct, MutArray, atomic, i32
from tests.support import marked_line, name_of, refusal, run_once


def directly(x: Array[i32], y: MutArray[i32]):
    x[0] = 1  # here


def through_a_view(x: Distinct[i32], y: MutArray[i32]):
    view = x[1:]
    view[0] += 1  # here


def atomically(x: Array[i32], y: MutArray[i32]):
    atomic.add(x, 0, 1)  # here


def after_a_swap(x: Array[i32], y: MutArray[i32]):
    for _ in range(2):
        y[0] = x[0]  # here
        x, y = y, x


@pytest.mark.parametrize("function", [directly, through_a_view, atomically, after_a_swap], ids=name_of)
def test_a_write_to_a_shared_borrow_is_refused(function):
    error = refusal(function, i32([0, 1]), i32([0, 1]), error=rt.OwnershipError)
    assert error.lines == [marked_line(function), function.__code__.co_firstlineno]
    assert "`x`" in str(error)


def test_reading_from_either_is_fine():
    def either(flag, x: Array[i32], y: MutArray[i32]):
        y[1] = (x if flag else y)[0]

    y = i32([3, 0])
    run_once(either, True, np.broadcast_to(i32(7), 1), y)
    assert y[1] == 7
