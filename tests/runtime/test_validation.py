import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Ascending, Distinct, MutArray, block, i32, thread
from rutile.ir import ops
from rutile.optimize.switches import ALL_PASSES
from rutile.runtime import validation
from tests.optimize.vectors.comparing import optimised
from tests.support import INTEGERS, marked_line, name_of, with_passes

SLOW = 300_000_000  # cycles


@pytest.fixture
def resident(monkeypatch):
    """Puts an array where a kernel validates it. With no GPU, the CPU device runs the same kernels."""
    if rt.device().name == "cpu":
        monkeypatch.setattr(validation.Claim, "is_for_device", True)
    return rt.to_device


@pytest.fixture
def limit(monkeypatch):
    """Sets the limit on entries, as a proof would."""
    claims = validation.claims

    def claims_with(limit, arrays, proofs_limit=None):
        return claims(arrays, limit if arrays[0].name == "to" else proofs_limit)

    return lambda limit: monkeypatch.setattr(validation, "claims", functools.partial(claims_with, limit))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@rt.kernel(block=32)
def mark_distinct(to: Distinct, out: MutArray[i32]):  # here
    out[thread.index_1d()] = 1


@rt.kernel(block=32)
def mark_ascending(to: Ascending, out: MutArray[i32]):
    out[thread.index_1d()] = 1


@rt.kernel
def scatter(to: Distinct[i32], out: MutArray[i32]):
    i = thread.index_1d()
    if i < len(to):
        out[to[i]] = i


