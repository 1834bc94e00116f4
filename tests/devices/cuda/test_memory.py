import gc

import numpy as np
import pytest

import rutile as rt
from rutile.devices.cuda import transfers
from rutile.devices.cuda.driver import bindings, checked

pytestmark = pytest.mark.gpu


def test_running_out_is_an_error_after_which_work_goes_on():
    with pytest.raises(rt.DeviceError, match=r"cannot allocate 17,592,186,044,416 bytes.*out of memory") as caught:
        rt.empty(2**44, rt.u8)
    assert caught.value.status == "CUDA_ERROR_OUT_OF_MEMORY"
    assert rt.full(2, 3.0).numpy().tolist() == [3, 3]


@pytest.mark.parametrize("count", [0, 2])
def test_dropped_buffers_are_given_back(count):
    pool, streams = rt.device()._device.pool, [rt.Stream() for _ in range(count)] or [rt.Stream.current()]
    gc.collect()
    rt.synchronize()
    before = pool.bytes_in_use()
    for _ in range(600):  # more than any card holds
        buffer = rt.empty(2**28, rt.u8)
        for stream in streams:
            with stream:
                buffer[:1].copy_from(rt.full(1, 4, rt.u8))
    assert buffer[0].numpy() == 4
    del buffer
    rt.synchronize()
    assert pool.bytes_in_use() == before


def test_pinned_memory_is_page_locked_and_serves_again():
    driver, array = bindings(), rt.pinned((3, 1001), rt.f32)
    address = array.ctypes.data
    assert checked(driver.cuMemHostGetFlags, address) & driver.CU_MEMHOSTALLOC_PORTABLE
    del array
    assert rt.pinned((3, 1001), rt.f32).ctypes.data == address


def test_a_peer_copy_with_this_gpu_at_both_ends():
    context, source, out = rt.device()._device.context, rt.to_device(np.arange(9)), rt.zeros(9, int)
    with rt.borrow(reads=[source], writes=[out]) as stream:
        transfers.copy(context, out.address, source.address, out.nbytes, stream.handle, peer=context)
    assert out.numpy().tolist() == list(range(9))


def test_two_gpus():
    if checked(bindings().cuDeviceGetCount) < 2:
        pytest.skip("needs two GPUs")
    with rt.Stream():
        first = rt.full((4, 6), 7)
    with rt.device("cuda:1"):
        second, strided = rt.to_device(first), rt.to_device(first[:, ::2])
    assert (second.device.name, second.numpy().sum(), strided.numpy().sum()) == ("cuda:1", 168, 84)
