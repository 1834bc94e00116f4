import threading
import weakref

import numpy as np
import pytest

import rutile as rt
from rutile import f32
from tests.frameworks import Framework, N, accumulate, delays, jax_module, only
from tests.holding import held, stays_busy
from tests.support import run_python

ON_GPU = ["torch.from_dlpack", "torch.as_tensor", "cupy.from_dlpack", "cupy.asarray"]


def consumer(name):
    module, _, function = name.rpartition(".")
    return getattr(jax_module().dlpack if module == "jax" else pytest.importorskip(module), function)


def test_on_the_cpu_the_consumer_sees_all_work_before_and_after():
    with rt.device("cpu"):
        x, out, stream = rt.full(N, 1, f32), rt.zeros(N, f32), rt.Stream()
    seen = []
    with held(stream), stream:
        accumulate(x, out)
        (taking := threading.Thread(target=lambda: seen.append(np.from_dlpack(out).copy()))).start()
        taking.join(0.03)
    taking.join()
    array = np.from_dlpack(out)
    with stream:
        array += 1
        accumulate(x, out)
    assert (only(seen[0]), only(array)) == (1, 3)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_GPU)
@pytest.mark.parametrize("slow", [0, 1], ids=["Rutile is slow", "the consumer is slow"])
def test_on_a_gpu_the_streams_wait_for_each_other_and_the_host_does_not(name, slow):
    take, framework = consumer(name), Framework(name.partition(".")[0])
    streams = rt.Stream(), framework.stream()
    for delay in delays():
        x, out = rt.full(N, 1, f32), rt.zeros(N, f32)
        with delay(streams[slow]):
            with streams[0]:
                accumulate(x, out)
            with framework.using(streams[1]):
                array = take(out)
                array *= 2
            with streams[0]:
                accumulate(x, out)
            with framework.using(streams[1]):
                array *= 10
        assert only(out) == 30


@pytest.mark.gpu
def test_jax_waits_for_the_work_before():
    take, stream = consumer("jax.from_dlpack"), rt.Stream()
    for delay in delays():
        x, out = rt.full(N, 1, f32), rt.zeros(N, f32)
        with delay(stream), stream:
            accumulate(x, out)
            doubled = take(out) * 2
        assert only(doubled) == 2


@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_GPU)
def test_the_memory_outlives_the_consumers_work(name):
    take, framework = consumer(name), Framework(name.partition(".")[0])
    side = framework.stream()
    for delay in delays():
        with delay(side):
            with framework.using(side):
                doubled = (array := take(rt.full(N, 1, f32))) * 2
            del array
            later = [rt.full(N, 100, f32) for _ in range(8)]
        rt.synchronize()
        assert (only(doubled), only(later[0])) == (2, 100)


@pytest.mark.parametrize(
    ("place", "name"),
    [
        *(("cpu", f"{module}.from_dlpack") for module in ("numpy", "torch", "jax")),
        *(pytest.param("cuda", name, marks=pytest.mark.gpu) for name in (*ON_GPU, "jax.from_dlpack")),
    ],
    indirect=["place"],
)
def test_a_buffer_cannot_be_freed_while_it_is_held(place, name):
    take = consumer(name)
    for is_view in (False, True):
        buffer = rt.full(64, 3, f32)
        array = take(buffer[16:] if is_view else buffer)
        with pytest.raises(rt.BorrowError, match="still holds"):
            buffer.free()
        assert only(array) == only(buffer) == 3
        del array
        buffer.free()
        assert "freed" in repr(buffer)


@pytest.mark.gpu
def test_an_unknown_consumer_of_the_interface_keeps_the_memory_through_free(cupy):
    buffer = rt.full(N, 3, f32)
    address = buffer.__cuda_array_interface__["data"][0]
    buffer.free()
    later = [rt.full(N, 100, f32) for _ in range(8)]
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 4 * N, buffer), 0)
    assert (only(later[0]), only(cupy.ndarray(N, f32, memory))) == (100, 3)


@pytest.mark.gpu
def test_a_tensor_that_is_kept_only_for_queued_work_does_not_count_as_held(torch):
    buffer, out = rt.full(N, 3, f32), rt.zeros(N, f32)
    with rt.Stream():
        accumulate(torch.from_dlpack(buffer), out)
    buffer.free()
    assert only(out) == 3


def test_a_capsule_holds_the_memory_and_leaks_nothing():
    for version in (None, (1, 0)):
        with rt.device("cpu"):
            buffer = rt.zeros(4, f32)
        memory, capsule = weakref.ref(buffer._storage.allocation.keeper), buffer.__dlpack__(max_version=version)
        with pytest.raises(rt.BorrowError):
            buffer.free()
        del buffer
        assert memory() is not None
        del capsule
        assert memory() is None


def test_a_buffer_that_has_come_back_overlaps_again(torch, place):
    x, outs, streams = rt.full(N, 1, f32), [rt.zeros(N, f32), rt.zeros(N, f32)], [rt.Stream(), rt.Stream()]
    torch.from_dlpack(x).add_(1)
    accumulate(x, rt.zeros(N, f32))
    with held(streams[0]):
        for out, stream in zip(outs, streams, strict=True):
            with stream:
                accumulate(x, out)
        streams[1].synchronize()
        assert stays_busy(streams[0])
    assert list(map(only, outs)) == [2, 2]


@pytest.mark.gpu
def test_the_last_work_of_a_borrower_that_is_gone_is_waited_for(torch):
    side, streams = torch.cuda.Stream(), [rt.Stream(), rt.Stream()]
    for delay in delays():
        x, outs = rt.full(N, 1, f32), [rt.zeros(N, f32), rt.zeros(N, f32)]
        with delay(side):
            with torch.cuda.stream(side):
                torch.from_dlpack(x).add_(1)
            for out, stream in zip(outs, streams, strict=True):
                with stream:
                    accumulate(x, out)
        assert list(map(only, outs)) == [2, 2]


SCRIPT = """
import threading
import numpy as np
import rutile as rt

class Late:
    pass

def fail(*arguments):
    raise KeyError("in flight")

def take():
    return rt.from_dlpack(rt.zeros(4, rt.f32)).__dlpack__(max_version=(1, 0))

try:
    [take(), np.from_dlpack(rt.zeros(4, rt.f32), device="cpu"), fail()]
except KeyError as error:
    print(error)
(dropping := threading.Thread(target=[take()].clear)).start()
dropping.join()
np.kept_to_the_end = Late.cycle = [Late, take(), np.from_dlpack(rt.zeros(4, rt.f32), device="cpu")]
"""


def test_deleters_run_in_an_exception_on_another_thread_and_at_exit():
    done = run_python("-c", SCRIPT, RUTILE_DEVICE=rt.device().name)
    assert (done.returncode, done.stdout, done.stderr) == (0, "'in flight'\n", "")
