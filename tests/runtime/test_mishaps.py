"""The order of work when Ctrl-C, the garbage collector or a full table comes at a bad moment."""

import gc
import itertools
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, i32, thread
from rutile.devices import base
from rutile.devices.queues import LOCK
from rutile.runtime import ordering
from tests.holding import PATIENCE, held, stays_busy

N = 256


@rt.kernel
def mix(x: Array[i32], out: MutArray[i32]):
    if (i := thread.index_1d()) < len(out):
        out[i] = 3 * out[i] + x[i]


def warm_launch():
    launch = mix.options()[1]
    for _ in range(4):
        launch(rt.zeros(N, i32), rt.zeros(N, i32))
    rt.synchronize()
    return launch


@contextmanager
def interrupted(at, folder):
    """At that call or return, which is where Python looks for signals. Gives a list, which is true if it came."""
    points, came = itertools.count(), []

    def profile(frame, event, _):
        is_watched = folder in frame.f_code.co_filename and frame.f_code.co_name not in ("__init__", "__del__")
        if is_watched and event in ("call", "c_return") and next(points) == at:
            came.append(True)
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        yield came
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("device", ["cpu", None])
def test_copies_between_overlapping_views_of_different_strides(device):
    for to, start in itertools.permutations([np.s_[4:12], np.s_[0:24:3], np.s_[11:3:-1], np.s_[21::-3]], 2):
        with rt.device(device):
            buffer = rt.to_device(expected := np.arange(24))
            buffer[to].copy_from(buffer[start])
        expected[to] = expected[start].copy()
        np.testing.assert_array_equal(buffer.numpy(), expected)


def test_a_launch_that_ctrl_c_stops_is_either_ordered_or_not_run():
    one, two = rt.Stream(), rt.Stream()
    with one:
        launch = warm_launch()
    for at in itertools.count():
        x, out, seen = (rt.full(N, value, i32) for value in (5, 0, 0))
        rt.synchronize()
        with held(one):
            with one, interrupted(at, "rutile/") as came:
                launch(x, out)
            with two:
                launch(out, seen)
            time.sleep(0.002)  # for it to run, if nothing holds it
        assert seen.numpy()[0] == out.numpy()[0], at
        if not came:
            break
    assert at > 10


def test_streams_that_are_dropped_while_busy_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(base, "_MOST_BUSY_SPARES", 2)
    x, out, stream = rt.full(N, 1, i32), rt.zeros(N, i32), rt.Stream()
    with stream:
        launch = warm_launch()
    before = len(queues := rt.device()._device._queues)
    with held(stream):
        with stream:
            launch(out, x)
        for _ in range(before + 10):
            with rt.Stream():
                launch(x, out)
    assert len(queues) <= before + 2
    assert out.numpy().view(np.uint32)[0] == 3 * (3 ** (before + 10) - 1) // 2 % 2**32


@pytest.mark.gpu
@pytest.mark.parametrize("writes", [15, 16, 17])
def test_making_room_among_uses_does_not_end_a_launch_early(writes):
    gc.collect()
    launch, default = warm_launch(), rt.Stream.current()
    assert default._queue.is_lazy
    x, out, one = rt.empty(N, i32), rt.zeros(N, i32), rt.full(1, 1, i32)
    for at in range(writes - 1):
        x[at : at + 1].copy_from(one)
    launch(x, out)
    assert [use.mark for use in out._info().allocation.uses] == [default._queue.open]


@pytest.mark.gpu
def test_a_collected_buffers_events_last_until_it_is_freed():
    streams, outs = [rt.Stream(), rt.Stream()], [rt.zeros(N, i32), rt.zeros(N, i32)]
    with streams[0]:
        launch = warm_launch()
    cycle = [rt.full(N, 5, i32)]
    cycle.append(cycle)
    with held(streams[0]):
        for stream, out in zip(streams, outs, strict=True):
            with stream:
                launch(cycle[0], out)
                launch(rt.zeros(N, i32), out)  # after which only the cycle has the first launch's event
        events = {use.mark.signal.handle for use in cycle[0]._info().allocation.uses}
        with LOCK:
            del cycle
            gc.collect()
            assert not events & set(map(int, rt.device()._device.events.spares))
        others = [rt.full(N, -1, i32) for _ in range(20)]
        assert stays_busy(streams[0])
    assert (outs[0].numpy()[0], others[0].numpy()[0]) == (15, -1)


@pytest.mark.gpu
def test_ctrl_c_in_the_midst_of_freeing_leaves_the_lock_free():
    pool = rt.device()._device.pool
    for at in itertools.count():
        with interrupted(at, "cuda/memory.py") as came:
            pool.free_dropped()
        assert not LOCK._is_owned(), at
        if not came:
            break


@pytest.mark.gpu
def test_a_borrower_can_wait_for_another_threads_copy():
    x, device, has_turn, is_lent = rt.full(N, 5, i32), rt.device()._device, threading.Event(), threading.Event()
    sevens = np.full(N, 7, i32)

    def upload():
        with ordering.writing(x._info()):
            has_turn.set()
            is_lent.wait()
            device.copy_now(x.address, sevens.ctypes.data, x.nbytes)
            copied.set()

    copied, other = threading.Event(), threading.Thread(target=upload)
    with ExitStack() as stack:
        other.start()
        stack.callback(other.join)
        has_turn.wait()
        with rt.borrow():
            is_lent.set()
            assert copied.wait(PATIENCE)
    assert x.numpy()[0] == 7


@pytest.mark.gpu
def test_pinned_arrays_of_ever_new_sizes_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("rutile.devices.cuda.memory._MOST_SPARE_BYTES", 4 << 20)
    rt.synchronize()
    for size in [*range(2000), *range(1 << 18, (1 << 18) + 20)]:
        rt.pinned(size, i32)[:] = size
        assert len(rt.device()._device.pool.unpinned) <= 6
