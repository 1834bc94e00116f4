"""Checks verdicts against the sanitizer, so that a test of the prover also shows its kernel to be what it claims."""

import copy

import numpy as np
import pytest

import rutile as rt


def zeros(*shape, dtype=rt.i32):
    return np.zeros(shape or 1024, dtype)


def launch_of(function, block=8, grid=2, cluster=1):
    return rt.kernel(function, block=block, cluster=cluster)[grid]


def assert_safe(function, *args, **shape):
    launch = launch_of(function, **shape)
    ledger = launch.check(*args)
    assert ledger["races"].status == ledger["barriers"].status == "proved"
    with rt.device("sanitizer"):
        launch(*copy.deepcopy(args))
    return ledger


def assert_unsafe(function, *args, error=(rt.RaceError, rt.UnprovedError), found=rt.RaceError, **shape):
    launch = launch_of(function, **shape)
    with rt.device("sanitizer"), pytest.raises(found):
        launch(*copy.deepcopy(args))
    with pytest.raises(error) as caught:
        launch.check(*args)
    return caught.value


def assert_diverges(function, *args, **shape):
    return assert_unsafe(function, *args, error=rt.DivergenceError, found=rt.DivergenceError, **shape)


def assert_twins(function, *args, **options):
    """The function's last parameter is a `Const[bool]` that puts a race in it."""
    shape = {name: options[name] for name in ("block", "grid", "cluster") if name in options}
    assert_safe(function, *args, False, **shape)
    return assert_unsafe(function, *args, True, **options)