def fault_of(kernel, *arrays):
    """The fault of a launch that marks 96 elements: all of them if there is none, and else none."""
    out, fault = rt.zeros(96, i32), None
    try:
        kernel[3](*arrays, out)
        rt.synchronize()
    except rt.KernelFault as error:
        fault = error
    assert out.numpy().tolist() == [fault is None] * 96
    return fault


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_distinct_entries_of_every_type(resident, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert fault_of(mark_distinct, resident(np.array([high, 1, low, high - 1], dtype))) is None
    for value in (low, high):
        fault = fault_of(mark_distinct, resident(np.array([1, value, 2, value], dtype)))
        assert f"`to` is declared `Distinct`, but to[1] is {value} and to[3] is {value}" in str(fault)


@pytest.mark.parametrize("dtype", [rt.i8, rt.u64], ids=name_of)
def test_ascending_entries(resident, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert fault_of(mark_ascending, resident(np.array([low, low, 1, high], dtype))) is None
    fault = fault_of(mark_ascending, resident(np.array([low, 1, high, low], dtype)))
    assert f"`to` is declared `Ascending`, but to[2] is {high} and to[3] is {low}" in str(fault)


def test_the_fault_points_at_the_parameter(resident):
    fault = fault_of(mark_distinct, resident(i32([7, 7])))
    assert isinstance(fault, ValueError)
    assert fault.line == marked_line(mark_distinct)
    assert "`mark_distinct`" in str(fault)
    assert "validation.py" not in str(fault).replace("test_validation.py", "")


def test_strides_and_short_arrays(resident):
    entries = resident(i32([5, 0, 4, 0, 3, 0]))
    for view in (entries[::2], entries[:1], entries[:0]):
        assert fault_of(mark_distinct, view) is None
    assert "to[0] is 0 and to[1] is 0" in str(fault_of(mark_distinct, entries[3::-2]))
    assert fault_of(mark_ascending, entries[4::-2]) is None


def test_more_entries_than_threads_that_differ_only_in_high_bits(resident):
    entries = np.arange(1_200_000) << 40
    assert fault_of(mark_distinct, resident(entries)) is None
    entries[-1] = entries[17]
    assert f"to[17] is {17 << 40} and to[1199999] is {17 << 40}" in str(fault_of(mark_distinct, resident(entries)))
    assert "is 0 and" in str(fault_of(mark_distinct, resident(entries * 0)))


def test_a_kernel_with_barriers_and_several_arrays(resident):
    @rt.kernel(block=32)
    def mark(starts: Ascending[i32], pair: tuple[Array[i32], Distinct[i32]], out: MutArray[i32]):
        ones = block.shared(32, i32, fill=1)
        out[thread.index_1d()] = ones[31 - thread.idx.x]

    good, bad = resident(i32([1, 2, 3])), resident(i32([2, 1, 2]))
    assert fault_of(mark, good, (bad, good)) is None
    assert "`starts` is declared" in str(fault_of(mark, bad, (good, good)))
    assert "pair[1][0] is 2 and pair[1][2] is 2" in str(fault_of(mark, good, (good, bad)))


@pytest.mark.parametrize("shape", [(16, 1, 1), (8, 2, 2)])
def test_a_cancelled_launch_names_one_of_the_users_threads(resident, shape):
    @rt.kernel(block=shape)
    def mark(to: Distinct[i32], out: MutArray[i32]):
        out[block.idx.x, thread.idx.z, thread.idx.y, thread.idx.x] = len(to)

    launch, given = with_passes(mark, ALL_PASSES)[64], (resident(i32([2, 2])), rt.zeros((64, *shape[::-1]), i32))
    assert optimised(launch, given).block[0] > shape[0]
    with pytest.raises(rt.KernelFault, match="cancelled") as caught:  # noqa: PT012
        launch(*given)
        rt.synchronize()
    assert caught.value.thread == caught.value.block == (0, 0, 0)
    checks = [op for op in optimised(launch, given).body.walk() if isinstance(op, ops.Check)]
    assert {op.names_thread for op in checks} == {True}  # on the CPU, the first real thread always reports


def test_a_limit_on_the_device(resident, limit):
    limit(100)
    assert fault_of(mark_distinct, resident(i32([-100, 100]))) is None
    for entries in (i32([0, -101]), rt.u64([0, 2**64 - 1])):
        message = str(fault_of(mark_distinct, resident(entries)))
        assert f"to[1] is {entries[1]}, but the entries of `to` must be from -100 to 100" in message
        assert "overflow the kernel's index arithmetic" in message


def test_a_limit_on_the_host(limit):
    limit(1000)
    assert fault_of(mark_ascending, rt.i8([-128, 127])) is None
    for entries in (i32([-1001, 0]), rt.u64([2**64 - 1])):
        with pytest.raises(rt.LaunchError, match=rf"to\[0\] is {entries[0]}, but .* -1000 to 1000: .* overflow"):
            mark_ascending[1].check(entries, np.zeros(32, i32))


def test_host_threads_have_verdicts_of_their_own(resident):
    device, good, bad = rt.device(), resident(i32([1, 2])), resident(i32([2, 2]))

    def marks(entries):
        with device:
            out = rt.zeros(96, i32)
        try:
            with device:
                mark_distinct[3](entries, out)
        except rt.KernelFault:  # perhaps another thread's, raised before this launch was queued
            return None
        return out

    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(marks, [good, bad] * 20))
    try:
        rt.synchronize()
    except rt.KernelFault as fault:
        assert "`to`" in str(fault)  # noqa: PT017
    assert {int(out.numpy().sum()) for out in outputs[::2] if out is not None} == {96}
    assert not any(out.numpy().any() for out in outputs[1::2] if out is not None)


@pytest.mark.gpu
def test_a_launch_returns_at_once_and_validates_in_stream_order(torch):
    to, out = torch.arange(1000, dtype=torch.int32, device="cuda"), torch.zeros(1000, dtype=torch.int32, device="cuda")
    backwards = to.flip(0)
    scatter.over(1000)(to, out)
    to.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        to.copy_(backwards)
        scatter.over(1000)(to, out)
        assert not stream.query()
        assert torch.equal(out, backwards)


@pytest.mark.gpu
def test_an_unrelated_fault_cancels_nothing(torch):
    to, out = torch.arange(4096, dtype=torch.int32, device="cuda"), torch.zeros(4096, dtype=torch.int32, device="cuda")
    scatter.over(4096)(to, out)
    out.fill_(0)
    torch.cuda._sleep(SLOW)
    scatter.over(4096)(to, out[:1])
    scatter.over(4096)(to, out)
    with pytest.raises(IndexError):
        rt.synchronize()
    assert torch.equal(out, to)


@pytest.mark.gpu
def test_each_replay_of_a_graph_validates(torch):
    to, out = (
        torch.tensor([2, 0, 1], dtype=torch.int32, device="cuda"),
        torch.zeros(3, dtype=torch.int32, device="cuda"),
    )
    scatter.over(3)(to, out)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        scatter.over(3)(to, out)
    for _ in range(2):
        out.fill_(-1)
        to[1] = 2
        graph.replay()
        with pytest.raises(ValueError, match=r"to\[0\] is 2 and to\[1\] is 2"):
            rt.synchronize()
        assert out.tolist() == [-1] * 3
        to[1] = 0
        graph.replay()
        assert out.tolist() == [1, 2, 0]
