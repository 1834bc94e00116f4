import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, i32, thread


def running(step):
    total = thread.local(1, i32)
    while True:
        total[0] += step
        yield total[0]


def test_an_allocation_belongs_to_the_call_that_made_the_generator():
    @rt.kernel(block=1)
    def pairs(out):
        for k, a, b in zip(range(3), running(1), running(10), strict=False):
            out[k] = a + b

    out = np.zeros(3, i32)
    pairs[1](out)
    assert out.tolist() == [11, 22, 33]


def test_barriers_in_a_generator_and_its_consumer():
    def tiles(x, skip):
        tile = block.shared(4, i32)
        for k in range(len(x)):
            if k != skip:
                tile[thread.idx.x] = x[k, thread.idx.x]
                block.sync()
                yield tile
                block.sync()

    @rt.kernel(block=4)
    def total(x, spread, out):
        for first, second in zip(tiles(x, thread.idx.x * spread), tiles(x[:, ::-1], 0), strict=True):
            out[thread.idx.x] += sum([first[k] * second[0] for k in range(4)]) + block.sum(1)

    x, out = np.arange(16, dtype=i32).reshape(4, 4), np.zeros(4, i32)
    total[1](x, 0, out)
    assert out.tolist() == [sum(row.sum() * row[-1] + 4 for row in x[1:])] * 4
    with pytest.raises(rt.DivergenceError, match="waits in turn 1 of the loop"):
        total[1](x, 1, out)


def test_unsafe_stays_on_its_side_of_a_yield():
    def handed_over(flag, x):
        with rt.unsafe("the flag orders the threads"):
            while atomic.load(flag, 0, order="acquire") != thread.idx.x:
                pass
            yield
            x[0] += 1
            atomic.add(flag, 0, 1, order="release")

    @rt.kernel(block=2)
    def take_turns(flag, x, also: bool):
        for _ in handed_over(flag, x):
            if also:
                x[1] += 1

    def waives():
        with rt.unsafe("it is never resumed"):
            yield

    @rt.kernel(block=1)
    def abandons():
        next(waives())
        rt.ptx("exit;", fallback=lambda: None)

    x = np.zeros(2, i32)
    take_turns[1](np.zeros(1, i32), x, False)
    assert x.tolist() == [2, 0]
    with pytest.raises(rt.RaceError, match="only if both are inside"):
        take_turns[1](np.zeros(1, i32), x, True)
    with pytest.raises(rt.CompileError, match=r"needs `rt\.unsafe`"):
        abandons[1]()
