import pytest

import rutile as rt
from tests.support import HEADER

SOURCE = f"""{HEADER}
import types

SCALE, settings, TABLE, weights = 2, types.SimpleNamespace(offset=1), [0], None

def helper(x, extra=0):
    return x + extra

def other(x, extra=0):
    return -x

def make():
    captured = 0
    def change(value):
        nonlocal captured
        captured = value
    @rt.kernel(block=1)
    def kernel(out):
        out[0] = abs(helper(weights[0])) * SCALE + settings.offset + TABLE[0] + captured
    return kernel, change
"""


def test_whatever_the_kernel_read_from_the_host(arrays, warm, plans, import_source):
    module, out = import_source(SOURCE), arrays([0])
    module.weights = arrays([10])
    kernel, change = module.make()
    changes = [
        (lambda: setattr(module, "SCALE", 3), 31),
        (lambda: setattr(module.settings, "offset", 2), 32),
        (lambda: module.TABLE.insert(0, 100), 132),
        (lambda: change(1000), 1132),
        (lambda: setattr(module, "weights", arrays([20], rt.i32)), 1162),
        (lambda: setattr(module.helper, "__defaults__", (1,)), 1165),
        (lambda: setattr(module, "abs", module.other), 1039),
        (lambda: setattr(module.helper, "__code__", module.other.__code__), 1162),
    ]
    for alter, result in changes:
        launch = warm(kernel.options()[1], out)
        alter()
        launch(out)
        assert arrays.read(out) == [result]

    warm(launch, out)
    module.weights, module.TABLE = arrays([30], rt.i32), list(module.TABLE)
    launch(out)
    assert (arrays.read(out), plans) == ([1192], [])
    del module.SCALE
    with pytest.raises(rt.CompileError, match="`SCALE` is not defined"):
        launch(out)


def test_a_captured_array_must_not_overlap_a_mutable_one(arrays, warm):
    whole = arrays(range(16))
    source = whole[:8]

    @rt.kernel(block=1)
    def copy_first(out):
        out[0] = source[0]

    with pytest.raises(rt.LaunchError, match="shares memory with `source`"):
        warm(copy_first[1], whole[8:])(whole[4:12])
