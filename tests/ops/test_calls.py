import numpy as np
import pytest

import rutile as rt
from rutile import ops
from rutile.ops.calls import Call
from tests.frameworks import OnlyDlpack, jax_module


@rt.kernel
def _double(x, out):
    for row in rt.grid.stride(len(out)):
        for col in range(out.shape[1]):
            out[row, col] = x[row, col] + x[row, col]


def double(x, out=None, alignment=None):
    call = Call(out, x=x)
    (source,) = call.inputs
    rows = source.size // source.shape[-1], source.shape[-1]
    result = call.output(source.shape, source.dtype, seen_as=rows, alignment=alignment)
    assert not alignment or result.alignment() >= alignment
    _double[1](call.reshape(source, rows).array, result.array)
    return call.finish()


@pytest.fixture
def x():
    return np.arange(30, dtype=np.int64).reshape(2, 3, 5) + 2**40


def test_numpy_arrays_and_buffers_give_their_own_kind(x):
    assert type(double(x)) is np.ndarray
    assert (double(rt.to_device(x)).numpy() == 2 * x).all()
    assert (double(OnlyDlpack(rt.to_device(x))).numpy() == 2 * x).all()


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_tensors_give_tensors(x, place):
    torch = pytest.importorskip("torch")
    tensor = torch.as_tensor(x, device=place)
    assert torch.equal(double(tensor.transpose(0, 1)), 2 * tensor.transpose(0, 1))
    out = torch.zeros_like(tensor)
    assert double(tensor, out) is out
    assert out._version
    assert torch.equal(out, 2 * tensor)


@pytest.mark.gpu
def test_cupy_arrays_give_cupy_arrays(x):
    cupy = pytest.importorskip("cupy")
    assert (double(cupy.asarray(x)[::-1, 1:]).get() == 2 * x[::-1, 1:]).all()
    assert type(double(x, cupy.empty(x.shape, x.dtype))) is cupy.ndarray


@pytest.mark.gpu
@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_jax_arrays_give_jax_arrays(place):
    jax = jax_module()
    array = jax.device_put(values := np.arange(30, dtype=np.float32).reshape(2, 3, 5), jax.devices(place)[0])
    result = double(array)
    assert result.device == array.device
    assert (np.asarray(result) == 2 * values).all()
    assert np.asarray(ops.sum(jax.device_put(np.full(4, 2**30, np.int32), array.device))) == 2**32
    with pytest.raises(rt.LaunchError, match="`out` is read-only"):
        double(array, array)


@pytest.mark.parametrize("alignment", [None, 16])
def test_any_out_gets_the_result(x, alignment):
    odd = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    expected = 2 * x
    for out in np.zeros_like(x), np.zeros((5, 3, 2), x.dtype).T, odd, x[::-1]:
        assert double(x, out, alignment) is out
        assert (out == expected).all()
    assert (double(odd) == 2 * expected).all()


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((3, 5), np.int64), r"`out` must have the shape \(2, 3, 5\)"),
        (np.zeros((2, 3, 5), np.int32), "`out` must be an array of int64, but it holds int32"),
        (np.broadcast_to(np.int64(0), (2, 3, 5)), "`out` is read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(5, np.int64), (2, 3, 5), (0, 0, 8)), "`out` share memory"),
        ([0], "`out` must be an array"),
    ],
)
def test_a_wrong_out_is_refused(x, out, message):
    with pytest.raises(rt.LaunchError, match=message):
        double(x, out)


def test_an_out_that_requires_a_gradient_is_refused():
    torch = pytest.importorskip("torch")
    tracked = torch.ones(2, 3, requires_grad=True) * 2
    with pytest.raises(rt.LaunchError, match="`out` requires a gradient"):
        double(tracked, tracked)
    with torch.no_grad():
        assert (double(torch.ones(2, 3), tracked) == 2).all()


@pytest.mark.gpu
def test_scratch_memory_outlives_a_capture_by_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.ones(100_000, np.float32), cupy.zeros(100_000, np.float32)
        ops.cumsum(x, out=out)
        stream.begin_capture()
        ops.cumsum(x, out=out)
        graph = stream.end_capture()
        x *= 2
        bystanders = [cupy.ones(size, np.float32) for size in (64, 64, 128, 128, 256)]
        graph.launch(stream)
        graph.launch(stream)
        assert out[-1] == 200_000
        assert all((each == 1).all() for each in bystanders)


@pytest.mark.gpu
def test_scratch_memory_outlives_a_capture_by_pytorch():
    torch = pytest.importorskip("torch")
    ops.cumsum(x := torch.ones(100_000, device="cuda"))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = ops.cumsum(x)
    x *= 2
    bystanders = [torch.ones(size, device="cuda") for size in (64, 64, 128, 128, 256)]
    graph.replay()
    graph.replay()
    assert out[-1] == 200_000
    assert all((each == 1).all() for each in bystanders)
