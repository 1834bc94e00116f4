"""Races between accesses that only barriers can order."""

import itertools
import random

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, i32, thread, warp
from tests.support import marked_line


def launch(function, *args, threads=64, blocks=1):
    rt.kernel(block=threads)(function)[blocks](*args)


def race(function, *args, **shape):
    with pytest.raises(rt.RaceError) as caught:
        launch(function, *args, **shape)
    return caught.value


def reverse(out, wait):
    tile = block.shared(64, i32)
    t = thread.idx.x
    tile[t] = t  # write
    wait()
    out[t] = tile[63 - t]  # read


def test_a_barrier_orders_a_block():
    out = np.zeros(64, i32)
    launch(reverse, out, block.sync)
    assert out.tolist() == list(range(63, -1, -1))


@pytest.mark.parametrize("wait", [lambda: None, warp.sync], ids=["nothing", "warp.sync"])
def test_a_race_names_both_lines_both_threads_and_the_element(wait):
    error = race(reverse, np.zeros(64, i32), wait)
    assert error.lines == [marked_line(reverse, "# write"), marked_line(reverse, "# read")]
    assert str(error).startswith(
        "race on `tile[32]`: thread (32, 0, 0) of block (0, 0, 0) writes it and "
        "thread (31, 0, 0) of block (0, 0, 0) reads it"
    )


def test_a_shuffle_orders_nothing():
    def neighbours(out, wait):
        out[0, thread.idx.x] = 1
        wait()
        out[1, thread.idx.x] = out[0, thread.idx.x ^ 1]

    launch(neighbours, np.zeros((2, 64), i32), warp.sync)
    assert "`out[0, " in str(race(neighbours, np.zeros((2, 64), i32), lambda: warp.shuffle_xor(1, 1)))


def test_writes_of_equal_values_race():
    def flag(out):
        out[()] = 1

    assert "`out[()]`" in str(race(flag, np.zeros((), i32)))


def test_a_grid_axis_that_is_not_read_is_pointed_out():
    def fill(out):
        out[thread.index_1d()] = 1

    assert "block.idx.y" in str(race(fill, np.zeros(64, i32), blocks=(1, 2)))


def test_the_same_view_twice_is_one_array():
    def shift(x: Array[i32], out: MutArray[i32], by):
        out[thread.idx.x] = x[(thread.idx.x + by) % 64] + 1

    both = np.zeros(64, i32)
    launch(shift, both, both[:], 0)
    assert both.all()
    assert "race on" in str(race(shift, both, both[:], 1))


def test_views_of_one_array_meet_at_its_elements():
    def transpose(m):
        m.T[::-1][thread.idx.x, 0] = m[0][1:][thread.idx.x % 2]

    assert "`m[0, 2]`" in str(race(transpose, np.zeros((2, 3), i32), threads=2))


def test_accesses_inside_the_library_are_shown_at_the_users_line():
    def total(x):
        if thread.idx.x:
            x[:] = 0  # write
        else:
            x[0] = 0 if sum(x) else x[0]  # read

    error = race(total, np.zeros(3, i32), threads=2)
    assert sorted(error.lines) == [marked_line(total, "# write"), marked_line(total, "# read")]


READ, WRITE, LOAD, ADD, BLOCK_LOAD, BLOCK_ADD = range(1, 7)
ACTORS = [(b, t) for b in range(2) for t in (0, 1, 32)]


@rt.kernel(block=33)
def play(script, waits, cell):
    for step in range(len(waits)):
        kind = script[step, block.idx.x, thread.idx.x]
        if kind == READ:
            cell[0]
        elif kind == WRITE:
            cell[0] = 1
        elif kind in (LOAD, BLOCK_LOAD):
            atomic.load(cell, 0, scope="device" if kind == LOAD else "block")
        elif kind:
            atomic.add(cell, 0, 1, scope="device" if kind == ADD else "block")
        if waits[step] == "block":
            block.sync()
        elif waits[step] == "warp":
            warp.sync()


def pair_races(first, second, waits):
    (step, b, t, kind), (later, other_b, other_t, other_kind) = first, second
    kinds, between = {kind, other_kind}, waits[step:later]
    if b == other_b and (t == other_t or "block" in between or ("warp" in between and t // 32 == other_t // 32)):
        return False
    are_safe_atomics = kinds <= {LOAD, ADD} or (b == other_b and not kinds & {READ, WRITE})
    return bool(kinds & {WRITE, ADD, BLOCK_ADD}) and not are_safe_atomics


def test_it_finds_a_race_exactly_when_some_pair_of_accesses_is_one():
    chance, outcomes = random.Random(0), []
    for _ in range(600):
        waits = tuple(chance.choices(["", "warp", "block"], k=4))
        actors = ACTORS[: chance.choice([3, 6])]
        common, rare = chance.choice([READ, LOAD, ADD, BLOCK_ADD]), range(1, 7)
        places = sorted(chance.sample([(step, *actor) for step in range(4) for actor in actors], chance.randint(2, 6)))
        accesses = [(*place, common if chance.random() < 0.7 else chance.choice(rare)) for place in places]
        script = np.zeros((4, 2, 33), i32)
        for *place, kind in accesses:
            script[*place] = kind
        try:
            play[2](script, waits, np.zeros(1, i32))
            outcomes.append(False)
        except rt.RaceError:
            outcomes.append(True)
        expected = any(pair_races(*pair, waits) for pair in itertools.combinations(accesses, 2))
        assert outcomes[-1] == expected, (accesses, waits)
    assert 0.2 < np.mean(outcomes) < 0.8
