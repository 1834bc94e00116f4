import numpy as np
import pytest

import rutile as rt
from rutile import block, thread


@rt.kernel(block=64)
def interleaved(x, size: rt.Const[int], skipped):
    data, t, step = block.shared(size, rt.i64), thread.idx.x, 1
    if t < size:
        data[t] = x[t]
    while step < 64:
        block.sync()
        step *= 2
        if step == skipped:
            break
        if t % step == 0:
            data[t] += data[t + step // 2]
    for level in range(3):
        if level == 1:
            continue
        if t == 0:
            x[level] = data[0]


def test_checks_that_hold_in_each_turn_go():
    for skipped, wanted in [(0, 64), (8, 4)]:
        x = np.ones(64, int)
        assert interleaved[1].check(x, 64, skipped)["bounds"].status == "checked at launch"
        interleaved[1](x, 64, skipped)
        assert x[:3].tolist() == [wanted, 1, wanted]


def test_one_that_fails_in_some_turn_stays():
    with pytest.raises(IndexError, match="index 63 is out of bounds"):
        interleaved[1](np.ones(64, int), 63, 0)
