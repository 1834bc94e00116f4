import pickle

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, f32, thread
from tests.support import run_python


@rt.kernel
def mark(out: MutArray[f32]):
    """Marks."""
    if (i := thread.index_1d()) < len(out):
        out[i] = 1


@pytest.mark.parametrize(
    ("launch", "grid", "block"),
    [
        (mark[4], (4, 1, 1), (256, 1, 1)),
        (mark[4, 5], (4, 5, 1), (32, 8, 1)),
        (mark[np.int32(4), 5, 6], (4, 5, 6), (32, 4, 2)),
        (mark.over(257), (2, 1, 1), (256, 1, 1)),
        (mark.over((9, 100)), (4, 2, 1), (32, 8, 1)),
        (mark.over((3, 9, 100)), (4, 3, 2), (32, 4, 2)),
        (mark.over(()), (1, 1, 1), (256, 1, 1)),
        (mark.options(block=64).over((9, 100)), (2, 9, 1), (64, 1, 1)),
        (mark.options(block=(16, 4)).over((9, 100)), (7, 3, 1), (16, 4, 1)),
    ],
)
def test_shapes(launch, grid, block):
    assert (launch.grid, launch.block) == (grid, block)


@pytest.mark.parametrize("n", [0, 1, 255, 256, 1027])
def test_any_length(n):
    out = np.zeros(n, f32)
    mark.over(n)(out)
    assert out.sum() == n


def test_an_empty_grid_does_nothing():
    out = np.zeros(4, f32)
    mark[0](out)
    assert not out.any()


def test_it_keeps_the_functions_name_and_options_leave_it_alone():
    assert (mark.options(block=8).__name__, mark.__doc__, mark[1].block) == ("mark", "Marks.", (256, 1, 1))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: mark(np.zeros(1, f32)), r"mark\.over\(n\)"),
        (lambda: mark[10 / 2], "rt.cdiv"),
        (lambda: mark[(3, 3), (16, 16)], "Numba"),
        (lambda: mark[-1], "at least 0"),
        (lambda: mark[1, 1, 1, 1], "at most 3 axes"),
        (lambda: mark.over(np.zeros(3)), "must be an integer"),
        (lambda: mark.options(blocks=4), "did you mean `block`"),
        (lambda: mark.options(block=0), "at least 1"),
        (lambda: mark.options(arch="sm_75"), "sm_80"),
        (lambda: mark.options(min_blocks=0), "min_blocks"),
        (lambda: mark.options(fma="no"), "True or False"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(rt.LaunchError, match=words):
        mistake()


def test_it_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(mark)) is mark


def test_a_kernel_is_a_function():
    with pytest.raises(rt.CompileError, match="block=128"):
        rt.kernel(128)


def test_importing_and_decorating_load_nothing_heavy():
    script = """
import sys
before = set(sys.modules)
import benchmarks.in_rutile
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(loaded & {"llvmlite", "cuda", "typer", "torch", "ml_dtypes"})
"""
    assert run_python("-c", script).stdout == "set()\n"
