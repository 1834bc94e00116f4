import numpy as np
import pytest

import rutile as rt
from rutile import block, grid, thread
from tests.support import marked_line


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def status(launch, *args):
    """The ledger's, which the code must bear out."""
    found = launch.check(*args)["bounds"].status
    assert ("[IndexError]" in launch.compile(*args).ir) == (found == "checked at run time")
    return found


def guarded(x, n):
    if (i := thread.index_1d()) < len(x):
        x[i] = 1


def returns_early(x, n):
    i = thread.index_1d()
    if i == 0 or i >= len(x):
        return
    x[i] = x[i] if not 0 <= i - 1 < len(x) else 2


def keeps_a_flag(x, n):
    i = thread.index_1d() - 3
    inside = 0 <= i < len(x)
    if inside and n:
        x[i] = 1


def strides(x, n):
    for i in grid.stride(len(x)):
        x[i] = 1


def strides_by_hand(x, n):
    i = thread.index_1d()
    while i < len(x):
        x[i] = 1
        i += grid.dim.x * block.dim.x


def stops_at_the_least(x, n):
    i = thread.index_1d()
    while i < min(n, len(x)):
        x[i] = 1
        i += grid.dim.x * block.dim.x


def clamps(x, n):
    if thread.index_1d() == 0 and len(x):
        x[min(max(n, 0), len(x) - 1)] = x[(n + thread.idx.x) % len(x)]


def searches(x, n):
    low, high = 0, len(x)
    while low < high and thread.index_1d() == 0:
        middle = (low + high) // 2
        if x[middle] < n:
            low = middle + 1
        else:
            high = middle


def halves(x, n):
    tile, t, step = block.shared(256, rt.f32, fill=1), thread.idx.x, 128
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        block.sync()
        step //= 2


def takes_turns(x, n):
    tiles, now = block.shared((2, 256), rt.f32, fill=1), 0
    for _ in range(n):
        tiles[1 - now, thread.idx.x] = tiles[now, thread.idx.x ^ 5]
        block.sync()
        now ^= 1


@pytest.mark.parametrize(
    "function",
    [
        guarded,
        returns_early,
        keeps_a_flag,
        strides,
        strides_by_hand,
        stops_at_the_least,
        clamps,
        searches,
        halves,
        takes_turns,
    ],
)
def test_the_path_implies_these_checks(function):
    assert status(rt.kernel(function).over(1000), ramp(1000), 7) == "proved"


@rt.kernel
def add(a, b, out):
    if (i := thread.index_1d()) < len(out):
        out[i] = a[i] + b[i]  # here


def test_a_hoisted_check_comes_back_for_a_launch_that_fails_its_test():
    launch, out = add.over(1000), ramp(1000)
    for length in (1000, 999, 2000, 0, 1000):
        a, b = ramp(1000), ramp(length)
        if length >= 1000:
            assert status(launch, a, b, out) == "checked at launch"
            assert "out.shape[0] <= b.shape[0]" in launch.check(a, b, out)["bounds"].detail
            launch(a, b, out)
            np.testing.assert_array_equal(out, 2 * a)
        else:
            assert status(launch, a, b, out) == "checked at run time"
            assert launch.check(a, b, out)["bounds"].detail == f"on line {marked_line(add)}"
            with pytest.raises(IndexError, match=f"with size {length}"):
                launch(a, b, out)


def unguarded(x, n):
    x[thread.index_1d()] = 1


def flat(x, n):
    row, col = divmod(thread.index_1d(), 16)
    if row < n and col < 10:
        x[row * 10 + col] = 1


