import re

import pytest

import rutile as rt
from rutile import Array, atomic, block, i32, thread, warp
from tests.prove.verdicts import launch_of, zeros
from tests.support import HEADER, marked_line


def refusal(function, *args, **shape):
    with pytest.raises(rt.SafetyError) as caught:
        launch_of(function, **shape).check(*args)
    return caught.value


def put(tile, t):
    tile[t] = 1  # writes


def reverse(out):
    tile, t = block.shared(8, i32), thread.idx.x
    put(tile, t)
    out[thread.index_1d()] = tile[7 - t]  # reads


def test_a_race_shows_a_real_counterexample_and_both_lines():
    error = refusal(reverse, zeros())
    writer, element, reader = map(
        int, re.search(r"thread (\d) writes `tile\[(\d)\]` and thread (\d) reads", str(error)).groups()
    )
    assert element == writer == 7 - reader
    assert error.lines[:2] == [marked_line(reverse, "# reads"), marked_line(put, "# writes")]
    assert "put a `block.sync()` between them" in str(error)


def test_threads_are_named_in_the_launchs_dimensions():
    def rows(out):
        out[thread.index_2d()[0], thread.idx.x] = 1

    message = str(refusal(rows, zeros(8, 8), block=(2, 2), grid=(2, 2)))
    assert re.search(r"thread \(0, 0\) of block \(\d, 0\) writes `out\[0, 0\]` and thread \(0, 0\) of block", message)


def lost_update(out):
    out[0] += 1


def across_blocks(out):
    out[thread.index_1d()] = 1
    block.sync()
    out[512 + thread.index_1d()] = out[(thread.index_1d() + 1) % 128]


def across_warps(out):
    s = block.shared(64, i32)
    s[thread.idx.x] = 1
    warp.sync()
    out[thread.index_1d()] = s[0]


def lockstep(out):
    s, t = block.shared(64, i32, fill=0), thread.idx.x
    if t < 16:
        s[t] += s[t + 1]


def narrow_scope(out):
    atomic.add(out, 0, 1, scope="block")


def unguarded_key(out):
    if atomic.compare_exchange(out, 0, 0, thread.idx.x) == 0:
        out[1] = 1


def varying_turns(out):
    for _ in range(thread.idx.x):
        block.sum(1)


@pytest.mark.parametrize(
    ("function", "help"),
    [
        (lost_update, "`atomic.add`"),
        (across_blocks, "nothing between blocks"),
        (across_warps, "only the lanes of one warp"),
        (lockstep, "lockstep"),
        (narrow_scope, "default scope"),
        (unguarded_key, "new != expected"),
        (varying_turns, "the same turns"),
    ],
)
def test_the_likely_fix(function, help):
    assert help in str(refusal(function, zeros(), block=64)).partition("= help:")[2]


def test_divergence_is_shown_for_the_launch_in_hand():
    def early(n: int):
        if thread.index_1d() < n:
            block.sum(1)

    assert "threads of a block may miss this collective: thread 0 of block 1 reaches" in str(refusal(early, 11))
    assert "other sizes" not in str(refusal(early, 11))
    assert "other sizes" in str(refusal(early, 16))


def test_no_barrier_is_offered_for_a_race_that_spans_blocks():
    def shift(out):
        out[thread.index_1d()] = out[thread.index_1d() + 1]

    assert "nothing between blocks" in str(refusal(shift, zeros()))
    assert "block.sync()" in str(refusal(shift, zeros(), grid=1))


def test_unproved_says_what_would_help():
    def count(x: Array[i32], bins):
        bins[x[thread.index_1d()]] += 1

    error = refusal(count, zeros(), zeros())
    assert type(error) is rt.UnprovedError
    assert all(word in str(error) for word in ("atomic", "Distinct", "rt.unsafe"))


@pytest.mark.parametrize("device", ["cpu", "sanitizer"])
def test_a_file_as_windows_saves_it(import_source, device):
    source = f"""{HEADER}
@rt.kernel(block=8)
def früh(größe):
\té = "½"; tuile = block.shared(8, i32)
\tif thread.idx.x > größe: return
\té = "½"; block.sync()
@rt.kernel(block=8)
def course():
\té = "½"; carré = block.shared(8, i32); carré[0] = 1
"""
    module = import_source(source.replace("\n", "\r\n").encode("utf-8-sig"), "mon dossier/é.py")
    with rt.device(device), pytest.raises(rt.DivergenceError) as caught:
        module.früh[1](3)
    assert caught.value.lines[0] == 9
    with rt.device(device), pytest.raises(rt.RaceError, match=r"carré\[0\]"):
        module.course[1]()
