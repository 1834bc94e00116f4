import re
from pathlib import Path

import numpy as np
import pytest

from rutile import f32, f64, i32, i64, u8, u32, u64
from rutile.ir.imported import NESTED_STACK_BYTES, nested_stack_bytes
from tests.rust.support import line_of, load

SOURCE = Path(__file__).with_name("kernels") / "language.rs"


@pytest.fixture
def module():
    return load(SOURCE)


def area(x):
    return (x * x, x * (x + 2), 0)[x % 3]


def truncated(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def remainder(a, b):
    return a - b * truncated(a, b)


def is_utf8(x):
    raw = (x % 2**16).to_bytes(2, "little")
    return raw.decode(errors="ignore").encode() == raw


def features_of(x, xs):
    ordered = sorted([remainder(x, 7), 3, remainder(-x, 5), remainder(x, 11)])
    big = x * ((2**63 - 1) // 40)
    return [
        area(x),
        sum(a * b for a, b in zip(xs, [2, 3, 5, 7, 11], strict=False) if a > x),
        -1 if x % 4 else x // 4,
        x & 3,
        sum(each * 31 ** (3 - at) for at, each in enumerate(ordered)),
        (44, 35, 133)[x % 3],
        (truncated(x**3 * 10**18, x * 7 + 1_000_003) + 2**63) % 2**64 - 2**63,
        64 - big.bit_length() if 0 <= big < 2**63 else 0,
        is_utf8(x),
    ]


def test_enums_traits_iterators_strings_and_wide_integers(module):
    xs = np.random.default_rng(0).permutation(np.r_[-40:200, 0xA9C3])
    out = np.zeros((len(xs), 9), i64)
    module.features.over(len(xs))(xs, out)
    assert out.tolist() == [features_of(x, xs.tolist()) for x in xs.tolist()]


def test_float_maths(module):
    x = np.r_[np.random.default_rng(0).uniform(-3, 3, 97), 0.5, -1.5, 2.5].astype(f32)
    out, wide = np.zeros((len(x), 8), f64), x.astype(f64)
    module.maths.over(len(x))(x, out)
    expected = [
        np.sin(x) + np.arctan(np.tan(x)) + np.exp(x),
        np.sqrt(abs(wide)) + np.cbrt(wide) + np.log(np.hypot(wide, 2)),
        wide ** (np.arange(len(x)) % 7 - 3),
        np.fmod(x, f32(0.75)),
        np.copysign(np.floor(abs(wide) + 0.5), wide) + np.floor(wide) * 10,
        np.clip(np.trunc(x * f32(100)), 0, 255),
        np.clip(x, -1, 1),
    ]
    np.testing.assert_allclose(out.T[:7], expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(out[:, 7], x.view(u32) % 2**16)


def paths(depth, costs):
    """The result, and how many calls it takes."""
    if depth < 2:
        return costs[depth], 1
    (a, m), (b, n) = paths(depth - 1, costs), paths(depth - 2, costs)
    return a ^ b * 3, m + n + 1


def test_recursion_and_calls_through_pointers_share_a_static_with_other_kernels(module):
    xs, costs, out, counts = np.arange(12), np.array([5, 9]), np.zeros((12, 3), i64), np.zeros((2, 1), u32)
    module.calls_so_far[1](counts[0])
    module.calls[1](xs, costs, out)
    module.calls_so_far[1](counts[1])
    assert out.tolist() == [
        [3 * x if x % 2 else area(x), (x, -x, 4 * x)[x % 3], paths(x, [5, 9])[0]] for x in range(12)
    ]
    assert counts[0] >= 100
    assert counts[1] - counts[0] == sum(paths(x, [5, 9])[1] for x in range(12))


def test_a_panic_or_too_deep_a_recursion_returns_through_every_call(module):
    out = np.zeros((1, 3), i64)
    with pytest.raises(IndexError, match="the len is 1 but the index is 1") as caught:
        module.calls[1](np.array([9]), np.array([5]), out)
    assert caught.value.line == line_of(SOURCE, "too few costs")
    with pytest.raises(RecursionError, match="nested too deeply"):
        module.calls[1](np.array([10**7]), np.array([5, 9]), out)
    module.calls[1](np.array([2]), np.array([5, 9]), out)
    assert out[0, 2] == 9 ^ 15


def test_the_atomics_of_core_and_a_spin_lock(module):
    fields = {"sum": u64, "least": i32, "guarded": u32, "is_locked": u8, "bits": u8}
    xs, tally = np.arange(-200, 312, dtype=i32), np.zeros(1, np.dtype([*fields.items()], align=True))
    module.tally.over(512)(xs, tally)
    assert tally.item() == (abs(xs).sum(), -200, 512, 0, 0b01010101)


def test_statics_that_are_chosen_at_run_time(module):
    module.chooses.options(block=8)[1](np.zeros(1, u32), out := np.zeros((8, 4), u32))
    assert out.T.tolist() == [[1, 3, 2, 3, 1, 2, 2, 2], [3, 7] * 4, [*b"a@missing.x"[:8]], [5] * 8]


@pytest.mark.parametrize("name", ["waits_by_dyn", "waits_by_steps"])
def test_a_loop_that_hides_its_waiting_lets_other_threads_run(module, name):
    module[name].options(block=64)[1](words := np.zeros(2, u32))
    assert words.tolist() == [1, 64]


def test_a_gpus_stack_has_room_for_large_frames(module):
    ptx = module.nests_large_frames.options(arch="sm_80")[1].compile(2, np.zeros(1, u32)).ptx
    assert nested_stack_bytes(ptx) >= NESTED_STACK_BYTES + 3 * 4096


def test_an_unsafe_impl_of_sync_is_a_doubt(module):
    assert module.shares_a_cell[1].check(np.zeros(1, u32))["races"].status == "assumed"


def test_a_barrier_between_two_tests_of_one_condition_is_not_duplicated(module):
    xs, out, launch = np.arange(100, dtype=i32), np.zeros(100, i32), module.rotate.options(block=64)[2]
    launch(xs, out)
    tiles = np.r_[xs, [-1] * 28].reshape(2, 64)
    np.testing.assert_array_equal(out, (np.roll(tiles, -1, axis=1) * 1000 + tiles[:, 5:6]).ravel()[:100])
    ptx = launch.compile(xs, out).ptx
    assert len(re.findall(r"\bbar(?:rier)?\.sync", ptx)) == 1
    assert (ptx.count("ld.shared"), ptx.count("st.shared")) == (2, 1)


def test_with_no_clusters_each_block_is_one(module):
    module.waits_for_no_cluster[2](out := np.zeros(512, u32))
    assert (out == 1).all()


def test_a_shift_by_a_huge_count_and_a_choice_of_zeros(module):
    arguments = np.array([1, 2**32 + 1], u64), np.array([-2, -0.0], f32), np.ones((2, 3), u64)
    module.edges[1](*arguments)
    assert arguments[2].tolist() == [[2**64 - 4, 0x6000_0000, 0xC000_0000], [0, 0, 0]]
    ptx = module.edges[1].compile(*arguments).ptx
    assert (len(re.findall(r"setp\.\w+\.u64\s+%p\d+, %rd\d+, (?:31|32|63|64);", ptx)), ptx.count("min.f32")) == (2, 0)
