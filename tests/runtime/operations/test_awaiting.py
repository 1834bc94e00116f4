import asyncio
import gc
import threading

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, i64
from rutile.runtime.operations import pool
from tests.holding import PATIENCE, held, stays_busy
from tests.runtime.operations.kernels import (
    N,
    add,
    affine,
    busy,
    chain,
    pick,
    until,
    until_streams_are_back,
    value,
    zeros,
)


def in_a_loop(test):
    def run():
        asyncio.run(test())

    return run


@rt.kernel(block=1)
def wait_for(gate: Array[i64], out: MutArray[i64]):
    atomic.store(out, 0, 1)
    while not atomic.load(gate, 0):
        pass
    atomic.store(out, 0, 2)


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@in_a_loop
async def test_the_loop_runs_during_a_compilation():
    has_begun, may_end = threading.Event(), threading.Event()

    class Settings:
        @property
        def term(self):
            has_begun.set()
            assert may_end.wait(PATIENCE)
            return 7

    settings, x = Settings(), zeros()

    @rt.kernel(block=1)
    def slow(out: MutArray[i64]):
        out[0] = settings.term

    task = asyncio.ensure_future(slow[1].defer(x).then(x.download()))
    await until(has_begun.is_set)
    may_end.set()
    assert (await task)[0] == 7


@in_a_loop
async def test_a_cpu_kernel_on_numpy_arrays_blocks_nobody_and_ends_before_its_cancellation():
    gate, out, later = np.zeros(1, i64), np.zeros(1, i64), np.zeros(N, i64)
    with rt.device("cpu"):
        task = asyncio.ensure_future(wait_for[1].defer(gate, out).then(add(later)))
        try:
            await until(lambda: out[0])
            await add(zeros())
            for _ in range(2):
                task.cancel()
                await asyncio.sleep(0.01)
            assert not task.done()
        finally:
            gate[0] = 1
    await cancel(task)
    assert out[0] == 2
    await until_streams_are_back()
    assert value(later) == 0


@in_a_loop
async def test_hundreds_wait_at_once_with_few_threads_and_streams():
    x, last = zeros(), zeros()
    streams = [rt.Stream() for _ in range(pool.MOST_STREAMS + 1)]  # making one on a GPU may wait for one that is held
    del streams
    with busy(x):
        before = threading.active_count()
        tasks = [asyncio.ensure_future(add(x).then(x.download())) for _ in range(300)]
        tasks.append(asyncio.ensure_future(rt.join().then(lambda _: rt.join()).then(add(last))))
        await until(lambda: sum(sum(users.values()) for users in pool._users.values()) == len(tasks))
        assert threading.active_count() - before < 100
    assert list(map(value, (await asyncio.gather(*tasks))[:-1])) == list(range(1, 301))
    assert not any(pool._users.values())


@in_a_loop
async def test_awaits_overlap():
    slow, quick = zeros(), zeros()
    with busy(slow):
        task = asyncio.ensure_future(add(slow))
        assert value(await add(quick).then(quick.download())) == 1
        assert not task.done()
    await task


@in_a_loop
async def test_steps_on_one_numpy_array_take_turns():
    host = np.zeros(N, i64)
    await asyncio.gather(*(add(host) for _ in range(100)))
    assert value(host) == 100


@in_a_loop
async def test_it_takes_the_tasks_device_and_stream():
    seen = []
    look = rt.join().then(lambda _: seen.append((rt.device().name, rt.Stream.current())) or rt.join())
    with rt.device("sanitizer"), rt.Stream() as stream:
        await look
    assert seen == [("sanitizer", stream)]


@in_a_loop
async def test_a_fault_goes_to_the_task_whose_kernel_failed_and_no_other():
    x = zeros()
    operations = [pick[1].defer(x, N * (number % 10 == 3), zeros()) for number in range(60)]
    for ready in operations, [each.graph() for each in operations]:
        with busy(x):
            everything = asyncio.gather(*ready, return_exceptions=True)
            await until(lambda: sum(sum(users.values()) for users in pool._users.values()) == 60)
        outcomes = await everything
        assert [each is not None for each in outcomes] == [number % 10 == 3 for number in range(60)]
        assert all(isinstance(each, IndexError) for each in outcomes if each)
        rt.synchronize()


