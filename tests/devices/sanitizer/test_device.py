"""The launch contract on the sanitizer, and the arrays that a kernel finds for itself."""

from types import SimpleNamespace

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Ascending, MutArray, bf16, c64, f32, i32, thread, u8
from tests.support import marked_line, refusal, run_once

SHARED = np.zeros(2, i32)
PAIR = (1, [SHARED])
TABLE = {"it": SHARED}
SETTINGS = SimpleNamespace(inner=SimpleNamespace(array=SHARED))


def through_a_closure(array):
    return lambda: array


@pytest.mark.parametrize(
    "find",
    [
        lambda: SHARED,
        lambda: PAIR[1][0],
        lambda: TABLE["it"],
        lambda: SETTINGS.inner.array,
        lambda array=SHARED: array,
        through_a_closure(SHARED[:]),
    ],
    ids=["global", "tuple", "mapping", "attribute", "default", "closure"],
)
def test_captured_arrays_are_tracked(find):
    @rt.kernel(block=2)
    def shift(find, x: Array[i32]):
        find()[thread.idx.x] = x[1 - thread.idx.x]

    SHARED[:] = 0
    shift[1](find, i32([1, 2]))
    assert SHARED.tolist() == [2, 1]
    with pytest.raises(rt.RaceError):
        shift[1](find, SHARED)


def test_a_breach_that_shows_only_in_the_run_is_undone():
    whole = np.zeros(4, i32)
    tail = whole[1:]

    def late(first, out):
        first[0] = out[0] = 1
        tail[0]

    first = np.zeros(1, i32)
    assert "shares memory with `tail`" in str(refusal(late, first, whole, error=rt.LaunchError))
    assert "read-only" in str(refusal(late, first, np.frombuffer(bytes(4), i32), error=rt.LaunchError))
    assert [*first, *whole] == [0] * 5


def copy(x: Ascending[i32], out: MutArray[i32], level: u8):
    out[0] = x[0] + level


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((f32([1]), i32([0]), 0), "`x` must be an array of i32"),
        ((i32([2, 1]), i32([0]), 0), "`Ascending`"),
        ((i32([1]), i32([0]), 300), "`level`"),
        ((SHARED[:1], SHARED, 0), "shares memory"),
        ((i32([1]), np.broadcast_to(i32(0), 2), 0), "read-only"),
    ],
)
def test_the_contract_holds(arguments, words):
    assert words in str(refusal(copy, *arguments, error=rt.LaunchError))


def test_a_write_through_a_shared_borrow():
    def write(
        pair: tuple[Array[i32], int],  # declared
    ):
        pair[0][1:][0] = 1  # here

    error = refusal(write, (np.zeros(2, i32), 1), error=rt.OwnershipError)
    assert error.lines == [marked_line(write), marked_line(write, "# declared")]


def test_scalars_and_buffers():
    def store(out, half: bf16, both: c64, plain: int):
        assert (type(half), type(both), type(plain)) == (bf16, c64, int)
        out[:] = half, both, plain

    out = rt.zeros(3, c64)
    run_once(store, out, 1.5, 1 + 2j, u8(3))
    assert (out.device.name, out.numpy().tolist()) == ("sanitizer", [1.5, 1 + 2j, 3])


def test_only_compile_runs_the_compiler(compilations):
    launch, arguments = rt.kernel(block=1)(copy)[1], (i32([1]), i32([0]), 2)
    launch(*arguments)
    assert (arguments[1][0], len(compilations)) == (3, 0)
    assert "copy" in launch.compile(*arguments).ir


@pytest.mark.gpu
def test_gpu_arrays_run_where_they_live():
    def count(x):
        x[0] += 1

    def count_both(x):
        x[0] += 1
        resident[0] += 1

    with rt.device("cuda"):
        resident, host = rt.zeros(1, i32), np.zeros(1, i32)
    with rt.device("sanitizer"):
        run_once(count, resident)
        run_once(count_both, host)
    assert (host[0], resident.numpy()[0]) == (1, 2)
