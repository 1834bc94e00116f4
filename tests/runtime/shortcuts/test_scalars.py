import itertools
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rutile as rt
from rutile import Array, MutArray, block, f32, thread
from rutile.devices.script import Script
from rutile.optimize.launch_test import OPERATIONS, LaunchTest
from rutile.runtime.shortcuts.scalars import Residue


@rt.kernel(block=4)
def window(x: Array[f32], offset: int, out: MutArray[f32]):
    out[offset + thread.idx.x] = x[offset + thread.idx.x]


def test_an_offset_that_changes_at_every_launch(arrays, plans, kind):
    x, out = arrays(range(1, 201)), arrays([0] * 200)
    launch = window.options()[1]
    for offset in range(197):
        launch(x, offset, out)
    assert arrays.read(out) == arrays.read(x)
    assert len(plans) < 10
    for offset in (197, -1, 2**32, 2**63 - 2):
        launch(x, 196, out)
        with pytest.raises(IndexError):  # noqa: PT012
            launch(x, offset, out)
            rt.synchronize()


def test_a_precondition_of_the_proof(arrays, plans, kind):
    @rt.kernel(block=(4, 2))
    def rows(out: MutArray[f32], width: int, pitch: int):
        row, col = thread.index_2d()
        if col < width:
            out[row * pitch + col] = 1

    out = arrays([0] * 64)
    for width, extra in itertools.product((2, 3, 4), range(30)):
        rows[1](out, width, width + extra)
    assert len(plans) < 10
    with pytest.raises(rt.RaceError):
        rows[1](out, 4, 3)


def test_a_scalar_that_sizes_shared_memory(arrays, warm):
    @rt.kernel(block=1)
    def measure(count: int, out):
        out[0] = len(block.shared(count, f32, fill=0))

    launch = warm(measure[1], 4, out := arrays([0]))
    for count in (5, 6, 7, 4):
        launch(count, out)
        assert arrays.read(out) == [count]
    with pytest.raises(rt.LaunchError, match="limit"):
        launch(2**20, out)


def sums(registers):
    product = st.lists(st.integers(0, registers - 1), max_size=2).map(tuple)
    return st.lists(st.tuples(st.integers(-4, 4), product), max_size=3).map(tuple)


@given(
    st.tuples(st.sampled_from(list(OPERATIONS)), sums(3), sums(3)), st.lists(sums(4), max_size=2), st.integers(-3, 9)
)
def test_what_is_left_of_a_launch_test_agrees_with_it(operation, slacks, fixed):
    test, launches = LaunchTest((0, 1, 2, operation), tuple(slacks)), list(itertools.product(range(-6, 7), repeat=2))
    if example := next((pair for pair in launches if test.holds([fixed, *pair])), None):
        script = Script()
        variables = script.unpack("args", len(example))
        Residue(script, dict.fromkeys(variables, range(-6, 7))).require(test, [fixed, *variables])
        script.act("pass")
        misses = script.finish().or_else(operator.ne)
        assert [not misses(*pair) for pair in launches] == [test.holds([fixed, *pair]) for pair in launches]
        assert misses(7, 0)
