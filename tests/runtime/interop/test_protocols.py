import weakref

import numpy as np
import pytest

import rutile as rt
from rutile import f32
from rutile.runtime.interop import dlpack
from tests.frameworks import N, OnlyDlpack, OnlyInterface, accumulate, delays, only
from tests.support import run_once


class Old(OnlyDlpack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Altered(OnlyDlpack):
    def __init__(self, array, **fields):
        self.array, self.fields = array, fields

    def __dlpack__(self, **keywords):
        managed = dlpack.managed_tensor_in(capsule := super().__dlpack__(**keywords))
        for name, value in self.fields.items():
            setattr(managed if name == "major" else managed.tensor, name, value)
        return capsule


@pytest.mark.parametrize("wrap", [OnlyDlpack, Old])
def test_launches_and_copies_take_anything_with_dlpack(wrap):
    x, whole, buffer = np.arange(4, dtype=f32), np.zeros(8, f32), rt.zeros(4, f32)
    accumulate(wrap(x), wrap(whole[::-2]))
    assert whole.tolist() == [0, 3, 0, 2, 0, 1, 0, 0]
    assert rt.to_device(wrap(x)).numpy().tolist() == x.tolist()
    buffer.copy_from(wrap(x[::-1]))
    accumulate(wrap(x), wrap(buffer))
    buffer.copy_to(wrap(x))
    assert x.tolist() == [3] * 4
    reference = weakref.ref(x)
    del x
    assert reference() is None


def test_a_byte_offset_counts():
    assert rt.to_device(Altered(np.arange(4.0)[:2], byte_offset=8)).numpy().tolist() == [1, 2]


def test_what_dlpack_offers_and_no_kernel_can_take():
    class Impostor:
        def __dlpack__(self, **keywords):
            return 1

    x, frozen = np.ones(4, f32), np.broadcast_to(f32(1), 1)
    unfit = {
        "read-only": OnlyDlpack(frozen),
        "through DLPack": OnlyDlpack(np.zeros(4, "f4,f4")),
        "no DLPack capsule": Impostor(),
        "version 2": Altered(x, major=2),
        "type 10": Altered(x, device_type=10),
        "4 lanes": Altered(x, lanes=4),
        "code 17": Altered(x, code=17),
    }
    for complaint, array in unfit.items():
        with pytest.raises(rt.LaunchError, match=f"`out`.*{complaint}"):
            accumulate(np.ones(4, f32), array)


def test_a_malformed_array_interface():
    class Given:
        def __init__(self, **changes):
            self.__cuda_array_interface__ = {"shape": (4,), "typestr": "<f4", "data": (0, False)} | changes

    for array in (Given(), Given(data=None), Given(typestr="?!"), Given(shape=(0,), strides=(4, 4))):
        with pytest.raises(rt.LaunchError, match="`x` has a malformed"):
            accumulate(array, np.ones(4, f32))
    with pytest.raises(rt.LaunchError, match="masked"):
        accumulate(Given(mask=1), np.ones(4, f32))


def test_a_class_of_arrays_and_a_numpy_number_are_no_arrays(torch):
    def use(cls, number, out):
        out[0] = number

    run_once(use, torch.Tensor, f32(2), out := np.zeros(1, f32))
    assert out.tolist() == [2]


@pytest.mark.gpu
@pytest.mark.parametrize("wrap", [OnlyDlpack, Old, OnlyInterface])
def test_gpu_arrays_by_either_protocol(torch, wrap):
    x, out = torch.arange(4.0, device="cuda"), torch.zeros(8, device="cuda")
    accumulate(wrap(x), wrap(out[::2]))
    assert out.tolist() == [0, 0, 1, 0, 2, 0, 3, 0]
    assert rt.to_device(wrap(x)).numpy().tolist() == x.tolist()


@pytest.mark.gpu
def test_the_producers_pending_work_is_waited_for(torch):
    x, out = torch.zeros(N, device="cuda"), rt.zeros(N, f32)
    for count in (1, 3):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()), rt.Stream():
            torch.cuda._sleep(100_000_000)
            x += 1
            accumulate(OnlyDlpack(x), out)
        assert only(out) == count


@pytest.mark.gpu
def test_the_stream_of_an_array_interface_is_bridged(torch):
    side = torch.cuda.Stream()
    for delay in delays():
        x, out = torch.zeros(N, device="cuda"), rt.zeros(N, f32)
        rt.synchronize()
        with delay(side):
            with torch.cuda.stream(side):
                x += 1
            with rt.Stream():
                accumulate(OnlyInterface(x, version=3, stream=side.cuda_stream), out)
        assert only(out) == 1


@pytest.mark.gpu
def test_types_that_the_array_interface_cannot_name(torch):
    class Both(OnlyInterface, OnlyDlpack):
        pass

    assert rt.to_device(Both(torch.ones(2, dtype=torch.bfloat16, device="cuda"))).dtype == rt.bf16
    records = np.array([(1, 2.5)], np.dtype([("a", "u1"), ("b", "f8")], align=True))
    assert rt.to_device(OnlyInterface(rt.to_device(records))).numpy().tolist() == [(1, 2.5)]
