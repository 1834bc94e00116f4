import weakref

import numpy as np
import pytest

import rutile as rt
from rutile import f32
from tests.frameworks import Framework, N, OnlyDlpack, OnlyInterface, accumulate, delays, jax_module, new_launch, only
from tests.holding import held, stays_busy
from tests.support import DTYPES


def test_a_buffer_over_a_numpy_array():
    whole = np.zeros((3, 4), f32)
    for given in (whole[::-1, 1], OnlyDlpack(whole[::-1, 1])):
        buffer = rt.from_dlpack(given)
        assert (buffer.shape, buffer.strides, buffer.address) == ((3,), (-16,), whole[-1, 1:].ctypes.data)
        with rt.Stream():
            accumulate(rt.to_device(f32([1, 2])), buffer[1:])
    assert whole[:, 1].tolist() == [4, 2, 0]
    for array in (np.array(2.5), np.zeros((0, 3)), np.ones(2, rt.bf16), np.ones(2, "f4,i4")):
        assert rt.from_dlpack(array).numpy().tolist() == array.tolist()


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, OnlyDlpack], ids=["itself", "by DLPack"])
def test_a_buffer_over_a_tensor_of_any_type(torch, place, wrap):
    for dtype in map(np.dtype, [*DTYPES, rt.f8e4m3, rt.f8e5m2]):
        tensor = (torch.arange(12, device=place) % 5).reshape(3, 4).to(getattr(torch, dtype.name)).T[1:]
        buffer = rt.from_dlpack(wrap(tensor))
        assert (buffer.dtype, buffer.address, buffer.device) == (dtype, tensor.data_ptr(), rt.device(place))
        assert buffer.numpy().tolist() == torch.from_dlpack(buffer).tolist() == tensor.tolist()


def test_read_only_stays_read_only():
    frozen, launch = np.ones(4, f32), new_launch()
    frozen.flags.writeable = False
    with rt.device("cpu"):
        for _ in range(3):
            launch(rt.zeros(4, f32), rt.from_dlpack(np.ones(4, f32)))
        for buffer in (rt.from_dlpack(frozen), rt.from_dlpack(OnlyDlpack(frozen))[:].T):
            with pytest.raises(rt.LaunchError, match="read-only"):
                launch(rt.zeros(4, f32), buffer)
            with pytest.raises(ValueError, match="read-only"):
                buffer.copy_from(np.zeros(4, f32))
            with pytest.raises(BufferError, match="read-only"):
                buffer.__dlpack__()
            assert not np.from_dlpack(buffer).flags.writeable


def test_a_buffer_over_a_jax_array(place):
    jax = jax_module()
    x = jax.device_put(np.ones(64, rt.bf16), jax.devices(place)[0]) + 1
    buffer = rt.from_dlpack(x)
    assert (buffer.address, buffer.device) == (x.unsafe_buffer_pointer(), rt.device(place))
    with pytest.raises(ValueError, match="read-only"):
        buffer.copy_from(x)
    del x
    assert only(jax.dlpack.from_dlpack(buffer)) == only(buffer) == 2


def test_the_producer_lives_as_long_as_the_buffer():
    for wrap in (np.asarray, OnlyDlpack):
        reference = weakref.ref(array := np.ones(N, f32))
        view = rt.from_dlpack(wrap(array))[1:]
        del array
        assert reference() is not None
        view.free()
        assert reference() is None


def test_a_tensor_may_change_and_autograd_sees_writes(torch, place):
    tensor, launch = torch.ones(4, device=place, requires_grad=True), new_launch()
    buffer, x = rt.from_dlpack(tensor), rt.full(4, 1, f32)
    for count in range(1, 5):
        launch(x, buffer)
        launch(buffer, rt.zeros(4, f32))
        assert tensor._version == count
    tensor.data = torch.zeros(4, device=place)
    later = [torch.zeros(4, device=place) for _ in range(8)]
    assert (only(buffer), only(later[0])) == (5, 0)


def test_a_buffer_is_imported_with_its_pending_work():
    x, out, total, one, two = rt.full(N, 1, f32), rt.zeros(N, f32), rt.zeros(N, f32), rt.Stream(), rt.Stream()
    accumulate(x, out)
    with held(one):
        with one:
            accumulate(x, out)
        with two:
            accumulate(rt.from_dlpack(out), total)
        assert stays_busy(two)
    assert only(total) == 2


def test_what_cannot_be_imported():
    with pytest.raises(TypeError, match="`list` has neither"):
        rt.from_dlpack([1])
    for array in (np.ma.ones(2), np.array(["text"]), np.ones(2, ">f4"), OnlyDlpack(np.ones(2, "f4,i4"))):
        with pytest.raises(BufferError):
            rt.from_dlpack(array)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize(
    "wrap", [lambda array: array, OnlyDlpack, OnlyInterface], ids=["itself", "DLPack", "interface"]
)
@pytest.mark.parametrize("slow", [0, 1], ids=["Rutile is slow", "the producer is slow"])
def test_it_is_ordered_against_the_producers_stream(name, wrap, slow):
    framework = Framework(name)
    streams = rt.Stream(), framework.stream()
    for delay in delays():
        x = rt.full(N, 1, f32)
        with delay(streams[slow]):
            with framework.using(streams[1]):
                array = framework.full(2)
                buffer = rt.from_dlpack(wrap(array))
            with streams[0]:
                accumulate(x, buffer)
            with framework.using(streams[1]):
                array *= 10
        assert only(buffer) == 30


@pytest.mark.gpu
def test_every_name_of_the_same_memory_is_ordered_against_every_other(torch):
    streams = [rt.Stream() for _ in range(4)]
    for delay in delays():
        x, buffer = rt.full(N, 1, f32), rt.zeros(N, f32)
        tensor, copies = torch.from_dlpack(buffer), [rt.zeros(N, f32) for _ in range(3)]
        names = tensor, rt.from_dlpack(tensor), rt.from_dlpack(OnlyDlpack(buffer))
        with delay(streams[0]):
            with streams[0]:
                accumulate(x, buffer)
            for stream, name, copy in zip(streams[1:], names, copies, strict=True):
                with stream:
                    accumulate(name, copy)
                    accumulate(x, name)
        assert list(map(only, [*copies, buffer])) == [1, 2, 3, 4]
