import pickle

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Distinct, MutArray, block, i32, i64, thread
from rutile.compiler import pipeline
from rutile.ir import ops
from rutile.prove import budget
from rutile.prove.trace import relevance
from tests.prove.verdicts import assert_safe, assert_unsafe, launch_of, zeros
from tests.support import HEADER, run_python


@pytest.fixture
def proofs(monkeypatch):
    """A list that grows each time the prover runs."""
    seen, prove = [], pipeline.prove
    monkeypatch.setattr(pipeline, "prove", lambda *args: seen.append(args) or prove(*args))
    return seen


def fill_flat(out, rows: int, cols: int, ld: int):
    row, col = thread.index_2d()
    if row < rows and col < cols:
        out[row * ld + col] = 1


def test_a_leading_dimension_is_inferred_once(proofs):
    kernel = rt.kernel(fill_flat, block=(8, 8))
    for rows, cols, ld in (10, 9, 12), (30, 20, 20), (9, 9, 100):
        assert "ld >= cols" in kernel.over((rows, cols)).check(zeros(), rows, cols, ld)["races"].detail
    assert len(proofs) == 1


def test_a_launch_that_misses_a_precondition_is_refused_and_not_run():
    launch, out = rt.kernel(fill_flat, block=(8, 8)).over((10, 9)), zeros()
    launch.check(out, 10, 9, 12)
    with pytest.raises(rt.LaunchError, match=r"(?s)`ld` is 8.*ld >= cols") as caught:
        launch(out, 10, 9, 8)
    assert isinstance(caught.value, rt.RaceError)
    assert not out.any()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))


def test_each_sign_of_a_step_has_its_own_proof():
    @rt.kernel(block=8)
    def strided(out, step: int):
        out[500 + step * thread.index_1d()] = 1

    for step in 3, -3:
        assert strided[2].check(zeros(), step)["races"].status == "proved"
    with pytest.raises(rt.LaunchError, match="`step` is 0"):
        strided[2].check(zeros(), 0)


def test_overflow_is_excluded_at_each_launch():
    @rt.kernel(block=256)
    def spread(out):
        out[rt.u32(thread.index_1d()) * 4] = 1

    assert "overflow" in spread[2**20].check(zeros())["races"].detail
    with pytest.raises(rt.RaceError, match="wraps around in u32") as caught:
        spread[2**23].check(zeros())
    assert isinstance(caught.value, rt.LaunchError)


def test_a_kernel_for_one_block():
    @rt.kernel(block=8)
    def own(out):
        out[thread.idx.x] = 1

    own[1].check(zeros())
    with pytest.raises(rt.LaunchError, match=r"never reads `block\.idx\.x`"):
        own[2].check(zeros())


def test_a_proof_for_one_size_covers_no_other():
    @rt.kernel(block=8)
    def rotate(out, factor: int):
        out[thread.index_1d() * factor % 16] = 1

    assert "factor == 3" in rotate[2].check(zeros(), 3)["races"].detail
    with pytest.raises(rt.RaceError):
        rotate[2].check(zeros(), 4)


def test_entries_are_limited_only_as_far_as_overflow_needs():
    def rows(to: Distinct[i32], out, width: i32):
        for k in range(width):
            out[to[thread.index_1d()] * width + k] = 1

    to = np.arange(16, dtype=i32)
    assert "to is distinct, from" in assert_safe(rows, to, zeros(), 4)["races"].detail
    to[1] = 2**30
    assert "overflow" in str(
        assert_unsafe(rows, to, zeros(), 4, error=rt.LaunchError, found=(rt.RaceError, IndexError))
    )


def test_in_place():
    def shift(x: Array[i32], out: MutArray[i32], by: int):
        out[thread.index_1d()] = x[thread.index_1d() + by]

    a = zeros()
    assert_safe(shift, a, zeros(), 1)
    assert "x is out" in assert_safe(shift, a, a, 0)["races"].detail
    error = assert_unsafe(shift, a, a, 1, error=rt.RaceError)
    assert isinstance(error, rt.LaunchError)
    assert "`x` and `out` are one array" in str(error)


