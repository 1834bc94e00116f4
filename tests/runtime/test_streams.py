import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, f32, thread
from rutile.devices.queues import HostSignal
from tests.holding import held, stays_busy
from tests.support import HEADER, run_python


@rt.kernel
def fill(out: MutArray[f32]):
    out[thread.index_1d()] = 1


def test_with_makes_a_stream_and_its_device_current():
    default, stream, device = rt.Stream.current(), rt.Stream(), rt.device()
    with rt.device("sanitizer"), stream as entered:
        assert (entered, rt.Stream.current(), rt.device(), stream.device) == (stream, stream, device, device)
        with rt.Stream() as inner:
            assert rt.Stream.current() == inner != stream
        assert rt.Stream.current() == stream
    assert rt.Stream.current() == default != stream
    assert (repr(default), repr(stream)) == (f"<Default stream on {device.name}>", f"<Stream on {device.name}>")


def test_a_dropped_stream_serves_again_only_when_it_is_idle():
    stream = rt.Stream()
    with held(alias := rt.Stream._of(stream._queue)):
        del stream
        assert alias not in [rt.Stream() for _ in range(len(alias._queue.device._queues))]
    assert len({rt.Stream() for _ in range(3)}) == 3
    assert len({rt.Stream()._queue for _ in range(200)}) < 200


@pytest.mark.parametrize("point", [lambda stream: stream, lambda stream: rt.Event().record(stream)])
def test_streams_are_ordered_by_hand(point):
    one, two = rt.Stream(), rt.Stream()
    with held(one):
        two.wait(point(one))
        after = rt.Event().record(two)
        assert stays_busy(two)
        assert not after.is_done
    after.synchronize()
    assert after.is_done
    assert two.is_done


def test_events_measure_time():
    stream, start = rt.Stream(), rt.Event()
    start.record(stream).synchronize()
    with held(stream), stream:
        end = rt.Event().record()
        assert stays_busy(stream)
    assert end.seconds_since(start) > 0.02


@pytest.mark.parametrize(
    "wait", [lambda s, x: s.synchronize(), lambda s, x: rt.Event().record(s).synchronize(), lambda s, x: x.numpy()]
)
def test_a_fault_on_a_stream_is_raised_once_by_the_next_wait(wait):
    short, stream = rt.zeros(100, f32), rt.Stream()
    with stream:
        fill[1](short)
    with pytest.raises(IndexError, match="size 100"):
        wait(stream, short)
    wait(stream, short)


def test_a_fault_that_another_thread_saw_first_still_reaches_its_own():
    with rt.Stream():
        fill[1](rt.zeros(100, f32))
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(rt.synchronize).exception(), IndexError)
        assert pool.submit(rt.synchronize).exception() is None
    with pytest.raises(IndexError):
        rt.synchronize()


@pytest.mark.parametrize("device", ["cpu", "sanitizer"])
def test_host_arrays_hold_the_result_on_return(device):
    with rt.device(device), rt.Stream():
        for _ in range(4):
            fill[1](out := np.zeros(256, f32))
            assert out.all()


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: rt.Event().synchronize(), ValueError),
        (lambda: rt.Stream().wait(rt.Event()), ValueError),
        (lambda: rt.Stream().wait(0), TypeError),
        (lambda: rt.Event().record(0), TypeError),
        (lambda: rt.Stream.wrap("default"), TypeError),
        (lambda: copy.copy(rt.Stream()), TypeError),
        (lambda: rt.Stream().handle, rt.DeviceError),
        (lambda: rt.Event().record().handle, rt.DeviceError),
    ],
)
def test_mistakes(mistake, error):
    with rt.device("cpu"), pytest.raises(error):
        mistake()


def test_ctrl_c_stops_each_kind_of_wait_and_the_process_ends(tmp_path):
    (script := tmp_path / "main.py").write_text(f"""{HEADER}
import os, signal, threading

@rt.kernel(block=1)
def spin(x):
    while atomic.load(x, 0) == 0:
        pass
    atomic.add(x, 0, 1)

signal.signal(signal.SIGINT, signal.default_int_handler)
x, stream = rt.zeros(1, i32), rt.Stream()
with stream:
    spin[1](x)
for wait in (rt.synchronize, stream.synchronize, rt.Event().record(stream).synchronize, x.numpy):
    try:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait()
    except KeyboardInterrupt:
        print("stopped")
""")
    result = run_python(script, RUTILE_DEVICE=rt.device().name)
    assert (result.returncode, result.stdout, result.stderr) == (0, "stopped\n" * 4, "")


@pytest.mark.gpu
def test_handles_mix_with_the_driver_and_with_cuda_core():
    from cuda.bindings import driver
    from cuda.core import Device

    x, stream = rt.zeros(256, rt.u8), rt.Stream()
    with stream, rt.borrow(writes=[x]) as borrowed:
        assert borrowed == stream == rt.Stream.wrap(stream.handle) == rt.Stream.wrap(driver.CUstream(stream.handle))
        assert not driver.cuMemsetD8Async(x.address, 7, x.nbytes, borrowed.handle)[0]
    assert (x.numpy() == 7).all()
    assert not driver.cuEventSynchronize((event := rt.Event().record(stream)).handle)[0]
    assert event.is_done

    (device := Device(0)).set_current()
    assert int(device.create_stream(stream).handle) == stream.handle
    theirs, out = device.create_stream(), rt.empty(256, f32)
    with rt.Stream.wrap(theirs) as wrapped:
        assert wrapped.handle == int(theirs.handle)
        fill[1](out)
    theirs.close()
    assert out.numpy().all()


def test_a_generator_leaves_its_own_stream_wherever_it_is_closed():
    def batches():
        with rt.Stream():
            yield

    default, other = rt.Stream.current(), rt.Stream()
    next(abandoned := batches())
    with other, rt.device("sanitizer") as innermost:
        abandoned.close()
        assert rt.device() == innermost
        with other.device:
            assert rt.Stream.current() == other
    assert rt.Stream.current() == default


def test_a_borrow_on_the_cpu_raises_the_fault_of_the_work_that_it_waits_for():
    with rt.device("cpu"):
        out, stream = rt.zeros(1, f32), rt.Stream()
        stream._queue.hold_until(gate := HostSignal())
        with stream:
            fill.over(2)(out)
        threading.Timer(0.05, gate.set).start()
        with pytest.raises(rt.KernelFault), rt.borrow(reads=[out]):
            pass
