"""Each kernel here takes a matrix to read and one to write, and most a constant that says what is wrong with them."""

import numpy as np
import pytest

import rutile as rt
from rutile import f16
from rutile import tensor_core as tc

SMALL = tc.Layout((8, 8), f16)


def check(function, *args, block=32, grid=1, cluster=1, shape=(512, 64)):
    launch = rt.kernel(function, block=block, cluster=cluster)[grid]
    return launch.check(np.zeros(shape, f16), np.zeros(shape, f16), *args)


def assert_proved(function, *args, **options):
    ledger = check(function, *args, **options)
    assert ledger["races"].status == ledger["barriers"].status == "proved"
    return ledger


def assert_refused(error, words, function, *args, **options):
    """The error must point first at the user's own code."""
    with pytest.raises(error, match=words) as caught:
        check(function, *args, **options)
    assert str(caught.value).split("--> ")[1].startswith(function.__code__.co_filename)
    return caught.value
