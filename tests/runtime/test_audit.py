import numpy as np
import pytest

import rutile as rt
from rutile import Array, Distinct, MutArray, atomic, f32, i32, thread
from rutile.ir.builder import Builder
from rutile.runtime import agreement


@rt.kernel(block=8)
def scale(x: Array[f32], out: MutArray[f32], k: float = 2.0):
    i = thread.index_1d()
    if i < len(out):
        out[i] = k * x[i]


def ramp(n=6):
    return np.arange(n, dtype=f32)


def statuses(ledger):
    return ledger["compiler"].status, ledger["algorithm"].status


def scale_in_place(x, out, k):
    out[:] = k * x
    x[:] = -1


def test_check_runs_nothing_and_raises_as_a_launch_would():
    def first(to: Distinct[i32], out: MutArray[i32]):
        out[0] = to[0]

    launch, out = rt.kernel(first, block=1)[1], i32([0])
    assert statuses(launch.check(i32([5, 6]), out)) == ("not examined", "not examined")
    assert out[0] == 0
    with pytest.raises(rt.LaunchError, match="Distinct"):
        launch.check(i32([5, 5]), out)


@pytest.mark.parametrize(
    "reference",
    [scale_in_place, lambda x, out: 2 * x, lambda x: (2 * x.astype(float),), lambda x: [0, 2, 4, 6, 8, 10]],
    ids=["in place", "returned", "inputs only", "list"],
)
@pytest.mark.parametrize("make", [np.array, rt.to_device], ids=["numpy", "buffer"])
def test_forms_of_reference_and_nothing_changes(reference, make):
    x, out = make(ramp()), make(-ramp(12))
    ledger = scale[1].audit(reference, x, out=out[::-2])
    assert statuses(ledger) == ("passed", "passed")
    assert "cpu" in ledger["compiler"].detail
    assert ledger["application"].status == "x: float32[6], out: float32[6], k: 2.0, grid 1, block 8"
    assert rt.to_device(x).numpy().tolist() == ramp().tolist()
    assert rt.to_device(out).numpy().tolist() == (-ramp(12)).tolist()


def test_a_wrong_algorithm_is_not_a_wrong_compiler():
    ledger = scale[1].audit(lambda x, out, k: x * x, ramp(), ramp(), 1.0)
    assert statuses(ledger) == ("passed", "failed")
    assert ledger["algorithm"].detail == "out[2] is 2.0 on cpu, but the reference gives 4.0"
    assert "shape (6,)" in scale[1].audit(lambda x: x[:3], ramp(), ramp())["algorithm"].detail
    assert statuses(scale[1].audit(lambda x: 2 * x[::-1], ramp(), ramp())) == ("passed", "failed")


def test_a_bug_in_the_compiler(monkeypatch):
    def difference(x, out):
        out[0] = x[0] - x[1]

    binary = Builder.binary
    monkeypatch.setattr(Builder, "binary", lambda self, kind, a, b: binary(self, kind.replace("sub", "add"), a, b))
    ledger = rt.kernel(difference, block=1)[1].audit(lambda x: x[0] - x[1], i32([7, 2]), i32([0]))
    assert statuses(ledger) == ("failed", "failed")
    assert ledger["compiler"].detail == "out[0] is 9 on cpu, but the sanitizer gives 5"


