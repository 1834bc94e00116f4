import numpy as np
import pytest

import rutile as rt
from benchmarks.in_rutile import add
from rutile import thread
from tests.support import DTYPES, name_of, refusal

N = 1 << 20
SLOW = 200_000_000  # GPU clock cycles: long enough that work which is not ordered after it overtakes it


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return request.param


@rt.kernel
def copy(x, out):
    row, col = thread.index_2d()
    if row < out.shape[0] and col < out.shape[1]:
        out[row, col] = x[row, col]


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_torch_tensors_of_any_type_and_strides(torch, place, dtype):
    dtype = getattr(torch, np.dtype(dtype).name)
    x = (torch.arange(12, device=place) % 5).reshape(3, 4).to(dtype).T
    whole = torch.zeros(4, 8, device=place).to(dtype)
    copy.over(x.shape)(x, whole[:, 1:7:2])
    assert whole[:, 1:7:2].tolist() == x.tolist()
    assert whole[:, ::2].tolist() == [[0] * 4] * 4


def test_autograd_learns_that_a_saved_tensor_was_overwritten(torch, place):
    weights = torch.ones(2, 2, device=place, requires_grad=True)
    saved = torch.ones(2, 2, device=place)
    loss = (weights * saved).sum()
    copy.over((2, 2))(weights, saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_whose_memory_is_not_their_values(torch, place):
    z = torch.ones(2, 2, dtype=torch.complex64, device=place)
    for unfit in (z.conj(), z.conj().imag, z.to_sparse(), z.to("meta"), z.real.to(torch.float8_e5m2fnuz)):
        assert str(refusal(lambda x: None, unfit, error=rt.LaunchError)).startswith("`x`")
    with pytest.raises(rt.LaunchError, match="share memory"):
        copy.over((2, 2))(z, z[0].clone().expand(2, 2))


def warmed_up(torch):
    """Compiling takes longer than the delays that these tests order against."""
    x = torch.zeros(N, device="cuda")
    add.over(N)(x, x, x.clone())
    torch.cuda.synchronize()
    return x, x.clone()


@pytest.mark.gpu
def test_a_launch_returns_at_once_on_torchs_current_stream(torch):
    x, out = warmed_up(torch)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        x.fill_(2)
        add.over(N)(x, x, out)
        assert not stream.query()
        assert bool((out == 4).all())


@pytest.mark.gpu
def test_a_launch_on_cupys_current_stream(torch, cupy):
    warmed_up(torch)
    x, out = cupy.zeros(N, "f4"), cupy.zeros(N, "f4")
    x.fill(1)
    with torch.cuda.stream(stream := torch.cuda.Stream()), cupy.cuda.Stream.from_external(stream):
        torch.cuda._sleep(SLOW)
        x.fill(2)
        add.over(N)(x, x, out)
        assert not stream.query()
        assert (out.get() == 4).all()


@pytest.mark.gpu
def test_streams_of_two_frameworks_are_bridged_both_ways(torch, cupy):
    x, _ = warmed_up(torch)
    out, twos = cupy.zeros(N, "f4"), rt.full(N, 2, rt.f32)
    x.fill_(0)
    torch.cuda.synchronize()
    torchs, cupys = torch.cuda.Stream(), torch.cuda.Stream()
    for delayed in (torchs, cupys):
        with torch.cuda.stream(delayed):
            torch.cuda._sleep(SLOW)
        with torch.cuda.stream(torchs), cupy.cuda.Stream.from_external(cupys):
            x.fill_(1)
            add.over(N)(x, twos, out)
            x.fill_(100)
            assert (out.get() == 3).all()


@pytest.mark.gpu
def test_a_launch_can_be_captured_by_torch(torch):
    x, out = warmed_up(torch)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        add.over(N)(x, x, out)
    x.fill_(3)
    graph.replay()
    assert bool((out == 6).all())


@pytest.mark.gpu
def test_memory_can_be_dropped_during_a_capture(torch):
    (x, out), garbage = warmed_up(torch), [rt.zeros(N, rt.f32), rt.zeros(N, rt.f32)]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        garbage.pop()
        add.over(N)(x, x, out)
    x.fill_(3)
    graph.replay()
    assert bool((out == 6).all())
    with pytest.importorskip("cupy").cuda.Stream() as blocking:
        blocking.begin_capture()
        garbage.pop()
        blocking.end_capture()


@pytest.mark.gpu
def test_gpu_arrays_run_where_they_live(torch):
    x, out = torch.ones(4, device="cuda"), np.zeros(4, rt.f32)
    with rt.device("cpu"):
        add.over(4)(x, rt.full(4, 2, rt.f32), out)
    assert out.tolist() == [3] * 4


@pytest.mark.gpu
def test_any_cuda_array_interface(torch):
    class Foreign:
        def __init__(self, tensor):
            self.tensor = tensor

        @property
        def __cuda_array_interface__(self):
            return self.tensor.__cuda_array_interface__

    x, out = torch.arange(4.0, device="cuda"), torch.zeros(8, device="cuda")
    add.over(4)(Foreign(x), x, Foreign(out[::2]))
    assert out.tolist() == [0, 0, 2, 0, 4, 0, 6, 0]


def test_jax_arrays_are_read_only(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    x, out = pytest.importorskip("jax.numpy").ones(4, rt.f32), np.zeros(4, rt.f32)
    add.over(4)(x, x, out)
    assert out.tolist() == [2] * 4
    with pytest.raises(rt.LaunchError, match=r"`out`.*read-only"):
        add.over(4)(out, out, x)


def test_a_tensor_whose_storage_was_freed(torch, place):
    whole = torch.ones(64, device=place)
    view = whole[4:]
    for size in (32, 0):
        whole.untyped_storage().resize_(size)
        with pytest.raises(rt.LaunchError, match="freed or shrunk"):
            add.over(60)(view, view, view)