@pytest.mark.gpu
@in_a_loop
async def test_a_fault_finds_its_task_after_thousands_of_other_launches():
    x, y = zeros(), zeros()
    with busy(x, y):
        both = asyncio.gather(pick[1].defer(x, N, zeros()), chain([add(y)] * 200), return_exceptions=True)
        await until(lambda: sum(sum(users.values()) for users in pool._users.values()) == 2)
        for _ in range(3000):
            x._storage.device.faults.channel(0)
    assert [isinstance(each, IndexError) for each in await both] == [True, False]


@in_a_loop
async def test_an_await_raises_the_fault_of_an_earlier_launch_once():
    x = zeros()
    with rt.Stream():
        pick[1](x, N, zeros())
        with pytest.raises(IndexError):
            await add(x)
    rt.synchronize()


@in_a_loop
async def test_the_fault_of_cancelled_work_goes_to_the_next_wait():
    x, started = zeros(), zeros()
    with pytest.raises(IndexError):  # a launch that fails has code of its own to load
        pick[1].defer(x, N, zeros()).sync()
    with busy(x):
        task = asyncio.ensure_future(rt.join(pick[1].defer(x, N, zeros()), add(started)))
        await until(lambda: value(started))
        await cancel(task)
    with pytest.raises(IndexError):
        rt.synchronize()
    await until_streams_are_back()


@in_a_loop
async def test_cancelled_work_stays_ordered_keeps_its_memory_and_leaves_the_host_alone():
    x, started, outs = zeros(), zeros(), [np.zeros(N, i64), rt.pinned(N, i64), np.zeros(N, i64)]
    outs[1][:] = 0
    temporary, stream = rt.full(N, 5, i64), rt.Stream()
    steps = [pick[1].defer(temporary, 0, x), x.download(outs[0]), x.download(outs[1])]
    with busy(x):
        with stream:
            task = asyncio.ensure_future(rt.join(chain(steps), add(started)))
            staged = asyncio.ensure_future(pick[1].defer(x, 0, outs[2]))
        await until(lambda: value(started))
        await asyncio.sleep(0.02)
        await cancel(task)
        await cancel(staged)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(x.download(), 0.01)
        temporary.free()
        gc.collect(0)
        others = [rt.full(N, 9, i64) for _ in range(4)]
        assert stays_busy(stream)
    affine[1](x, 2, 0)
    await until_streams_are_back()
    assert list(map(value, [x, *outs, others[0]])) == [10, 0, 0, 0, 9]


@in_a_loop
async def test_no_step_is_queued_once_a_cancellation_has_been_seen():
    for turns in range(30):
        x = zeros()
        task = asyncio.ensure_future(rt.join(*[add(x)] * 300))
        await asyncio.sleep(turns * 1e-4)
        task.cancel()
        await asyncio.wait([task])
        affine[1](x, 0, 0)
        await until_streams_are_back()
        assert value(x) == 0


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_frameworks_current_stream_is_carried_and_branches_on_its_arrays_overlap(name):
    framework = pytest.importorskip(name)
    side = framework.cuda.Stream(**{"non_blocking": True} if name == "cupy" else {})
    where = {"device": "cuda"} if name == "torch" else {}

    async def main():
        one, other = (framework.zeros(N, dtype=framework.int64, **where) for _ in range(2))
        slow, quick = zeros(), zeros()
        one += 1
        with held(rt.Stream.wrap(side)):
            one += 1
            task = asyncio.ensure_future(affine[1].defer(one, 10, 0))
            await asyncio.sleep(0.05)
            assert not task.done()
        await task
        with busy(slow):
            branches = pick[1].defer(slow, 0, other), pick[1].defer(one, 0, quick), add(other, 3)
            task = asyncio.ensure_future(rt.join(*branches))
            await until(lambda: value(quick))
            await cancel(task)
            await asyncio.sleep(0.02)
            other += 1
        assert (value(quick), value(other.tolist()) in (1, 4)) == (20, True)

    with framework.cuda.stream(side) if name == "torch" else side:
        asyncio.run(main())
