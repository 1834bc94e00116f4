"""Any grouping must give the same bytes, whether or not it would be chosen."""

import numpy as np
import pytest

import rutile as rt
from rutile import grid, thread
from rutile.optimize.coarsening.choosing import Chooser
from rutile.optimize.coarsening.groups import Grouping
from tests.optimize.coarsening.kernels import CASES, add, padded
from tests.optimize.coarsening.running import Twins
from tests.optimize.vectors.comparing import optimised, placed

SHAPES = {
    1: [(2,), (256,), (1000,), (1001,), (2503,)],
    2: [(2, 4), (9, 132), (32, 64), (37, 300), (11, 67)],
    3: [(3, 7, 70), (4, 4, 64)],
}


@pytest.fixture
def force(monkeypatch):
    return lambda grouping: monkeypatch.setattr(Chooser, "best", lambda chooser: chooser.fuse(grouping, width=8))


@pytest.mark.parametrize(
    ("name", "block", "grouping"),
    [
        ("add", 96, Grouping(8)),
        ("branches", 256, Grouping(4)),
        ("masked", 20, Grouping(4)),
        ("masked", 32, Grouping(2, is_spaced=True)),
        ("neighbours", 64, Grouping(4)),
        ("strided", 32, Grouping(4, shares=8)),
        ("strided_by_hand", 64, Grouping(4)),
        ("coordinates", (8, 2, 2), Grouping(2, rows=2)),
        ("coordinates", (12, 3, 1), Grouping(4, is_spaced=True)),
        ("unflattened", 128, Grouping(4)),
        ("flattened", (16, 16), Grouping(4)),
        ("stencil", (12, 6), Grouping(4, rows=2)),
        ("transpose", (32, 8), Grouping(2, rows=4)),
        ("matmul", (16, 16), Grouping(4, rows=2)),
    ],
)
def test_tails_and_borders(force, name, block, grouping):
    force(grouping)
    case = CASES[name]
    twins = Twins(case.function, block)
    for shape in SHAPES[case.rank]:
        assert twins.is_coarsened(shape, case.arguments(shape), case.blocks)


def test_in_place_and_on_a_grid_that_is_too_small_or_too_large():
    twins, x, y = Twins(add, 64), padded((1000,)), padded((1000,), seed=1)
    for blocks in (1, 7, 16, 41):
        assert twins.is_coarsened((1000,), [x, y, x], blocks)


def gather(x, index, out):
    row, col = thread.index_2d()
    if row < out.shape[0] and col < out.shape[1]:
        out[row, col] = 1
        if (at := index[row, col]) != 0:
            assert at != 1001, "a marked index"
            if at == 1002:
                raise ValueError(f"{at} at {col}")
            out[row, col] = x[at]


def unguarded(x, out):
    out[thread.index_1d()] = x[thread.index_1d()]


def strided_gather(x, index, out):
    for i in grid.stride(len(out)):
        out[i] = x[index[i]]


def run_and_wait(launch, arguments):
    launch(*arguments)
    rt.synchronize()


def assert_same_fault(twins, shape, arguments, blocks=None):
    faults = []
    for launch in twins.launches(shape, blocks):
        wholes, given = placed(arguments)
        with pytest.raises(rt.KernelFault) as caught:
            run_and_wait(launch, given)
        faults.append((type(caught.value), str(caught.value), caught.value.thread, caught.value.block))
    assert faults[0] == faults[1]
    out = arguments[-1]
    after = [*wholes][-1].numpy().view(out.whole.dtype).reshape(out.whole.shape)
    after[out.index] = out.whole[out.index]
    np.testing.assert_array_equal(after, out.whole)
    assert twins.reshapes(optimised(launch, given))


@pytest.mark.parametrize("grouping", [Grouping(4, rows=2), Grouping(2, is_spaced=True)])
def test_a_fault_names_the_users_thread(force, grouping):
    force(grouping)
    twins, shape = Twins(gather, (16, 4)), (11, 203)
    for place, bad in [((0, 0), -1), ((5, 77), 50), ((6, 162), 1001), ((9, 35), 1002), ((10, 202), 2**30)]:
        index = padded(shape, np.int32, low=0, high=50)
        index.whole[index.index][place] = bad
        assert_same_fault(twins, shape, [padded((50,)), index, padded(shape)])


def test_the_last_thread_of_a_group_is_out_of_bounds():
    twins = Twins(unguarded, 64)
    for lengths in [(319, 320), (320, 319)]:
        assert_same_fault(twins, (320,), [padded((length,)) for length in lengths])


def test_a_thread_reports_the_first_of_its_turns_that_fail(force):
    force(Grouping(4))
    index = padded((5000,), np.int32, low=0, high=50)
    index.whole[index.index][70 + 96 :: 96] = np.arange(100, 151)
    assert_same_fault(Twins(strided_gather, 32), (5000,), [padded((50,)), index, padded((5000,))], blocks=3)


def test_turns_that_overlap_through_an_inner_loop_keep_their_order():
    def smear(x, out):
        for j in range(thread.idx.x, len(x), 128):
            for k in range(0, 256, 128):
                out[j + k] = x[j]

    Twins(smear, 128).compare((4096,), [padded((4096,)), padded((4224,))], blocks=1)


def test_a_range_whose_span_does_not_fit_an_int():
    def count(out):
        if (i := thread.index_1d()) < len(out):
            for _ in range(-(2**62), 2**62, 2**61):
                out[i] += 1

    assert Twins(count, 128).is_coarsened((1000,), [padded((1000,))])
