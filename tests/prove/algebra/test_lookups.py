import random

import numpy as np
import pytest

import rutile as rt
from rutile import Const, block, thread
from tests.prove.verdicts import assert_safe, assert_twins, assert_unsafe, launch_of, zeros

SHUFFLED = (3, 6, 0, 7, 1, 5, 2, 4)
REPEATS = (3, 6, 0, 7, 1, 5, 2, 6)
CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
PAIRS = tuple((index % 2, place) for index, place in enumerate(SHUFFLED))
LARGE = tuple(random.Random(1).sample(range(4096), 4096))
SMALL_STEPS = tuple(number % 4 for number in LARGE)


def permute(out, bug: Const[bool]):
    out[8 * block.idx.x + (REPEATS if bug else SHUFFLED)[thread.idx.x]] = 1


def permute_by_a_column(out, bug: Const[bool]):
    out[8 * block.idx.x + PAIRS[thread.idx.x][0 if bug else 1]] = 1


def permute_those_in_range(out, bug: Const[bool]):
    if (i := thread.index_1d()) < 8:
        out[(REPEATS if bug else SHUFFLED)[i]] = 1


def upsample(out, bug: Const[bool]):
    for k in range(len(CORNERS)):
        row, column = CORNERS[k]
        out[32 * (2 * block.idx.x + row) + (1 if bug else 2) * thread.idx.x + column] = k


def permute_by_a_large_table(out, bug: Const[bool]):
    if (i := thread.index_1d()) < len(LARGE):
        out[LARGE[i // 2 if bug else i]] = 1


def step_by_a_large_table(out, bug: Const[bool]):
    i = thread.index_1d()
    out[i * (1 if bug else 4) + SMALL_STEPS[i % 4096]] = 1


@pytest.mark.parametrize(
    "function",
    [permute, permute_by_a_column, permute_those_in_range, upsample, permute_by_a_large_table, step_by_a_large_table],
)
def test_a_tables_entries_are_known(function):
    assert_twins(function, zeros(4096))


def test_a_table_may_decide_on_a_barrier():
    def waits(out, table):
        if table[thread.idx.x] < 8:
            block.sync()

    assert_safe(lambda out: waits(out, SHUFFLED), zeros())
    diverges = {"error": rt.DivergenceError, "found": rt.DivergenceError}
    assert_unsafe(lambda out: waits(out, (*SHUFFLED[:7], 8)), zeros(), **diverges)


def test_an_index_past_the_table_is_a_fault_and_no_race():
    launch = launch_of(permute, block=16, grid=1)
    with pytest.raises(IndexError):
        launch(np.zeros(16), False)
