import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Distinct, MutArray, i32, thread
from tests.holding import held, stays_busy

N = 256


@rt.kernel
def mix(x: Array[i32], out: MutArray[i32]):
    if (i := thread.index_1d()) < len(out):
        out[i] = 3 * out[i] + x[i]


def step(x, out):
    mix[1](x, out)


@pytest.fixture(params=["planned", "by shortcuts"], autouse=True)
def _warm(request, monkeypatch):
    if request.param == "planned":
        monkeypatch.setattr("rutile.runtime.shortcuts.writing.write", lambda *_: None)
    monkeypatch.setitem(globals(), "mix", mix.options())
    with rt.Stream():
        for size in [N, N // 2] * 4:
            step(*buffers(0, 0, size=size))
    rt.synchronize()


def buffers(*values, size=N):
    return [rt.to_device(np.full(size, value, i32)) for value in values]


def only(buffer):
    [value] = set(buffer.numpy().tolist())
    return value


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("ab", "bc", (1, 7, 16)), ("ab", "ca", (6, 7, 3)), ("ab", "cb", (1, 24, 3))],
    ids=["read after write", "write after read", "write after write"],
)
def test_conflicting_work_waits(first, second, expected):
    named, one, two = dict(zip("abc", buffers(1, 2, 3), strict=True)), rt.Stream(), rt.Stream()
    with held(one):
        for stream, names in ((one, first), (two, second)):
            with stream:
                step(*map(named.get, names))
        assert stays_busy(two)
    assert tuple(map(only, named.values())) == expected


def test_readers_and_disjoint_views_overlap():
    (x, out), one, two = buffers(5, 0), rt.Stream(), rt.Stream()
    with held(one):
        with one:
            step(x[: N // 2], out[: N // 2])
        with two:
            step(x[: N // 2], out[N // 2 :])
            assert only(out[N // 2 :]) == only(x) == 5
    assert only(out) == 5


def test_a_writer_waits_for_every_reader_and_not_only_the_last():
    (x, a, b), streams = buffers(5, 0, 0), [rt.Stream() for _ in range(3)]
    with held(streams[0]):
        for stream, arguments in zip(streams, [(x, a), (x, b), (b, x)], strict=True):
            with stream:
                step(*arguments)
        streams[1].synchronize()
        assert stays_busy(streams[2])
    assert (only(a), only(b), only(x)) == (5, 5, 20)


def test_many_uses_in_flight_are_all_remembered():
    count = 300
    (x,), out, one, two = buffers(5), rt.to_device(np.zeros((count, N), i32)), rt.Stream(), rt.Stream()
    with held(one):
        with one:
            for row in range(count):
                step(x, out[row])
        with two:
            step(out[1], x)
        assert stays_busy(two)
    assert (only(x), only(out.reshape(-1))) == (20, 5)


@pytest.mark.parametrize(
    "use",
    [only, lambda x: step(x, out := np.zeros(N, i32)) or out[0], lambda x: step(x, out := buffers(0)[0]) or only(out)],
    ids=["download", "launch with NumPy", "launch on the default stream"],
)
def test_the_host_waits_for_a_writer(use):
    (x, out), stream, device = buffers(5, 0), rt.Stream(), rt.device()
    use(x)

    def on_another_thread():
        with device:
            return use(out)

    with ThreadPoolExecutor(1) as pool:
        with held(stream), stream:
            step(x, out)
            result = pool.submit(on_another_thread)
            assert stays_busy(stream)
            assert not result.done()
        assert result.result() == 5


def test_the_sanitizer_waits_for_the_cpus_streams():
    with rt.device("cpu"):
        (x, out), stream, result = buffers(5, 0), rt.Stream(), np.zeros(N, i32)

    def sanitize():
        with rt.device("sanitizer"):
            step(out, result)

    with held(stream), stream:
        step(x, out)
        (other := threading.Thread(target=sanitize)).start()
        assert stays_busy(stream)
    other.join()
    assert set(result) == {5}


def test_a_temporary_outlives_its_work():
    (out,), stream = buffers(0), rt.Stream()
    with held(stream):
        x = rt.full(N, 5, i32)
        with stream:
            step(x, out)
            step(rt.full(N, 7, i32), out)
        x.free()
        others = [rt.full(N, -1, i32) for _ in range(20)]
        assert only(others[-1]) == -1
    assert only(out) == 22


def test_pinned_memory_is_ordered_and_kept_only_for_its_work():
    (x, out), up, down = buffers(0, 0), rt.Stream(), rt.Stream()
    source, result = rt.pinned(N, i32), rt.pinned(N, i32)
    source[:], result[:], gone = 5, 0, weakref.ref(source)
    with held(up):
        with up:
            x.copy_from(source, non_blocking=True)
        with down:
            step(x, out)
            out.copy_to(result, non_blocking=True)
        del source
        assert stays_busy(down)
        assert not result.any()
    with rt.device("cpu"):
        step(result, seen := np.zeros(N, i32))
    assert set(seen) == {5}
    rt.synchronize()
    gc.collect()
    assert gone() is None


def test_entries_are_validated_as_the_launch_will_find_them():
    @rt.kernel
    def scatter(to: Distinct[i32], out: MutArray[i32]):
        out[to[thread.index_1d()]] = 1

    (to, out), stream, order = buffers(0, 0), rt.Stream(), rt.to_device(np.arange(N, dtype=i32))
    scatter[1](order, buffers(0)[0])
    with held(stream), stream:
        step(order, to)
        scatter[1](to, out)
    assert only(out) == 1


def test_raw_work_takes_its_place():
    (x, out), one, two = buffers(5, 0), rt.Stream(), rt.Stream()
    with one:
        step(x, out)
    with two, rt.borrow(reads=[out], writes=[x]) as stream:
        two._queue.device.copy(x.address, out.address, 4, stream._queue.handle)
        step(out, x)
    with one:
        step(x, out)
    assert only(out) == 35


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (lambda x: {"reads": x}, TypeError),
        (lambda x: {"writes": [x, 1]}, TypeError),
        (lambda x: {"writes": [np.broadcast_to(1, 2)]}, rt.LaunchError),
        (lambda x: x.free() or {"reads": [x]}, rt.BorrowError),
    ],
)
def test_mistakes_in_borrowing(arguments, error):
    with pytest.raises(error), rt.borrow(**arguments(rt.empty(1, i32))):
        pytest.fail("it was lent")