def reshaped(x, n):
    if (i := thread.index_1d()) < 10 * n:
        x[i % n * 10 + i // n] = 1


def tiled(x, n):
    if block.idx.x == 0:
        for first in range(0, n, 256):
            x[first + thread.idx.x] = 1


def paced(x, n):
    at = thread.index_1d()
    for _ in range(n):
        if thread.index_1d() == 0:
            x[at] = 1
        at += 10


def shifted(x, n):
    if (i := thread.index_1d()) < 100:
        x[i + n] = 1


@pytest.mark.parametrize(
    ("function", "n", "needed"),
    [(unguarded, 0, 512), (flat, 30, 300), (reshaped, 30, 300), (tiled, 300, 512), (paced, 5, 41), (shifted, 9, 109)],
)
def test_a_test_at_launch_is_exact_for_these(function, n, needed):
    launch = rt.kernel(function)[2]
    assert status(launch, ramp(needed), n) == "checked at launch"
    launch(ramp(needed), n)
    whole = np.zeros(needed, np.float32)
    assert status(launch, whole[:-1], n) == "checked at run time"
    with pytest.raises(IndexError):
        launch(whole[:-1], n)
    assert whole[-1] == 0


@pytest.mark.parametrize("n", [-1, 2**63 - 50, -(2**63)])
def test_an_offset_that_is_negative_or_wraps_faults_after_one_that_did_not(n):
    launch = rt.kernel(shifted)[1]
    launch(ramp(200), 9)
    with pytest.raises(IndexError):
        launch(ramp(200), n)


def test_a_guard_on_a_number_that_wraps_implies_nothing():
    @rt.kernel
    def wraps(x, out):
        i = thread.index_1d()
        if rt.u8(i) < len(x) and i < len(out):
            out[i] = x[i]

    assert status(wraps[1], ramp(256), ramp(512)) == "proved"
    with pytest.raises(IndexError):
        wraps[2](ramp(256), ramp(512))


def test_loaded_indices_keep_their_checks_unless_guarded():
    @rt.kernel
    def gather(x, index, out, careful: rt.Const[bool]):
        if (i := thread.index_1d()) < len(out) and (not careful or 0 <= index[i] < len(x)):
            out[i] = x[index[i]]  # here

    args = ramp(10), np.array([3, 10], np.int32), ramp(2)
    assert status(gather[1], *args, True) == "checked at launch"
    assert gather[1].check(*args, False)["bounds"].detail == f"on line {marked_line(gather)}"
    with pytest.raises(IndexError, match="index 10"):
        gather[1](*args, False)


def test_a_guard_on_memory_that_changes_implies_nothing():
    @rt.kernel(block=1)
    def stale(index, x):
        if 0 <= index[0] < len(x):
            index[0] += 100
            x[index[0]] = 1

    with pytest.raises(IndexError):
        stale[1](np.zeros(1, np.int64), ramp(10))


def test_a_failed_check_is_no_fact_for_the_next():
    @rt.kernel(block=32)
    def twice(x, n):
        first = x[thread.idx.x + n]
        block.sync()
        x[thread.idx.x + n] = first + 1

    whole = np.zeros(64, np.float32)
    with pytest.raises(IndexError):
        twice[1](whole[:40], 16)
    assert not whole[40:].any()


def test_a_loop_that_skips_its_update_is_not_taken_to_keep_pace():
    @rt.kernel(block=1)
    def skips(flags, x):
        at = len(x) + 3
        for k in range(4):
            if flags[k]:
                continue
            at -= 1
        x[at] = 1

    skips[1](np.zeros(4, bool), ramp(5))
    with pytest.raises(IndexError):
        skips[1](np.array([0, 1, 0, 0], bool), ramp(5))


def test_an_assertion_on_the_launch_costs_nothing_while_it_holds():
    @rt.kernel
    def insists(x, n):
        assert len(x) == n
        x[thread.index_1d()] = 1 // n

    assert "check" not in insists[1].compile(ramp(256), 256).ir
    insists[1](ramp(256), 256)
    with pytest.raises(AssertionError):
        insists[1](ramp(256), 257)


def test_the_conditions_are_in_their_simplest_terms():
    @rt.kernel(block=32)
    def sums(x, out, width):
        for tile in range(rt.cdiv(len(x), 32)):
            out[thread.idx.x] += x[32 * tile + thread.idx.x] * x[width * thread.idx.x]

    conditions = sums[1].check(ramp(64), ramp(32), 2)["bounds"].detail.split(": ")[1].split("; ")
    assert {"32 * ((x.shape[0] + 31) // 32) <= x.shape[0]", "0 <= width"} <= set(conditions)
    sums[1](ramp(64), ramp(32), 2)
    with pytest.raises(IndexError, match="index 65"):
        sums[1](ramp(65), ramp(32), 2)


def test_remainders_of_remainders_stay_small():
    @rt.kernel(block=1)
    def euclid(x, a, b):
        for _ in rt.unroll(range(44)):
            a, b = b, a % b
        x[b] = a

    x = np.zeros(2, int)
    euclid[1](x, 2971215073, 1836311903)
    assert x.tolist() == [0, 2]
