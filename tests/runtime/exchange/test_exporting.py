import numpy as np
import pytest

import rutile as rt
from rutile import f32
from rutile.runtime.interop import dlpack
from tests.frameworks import jax_module, only
from tests.support import DTYPES

VALUES = np.arange(24).reshape(4, 6) % 5
VIEWS = [..., np.s_[1:3, ::2], np.s_[2, 3], np.s_[:0], np.s_[None, :, 1], np.s_[3:2:-1]]
EVERY_TYPE = [*DTYPES, rt.f8e4m3, rt.f8e5m2]


def assert_takes_views(take, dtypes, address_of):
    for dtype in dtypes:
        values = VALUES.astype(dtype)
        buffer = rt.to_device(values)
        for view, expected in [*((buffer[index], values[index]) for index in VIEWS), (buffer.T, values.T)]:
            taken = take(view)
            assert (tuple(taken.shape), taken.tolist()) == (view.shape, expected.tolist())
            assert str(taken.dtype).removeprefix("torch.") == view.dtype.name
            assert not view.size or address_of(taken) == view.address


def test_numpy_takes_a_buffer_on_the_cpu():
    with rt.device("cpu"):
        assert_takes_views(np.from_dlpack, set(DTYPES) - {rt.bf16}, lambda array: array.ctypes.data)
        assert np.from_dlpack(rt.to_device(VALUES)[::-1]).tolist() == VALUES[::-1].tolist()
        assert rt.zeros(1, f32).__dlpack_device__() == (1, 0)
        assert not hasattr(rt.zeros(1, f32), "__cuda_array_interface__")


def test_torch_takes_a_buffer(torch, place):
    for take in (torch.from_dlpack, lambda buffer: torch.from_dlpack(buffer.__dlpack__())):
        assert_takes_views(take, EVERY_TYPE, torch.Tensor.data_ptr)
    assert torch.from_dlpack(rt.zeros(1, f32)).device.type == place


@pytest.mark.gpu
def test_torch_takes_the_array_interface(torch):
    assert_takes_views(torch.as_tensor, EVERY_TYPE, torch.Tensor.data_ptr)


@pytest.mark.gpu
@pytest.mark.parametrize("way", ["asarray", "from_dlpack"])
def test_cupy_takes_a_buffer(cupy, way):
    assert_takes_views(take := getattr(cupy, way), DTYPES, lambda array: array.data.ptr)
    assert take(rt.to_device(VALUES)[::-1]).tolist() == VALUES[::-1].tolist()


def test_jax_takes_a_buffer(place):
    jax = jax_module()
    for dtype in (np.bool_, rt.i32, rt.bf16, f32, rt.c64, rt.f8e4m3):
        buffer = rt.to_device(values := VALUES.astype(dtype))
        for view, expected in ((buffer, values), (buffer.T, values.T), (buffer[0, 0], values[0, 0]), (buffer[:0], [])):
            taken = jax.dlpack.from_dlpack(view)
            assert (taken.dtype, taken.tolist()) == (dtype, np.asarray(expected).tolist())
        assert jax.dlpack.from_dlpack(buffer).unsafe_buffer_pointer() == buffer.address


@pytest.mark.gpu
def test_numba_and_cuda_core_take_a_buffer(monkeypatch):
    monkeypatch.setattr(np, "row_stack", np.vstack, raising=False)  # which Numba still looks for
    numba, utils = pytest.importorskip("numba.cuda"), pytest.importorskip("cuda.core.utils")
    buffer, stream = rt.to_device(VALUES), rt.Stream()
    assert numba.as_cuda_array(buffer).copy_to_host().tolist() == VALUES.tolist()
    for make in (utils.StridedMemoryView.from_dlpack, utils.StridedMemoryView.from_cuda_array_interface):
        view = make(buffer[1:, ::2], stream_ptr=stream.handle)
        assert (view.ptr, view.shape, view.strides, view.dtype) == (buffer[1].address, (3, 3), (6, 2), buffer.dtype)


@pytest.mark.gpu
def test_the_array_interface():
    buffer = rt.zeros((4, 6), f32)
    whole = {"version": 3, "shape": (4, 6), "typestr": "<f4", "data": (buffer.address, False), "strides": None}
    assert buffer.__cuda_array_interface__ == whole | {"stream": 1}
    assert buffer.T.__cuda_array_interface__["strides"] == (4, 24)
    assert buffer[:0].__cuda_array_interface__["data"] == (0, False)
    assert not hasattr(buffer.view(rt.bf16), "__cuda_array_interface__")


def test_the_version_of_a_capsule_is_the_consumers():
    buffer = rt.zeros(2, f32)
    for version, name in ((None, "dltensor"), ((0, 8), "dltensor"), ((1, 0), "_versioned"), ((2, 5), "_versioned")):
        assert f'{name}"' in repr(buffer.__dlpack__(max_version=version))


def test_a_copy_is_made_only_on_request(torch, place):
    buffer = rt.to_device(VALUES)
    capsule = buffer[::-1].__dlpack__(max_version=(1, 0), copy=True)
    assert dlpack.managed_tensor_in(capsule).flags == dlpack.IS_COPIED
    copy = torch.from_dlpack(capsule)
    torch.from_dlpack(buffer.__dlpack__(copy=False, dl_device=buffer.__dlpack_device__())).zero_()
    assert (copy.device.type, copy.tolist(), only(buffer)) == (place, VALUES[::-1].tolist(), 0)
    buffer.free()


@pytest.mark.gpu
def test_another_device_gets_a_copy(torch):
    assert np.from_dlpack(rt.to_device(VALUES).T, device="cpu").tolist() == VALUES.T.tolist()
    with pytest.raises(BufferError, match="only a copy"):
        np.from_dlpack(rt.zeros(1, f32), device="cpu", copy=False)
    with rt.device("cpu"):
        moved = torch.from_dlpack(rt.to_device(VALUES).__dlpack__(dl_device=(2, 0)))
    assert (moved.is_cuda, moved.tolist()) == (True, VALUES.tolist())


def test_what_cannot_be_exported(torch, place):
    buffer, field = rt.zeros(4, f32), np.zeros(4, [("a", "c8"), ("b", "f4")])["a"]
    refused = {
        "records": lambda: rt.zeros(1, np.dtype("f4,f4")).__dlpack__(),
        "negative stride, which": lambda: torch.from_dlpack(buffer[::-1]),
        "negative stride": lambda: torch.as_tensor(buffer[::-1]),
        "negative": lambda: buffer[::-1].__dlpack__(),
        "in elements": lambda: rt.from_dlpack(field).__dlpack__(),
        "`stream` is -2": lambda: buffer.__dlpack__(stream=-2),
        r"device \(10, 0\)": lambda: buffer.__dlpack__(dl_device=(10, 0)),
    }
    for complaint, attempt in refused.items():
        with pytest.raises(BufferError, match=complaint):
            attempt()
    buffer.free()
    with pytest.raises(rt.BorrowError, match="freed"):
        torch.from_dlpack(buffer)
