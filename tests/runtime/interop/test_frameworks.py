import numpy as np
import pytest

import rutile as rt
from benchmarks.in_rutile import add
from rutile import thread
from tests.frameworks import jax_module, only
from tests.support import DTYPES, name_of, refusal, run_python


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


@pytest.mark.gpu
def test_gpu_arrays_run_where_they_live(torch):
    x, out = torch.ones(4, device="cuda"), np.zeros(4, rt.f32)
    with rt.device("cpu"):
        add.over(4)(x, rt.full(4, 2, rt.f32), out)
    assert out.tolist() == [3] * 4


def test_a_tensor_whose_storage_was_freed(torch, place):
    whole = torch.ones(64, device=place)
    view = whole[4:]
    for size in (32, 0):
        whole.untyped_storage().resize_(size)
        with pytest.raises(rt.LaunchError, match="freed or shrunk"):
            add.over(60)(view, view, view)


def test_jax_arrays_are_read_and_never_written(place):
    jax = jax_module()
    for dtype in (rt.f32, rt.bf16, rt.f8e4m3, np.bool_):
        x, out = jax.device_put(np.ones((2, 3), dtype), jax.devices(place)[0]), np.zeros((2, 3), dtype)
        copy.over((2, 3))(x, out)
        assert out.tolist() == x.tolist()
    with pytest.raises(rt.LaunchError, match=r"`out`.*read-only"):
        copy.over((2, 3))(out, x)


@pytest.mark.gpu
def test_a_jax_array_that_is_not_ready_is_waited_for():
    jax, out = jax_module(), rt.zeros((2048, 2048), rt.f32)
    slowly = jax.jit(lambda x: jax.lax.fori_loop(0, 100, lambda _, y: y @ jax.numpy.eye(2048) + 1, x))
    for start in range(3):
        with rt.Stream():
            copy.over(out.shape)(slowly(jax.numpy.full(out.shape, start, rt.f32)), out)
        assert only(out) == start + 100


def test_jax_values_that_have_no_memory():
    jax, out = jax_module(), np.zeros((1, 1), rt.f32)
    (deleted := jax.numpy.ones((1, 1))).delete()
    with pytest.raises(rt.LaunchError, match=r"`x` is a JAX array that has been deleted"):
        copy[1](deleted, out)
    with pytest.raises(rt.LaunchError, match=r"`x` is a JAX tracer"):
        jax.jit(lambda x: copy[1](x, out))(out)
    with pytest.raises(rt.LaunchError, match="`x`"):
        copy[1](jax.random.key(0), out)


SHARDED = """
import jax, numpy as np, rutile as rt
from jax.sharding import Mesh, NamedSharding, PartitionSpec
x = jax.device_put(np.arange(4), NamedSharding(Mesh(jax.devices(), "i"), PartitionSpec("i")))
print(rt.from_dlpack(x.addressable_shards[1].data).numpy())
rt.to_device(x)
"""


def test_a_sharded_jax_array():
    jax_module()
    done = run_python("-c", SHARDED, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2", RUTILE_DEVICE="cpu")
    assert (done.stdout, "is sharded over 2 devices" in done.stderr) == ("[2 3]\n", True)
