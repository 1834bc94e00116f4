"""Arrays of records, and reshaped views."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Const, MutArray, atomic, block, f32, grid, i32, thread
from tests.prove.verdicts import assert_safe, assert_twins, zeros


class Point(NamedTuple):
    x: f32
    y: f32


@dataclass
class Node:
    pos: Point
    head: i32
    tail: i32


def nodes():
    return np.zeros(16, rt.dtype(Node))


def test_fields_race_one_by_one_and_reports_name_them():
    def neighbours(a: MutArray[Node], bug: Const[bool]):
        i = thread.index_1d()
        other = a[(i + 1) % len(a)].pos
        a[i].head = other.x
        if bug:
            a[i].pos.x = 1

    error = assert_twins(neighbours, nodes(), error=rt.RaceError)
    assert "].pos.x` and thread" in str(error)


def test_what_one_field_was_given_says_nothing_of_another():
    def published(out, bug: Const[bool]):
        shared, t = block.shared(1, Node), thread.idx.x
        if t == 0:
            shared[0].tail = 0
            shared[0].head = 8 * block.idx.x
        block.sync()
        out[(shared[0].tail if bug else shared[0].head) + t] = 1

    assert_twins(published, zeros())


def test_each_field_is_a_counter_of_its_own():
    def tickets(a: MutArray[Node], out, bug: Const[bool]):
        out[atomic.add(a["head"], 0, 1)] = 1
        out[atomic.add(a["tail" if bug else "head"], 0, 1)] = 2

    counters = nodes()
    counters["tail"] = 1
    assert_twins(tickets, counters, zeros())


def test_a_field_that_nobody_writes_is_the_same_for_all():
    def waits(a: MutArray[Node]):
        a[thread.index_1d()].head = 1
        for _ in range(a[0].tail):
            block.sync()

    assert_safe(waits, nodes())


def flattened(out, bug: Const[bool]):
    flat = out.reshape(-1)
    for i in grid.stride(len(flat)):
        flat[i // 2 if bug else i] += 1


def folded(out, bug: Const[bool]):
    rows = out[0].reshape(-1, len(out))
    for r in range(0 if bug else block.idx.x, len(rows), grid.dim.x):
        for c in range(thread.idx.x, rows.shape[1], block.dim.x):
            rows[r, c] += 1


def refolded(out, bug: Const[bool]):
    other = out.reshape(out.shape[::-1])
    for r in range(0 if bug else block.idx.x, len(other), grid.dim.x):
        for c in range(thread.idx.x, other.shape[1], block.dim.x):
            other[r, c] += 1


def in_pairs(out, bug: Const[bool]):
    pairs = out.reshape(-1, 2)
    if (i := thread.index_1d()) < len(pairs):
        pairs[i, 0] = pairs[i + bug, 1] = 1
        pairs[i, 1] = 2


def transposed(out, bug: Const[bool]):
    flat = out.T.ravel()
    for i in grid.stride(len(flat)):
        flat[i & ~1 if bug else i] += 1


@pytest.mark.parametrize("function", [flattened, folded, refolded, in_pairs, transposed])
def test_reshaped_views(function):
    assert_twins(function, zeros(6, 12))


def test_three_axes_flattened():
    assert_twins(flattened, zeros(3, 4, 5))
