import pickle

import numpy as np
import pytest

import rutile as rt
from rutile import block, f16, f32, i32, thread, u64, warp
from tests.support import assert_like_python, marked_line, refusal, run_once


def test_assert_shows_its_values():
    def bounded(x, n, big):
        assert x < 1, f"{x:.2f} {{over}} at {(n, n > 0)} of {big} in {'100%'}"  # here

    run_once(bounded, f16(0.5), i32(-3), u64(2**64 - 1))
    fault = refusal(bounded, f16(1.5), i32(-3), u64(2**64 - 1), error=AssertionError)
    assert str(fault).startswith(f"1.50 {{over}} at (np.int32(-3), np.False_) of {2**64 - 1} in 100%\n")
    assert fault.line == marked_line(bounded)


def test_assert_without_a_message_quotes_its_test():
    def positive(x):
        assert x > 0

    assert "assertion failed: x > 0" in str(refusal(positive, 0, error=AssertionError))


class OutOfRange(LookupError):
    def __init__(self, low, high):
        super().__init__(low, high)


def sign(x):
    if x > 0:
        result = 1
    elif x < 0:
        result = -1
    else:
        raise OutOfRange("no sign")
    return result


def test_raise_ends_a_path_and_names_the_class():
    assert_like_python(sign, f32([-2, 3]))
    fault = refusal(lambda x: (sign(x), None)[1], f32(0), error=OutOfRange)
    copy = pickle.loads(pickle.dumps(fault))
    assert isinstance(copy, OutOfRange)
    assert isinstance(copy, rt.KernelFault)
    assert (str(copy), copy.line) == (str(fault), fault.line)


def test_raise_releases_the_threads_that_wait():
    @rt.kernel(block=96)
    def picky(out):
        if thread.idx.x % 7 == 3:
            raise ValueError
        value = warp.shuffle_xor(thread.idx.x, 1)
        block.sync()
        out[thread.idx.x] = value

    with pytest.raises(ValueError, match="ValueError") as caught:
        picky[1](np.zeros(96, i32))
    assert caught.value.thread[0] % 7 == 3