def test_a_merged_array_is_no_longer_constant():
    def steer(x: Array[i32], out: MutArray[i32]):
        i = thread.index_1d()
        before = x[512 + i]
        out[512 + i] = -i
        out[i + x[512 + i] - before] = 1

    a = zeros()
    assert_safe(steer, a, zeros())
    assert_unsafe(steer, a, a)


def test_compile_proves_too():
    with pytest.raises(rt.RaceError):
        launch_of(_first).compile(zeros())


def _first(out):
    out[0] = 1


def test_verdicts_repeat():
    def refusal():
        def tangle(out):
            i = thread.index_1d()
            out[(i * 7 ^ i >> 2) % 50] += 1

        with pytest.raises(rt.RaceError) as caught:
            launch_of(tangle, block=32).check(zeros())
        return str(caught.value)

    first = refusal()
    assert_safe(fill_flat, zeros(), 3, 3, 3, block=(4, 4))
    assert refusal() == first


def test_a_proof_past_its_budget_is_refused(monkeypatch):
    monkeypatch.setattr(budget, "_MOST_STEPS", 50)
    with pytest.raises(rt.UnprovedError, match="too large"):
        launch_of(fill_flat, block=(4, 4)).check(zeros(), 3, 3, 3)


def test_a_hopeless_proof_ends():
    def scramble(out):
        h = i64(thread.index_1d())
        for k in rt.unroll(range(150)):
            h = h * 2 + 1 if out[k] > 0 else h // 3
        out[h] = 1

    with pytest.raises(rt.UnprovedError):
        launch_of(scramble).check(zeros())


def test_a_long_unrolling_is_within_the_budget():
    def many(out):
        for k in rt.unroll(range(500)):
            out[500 * thread.index_1d() + k] += 1

    assert launch_of(many).check(zeros(8000))["races"].status == "proved"


def test_the_usual_kernels_never_import_z3(tmp_path):
    (tmp_path / "main.py").write_text(
        f"""{HEADER}import sys, numpy as np
@rt.kernel
def add(x, y, out):
    i = thread.index_1d()
    if i < len(out):
        out[i] = x[i] + y[i]
@rt.kernel
def total(x, out):
    part = block.sum(sum(x[i] for i in grid.stride(len(x))))
    if thread.idx.x == 0:
        out[block.idx.x] = part
x = np.ones(1000, f32)
add.over(1000)(x, x, x.copy())
add.over(1000)(x, x, x)
total[2].check(x, x.copy())
print("z3" in sys.modules)
"""
    )
    assert run_python(tmp_path / "main.py").stdout == "False\n"


def test_a_precondition_on_a_huge_term_is_shown_in_part():
    def scrambled(out, seed: rt.u32):
        for _ in rt.unroll(range(10)):
            seed ^= seed << 13
            seed ^= seed >> 17
        out[64 * thread.index_1d() + thread.idx.x % (seed & 63)] = 1

    assert len(assert_safe(scrambled, zeros(), 12345)["races"].detail) < 1000


def test_a_clamp_that_has_one_value():
    def window(out):
        i = thread.idx.x
        for j in range(max(i - 7, 0), i + 1):
            out[i] += j

    assert_safe(window, zeros(), grid=1)


def test_an_op_that_the_prover_does_not_know_is_unproved(monkeypatch):
    def fenced():
        rt.atomic.fence()

    monkeypatch.setattr(relevance, "_MEMORY_OPS", (ops.Access,))
    with pytest.raises(rt.UnprovedError, match="knows no Fence"):
        launch_of(fenced).check()


def test_a_sorting_network_in_nested_for_loops():
    def bitonic(x):
        t = thread.idx.x
        for stage in range(1, 12):
            for bit in reversed(range(stage)):
                low = 2 * t - (t & (1 << bit) - 1)
                x[low], x[low + (1 << bit)] = x[low + (1 << bit)], x[low]
                block.sync()

    assert launch_of(bitonic, block=1024, grid=1).check(zeros(2048))["races"].status == "proved"
