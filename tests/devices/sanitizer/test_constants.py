import numpy as np
import pytest

import rutile as rt
from rutile import Const, block, thread
from tests.support import HEADER


def on_both(function, **kwargs):
    outs = {name: np.zeros(1, int) for name in ("cpu", "sanitizer")}
    for name, out in outs.items():
        with rt.device(name):
            rt.kernel(function, block=1)[1](out, **kwargs)
    return [int(out[0]) for out in outs.values()]


def test_a_generators_variable_is_no_constant():
    def hashes(out):
        out[0] = sum((k * 6364136223846793005) >> 60 for k in range(8))

    assert on_both(hashes) == [8, 8]


def test_a_keyword_only_constant():
    def mask(out, *, n: Const[int]):
        out[0] = ((1 << n) - 1) >> 60

    assert on_both(mask, n=64) == [15, 15]


def test_what_an_argument_captures_is_no_constant():
    def store(out, make):
        out[0] = make()

    def shifter(n):
        return lambda: (n << 64) >> 64

    inner = shifter(3)
    assert on_both(store, make=lambda: inner() + 1) == [1, 1]
    assert on_both(lambda out: store(out, inner)) == [3, 3]


def test_a_module_whose_name_only_starts_like_numpys(import_source):
    module = import_source(f"{HEADER}__name__ = 'numpy_helpers'\ndef set_last(x):\n    x[-1] = 3\n")

    def call(out):
        module.set_last(out)

    assert on_both(call) == [3, 3]


def test_a_shared_shape_that_is_no_constant():
    def ragged():
        block.shared(thread.idx.x + 1, rt.i32)[0] = 1

    with rt.device("sanitizer"), pytest.raises(rt.CompileError, match="different shapes"):
        rt.kernel(ragged, block=2)[1]()