def test_bad_references():
    with pytest.raises(ZeroDivisionError):
        scale[1].audit(lambda x: 1 // 0, ramp(), ramp())
    with pytest.raises(TypeError, match=r"\(x, out, k\), or .* \(x, k\)"):
        scale[1].audit(lambda: 0, ramp(), ramp())
    with pytest.raises(TypeError, match="returned nothing"):
        scale[1].audit(lambda x: None, ramp(), ramp())
    with pytest.raises(TypeError, match="returned 2"):
        scale[1].audit(lambda x: (x, x), ramp(), ramp())


def test_faults_and_findings_are_failed_rows():
    ledger = scale[1].audit(lambda x: x, ramp(3), ramp())
    assert statuses(ledger) == ("failed", "failed")
    assert "IndexError" in ledger["compiler"].detail

    def racy(out):
        with rt.unsafe("it is not"):
            out[0] = thread.idx.x

    assert "RaceError" in rt.kernel(racy, block=2)[1].audit(lambda: 1, i32([0]))["compiler"].detail


def test_one_view_twice_and_tuples():
    def twice(pair, outs):
        i = thread.index_1d()
        outs[0][i] = pair[0][i] + pair[1][i]
        outs[1][i] = pair[0][i]  # the sum, if that is the same view

    x, other = ramp(4), ramp(4)
    arguments = (x, np.broadcast_to(f32(1), 4)), (x, other)
    ledger = rt.kernel(twice, block=4)[1].audit(lambda pair: (pair[0] + 1, pair[0] + 1), *arguments)
    assert statuses(ledger) == ("passed", "passed")
    assert x.tolist() == other.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("make", [np.array, rt.to_device], ids=["numpy", "buffer"])
def test_a_captured_array_is_compared_and_put_back(make):
    total = make(i32([10]))

    def count(x: Array[f32]):
        atomic.add(total, 0, 1)

    launch = rt.kernel(count, block=4)[1]
    is_on_gpu = make is rt.to_device and total.device.name.startswith("cuda")
    assert statuses(launch.audit(lambda x: 14, ramp())) == ("not examined" if is_on_gpu else "passed", "passed")
    assert launch.audit(lambda x: None, ramp())["algorithm"].detail.startswith("total[0] is 14")
    assert rt.to_device(total).numpy().tolist() == [10]


def test_compaction_agrees_as_a_multiset():
    @rt.kernel(block=8)
    def positives(x: Array[f32], out: MutArray[f32], count: MutArray[i32]):
        if x[thread.index_1d()] > 0:
            out[atomic.add(count, 0, 1)] = x[thread.index_1d()]

    arguments = ramp(16) - 10, np.zeros(5, f32), i32([0])
    ledger = positives[2].audit(lambda x: (x[x > 0][::-1], 5), *arguments)
    assert statuses(ledger) == ("passed", "passed")
    assert "`out` only as a multiset" in ledger["algorithm"].detail
    assert statuses(positives[2].audit(lambda x: (x[:5], 5), *arguments)) == ("passed", "failed")


@pytest.mark.parametrize(
    ("found", "expected", "index"),
    [
        (f32([np.nan, np.inf, 1.00001, 1e-6, 1]), [np.nan, 1e300, 1, 0, 1], None),
        (f32([1, 1.001]), [1, 1], (1,)),
        (f32([1, 1e30]), [2, 1e30], (0,)),
        (f32([1, 1]), [1, np.inf], (1,)),
        (f32([[1, np.nan]]), [[1, 1]], (0, 1)),
        (rt.f64([1 + 1e-9]), [1], (0,)),
        (rt.f16([1.002]), [1], None),
        (np.array([1.01, 2], rt.bf16), [1, 2.5], (1,)),
        (rt.c64([1 + 1j, 1j]), [1 + 1j, -1j], (1,)),
        (f32([1]), [1 + 1j], (0,)),
        (rt.i64([2**62 + 1]), [2**62], (0,)),
        (rt.u8([255]), [-1], (0,)),
        (np.array(1, f32), 2, ()),
    ],
)
def test_tolerances(found, expected, index):
    assert agreement.first_difference(found, np.array(expected)) == index


@pytest.mark.gpu
def test_other_frameworks_arrays():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    x, out = cupy.arange(6, dtype=f32), torch.zeros(6, 2, device="cuda")
    ledger = scale[1].audit(scale_in_place, x, out[:, 1], 3.0)
    assert ledger["compiler"].detail == "cpu and cuda:0 agree with the sanitizer"
    assert ledger["algorithm"].status == "passed"
    assert x.tolist() == ramp().tolist()
    assert not out.any()
    assert out._version == 0


def test_only_an_array_that_atomics_arrange_may_agree_as_a_multiset():
    @rt.kernel(block=8)
    def reverse(x, out, count):
        out[thread.idx.x] = x[7 - thread.idx.x]
        if rt.atomic.add(count, 0, 1) < 0:
            rt.atomic.add(count, 0, 1)

    x = np.arange(8)
    assert reverse[1].audit(lambda x: (x, [8]), x, x.copy(), np.zeros(1, int))["algorithm"].status == "failed"


def test_an_output_is_not_taken_for_an_option_of_the_reference():
    @rt.kernel(block=8)
    def running(x, out):
        out[thread.idx.x] = rt.block.scan(x[thread.idx.x])

    assert running[1].audit(np.cumsum, np.arange(8), np.zeros(8, int))["algorithm"].status == "passed"


def test_integers_are_not_rounded_to_meet_a_float():
    @rt.kernel(block=1)
    def large(out):
        out[0] = 2**60 + 1

    assert large[1].audit(lambda: [2.0**60], np.zeros(1, int))["algorithm"].status == "failed"
