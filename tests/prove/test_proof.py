import itertools
import json

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Ascending, MutArray, atomic, i32, thread
from rutile.compiler import pipeline
from rutile.prove.proof import Proof

ORDER = (2, 0, 3, 1)


def rows(out: MutArray[i32], n: i32, ld: i32):
    row, column = thread.index_2d()
    if column < n:
        out[i32(row) * ld + i32(column)] = 1


def pieces(out: MutArray[i32], n: i32, ld: i32):
    i = thread.index_1d()
    out[i // n * ld + i % n] = 1


def shuffled(out: MutArray[i32], n: i32, ld: i32):
    i = thread.index_1d()
    out[i32(i // 4) * 4 + ORDER[i % 4] + n * ld] = 1


def segments(starts: Ascending[i32], out: MutArray[i32], n: i32, ld: i32):
    i = thread.index_1d()
    for k in range(starts[i], starts[i + 1]):
        out[i32(k) * ld] = n


def appends(x: Array[i32], count: MutArray[i32], out: MutArray[i32], n: i32, ld: i32):
    if x[thread.index_1d()] > n:
        out[atomic.add(count, 0, 1) + ld] = 1


NUMBERS = [-(2**31), -5, -1, 0, 1, 2, 7, 8, 9, 15, 16, 17, 1000, 2**16, 2**27, 2**30, 2**31 - 1]


@pytest.fixture(params=[rows, pieces, shuffled, segments, appends])
def proved(request, monkeypatch):
    """A proof, and the numbers of its launch, of which the last two are `n` and `ld`."""
    made, prove, function = [], pipeline.prove, request.param
    monkeypatch.setattr(pipeline, "prove", lambda *args: made.append((prove(*args), args[-1])) or made[-1][0])
    arrays = [np.zeros(1024, i32) for _ in range(function.__code__.co_argcount - 2)]
    launch = rt.kernel(function, block=(8, 4))[2, 2] if function is rows else rt.kernel(function, block=32)[2]
    launch.check(*arrays, 8, 16)
    return made[0]


def test_a_proof_is_the_same_after_a_trip_through_json(proved):
    proof, numbers = proved
    saved = Proof.from_data(json.loads(json.dumps(proof.as_data())))
    assert (saved.tickets, saved.preconditions) == (proof.tickets, proof.preconditions)
    launches = [[*numbers[:-2], *pair] for pair in itertools.product(NUMBERS, repeat=2)]
    coverages = list(map(proof.cover, launches))
    assert list(map(saved.cover, launches)) == coverages
    assert any(coverages)
    assert not all(coverages)


@pytest.mark.parametrize("free", [[-1], [-2, -1]])
def test_every_launch_within_reach_is_covered(proved, free):
    proof, numbers = proved
    reach, limit = proof.reach(numbers, [len(numbers) + at for at in free]), proof.cover(numbers).entry_limit
    assert reach
    choices = [
        [n for n in (*NUMBERS, low, high) if low <= n <= high and -(2**31) <= n < 2**31] for low, high in reach.values()
    ]
    for moved in itertools.product(*choices):
        launch = dict(enumerate(numbers)) | dict(zip(reach, moved, strict=True))
        coverage = proof.cover(list(launch.values()))
        assert coverage
        assert (coverage.entry_limit or 2**64) >= (limit or 2**64)
    assert all(low <= numbers[at] <= high and low < high for at, (low, high) in reach.items())
