import asyncio
import functools
import signal
import threading
import weakref

import numpy as np
import pytest

import rutile as rt
from rutile import Const, MutArray, f32, i64, thread
from rutile.runtime.operations import pool, runs
from tests.holding import held, stays_busy
from tests.runtime.operations.kernels import (
    N,
    add,
    affine,
    busy,
    chain,
    mix,
    pick,
    random_operation,
    until,
    until_streams_are_back,
    value,
    values,
    zeros,
)
from tests.support import ROOT


async def awaited(operation):
    return await operation


@pytest.fixture(params=["sync", "await"])
def run(request):
    return rt.Operation.sync if request.param == "sync" else lambda operation: asyncio.run(awaited(operation))


def test_it_is_lazy_and_can_run_again(run, compilations):
    x, fresh = zeros(), rt.kernel(block=N)(affine.__wrapped__)
    operation = fresh[1].defer(x, 2, term=1).then(x.download())
    assert (value(x), compilations) == (0, [])
    first, second = run(operation), run(operation)
    assert (value(first), value(second), first.flags.owndata) == (1, 3, True)


def test_results(run):
    x, y, empty = zeros(), zeros(), rt.empty((0, 3), f32)
    assert run(add(x)) is None
    assert run(rt.join()) == ()
    assert values(run(rt.join(x.download(), add(x), rt.join(x.download(), y.download())))) == (1, None, (2, 0))
    assert run(affine[0].defer(x, 1, 1).then(empty.upload(np.empty((0, 3)))).then(empty.download())).shape == (0, 3)


def test_a_function_of_the_result_so_far(run):
    x, out = zeros(), np.zeros(N, i64)
    operation = x.upload([2] * N).then(add).then(x.download()).then(lambda host: add(x, host[0]))
    assert (
        value(run(operation.then(x.download(out)).then(add(x)).then(lambda _: add(x, out[0])).then(x.download()))) == 13
    )


@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_any_tree_gives_the_serial_answer(run, device):
    random = np.random.default_rng(1)
    with rt.device(device), np.errstate(over="ignore"):
        whole, model = rt.zeros((3, N), i64), np.zeros(5, i64)
        buffers = [zeros(), zeros(), *(whole[row] for row in range(3))]
        for _ in range(4 if device else 25):
            operation, expected = random_operation(random, buffers, model, 3)
            assert values(run(operation)) == expected
        assert list(map(value, buffers)) == model.tolist()


@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_numpy_arguments_take_their_turns_with_copies(run, device):
    with rt.device(device):
        host, pinned, x, y = np.ones(N, i64), rt.pinned(N, i64), zeros(), zeros()
        steps = [add(host), mix[1].defer(host, x), add(x), x.download(host), add(host), x.download(pinned)]
        run(rt.join(*steps, y.upload(pinned), add(pinned, 10), x.upload(host), add(x)))
    assert list(map(value, (host, pinned, x, y))) == [4, 13, 5, 3]


def test_copies_with_strides_and_other_types(run):
    grid, source = rt.zeros((4, 6), f32), np.arange(24.0).reshape(6, 4)
    out = np.zeros((3, 8))[:, ::2]
    assert run(grid.upload(source.T).then(grid[:, ::2].T.download(out))) is out
    assert (out == source[::2]).all()
    assert (run(rt.empty((6, 4), f32).upload(grid.T).then(rt.Buffer.download)) == source).all()


def test_the_branches_of_a_join_overlap_but_not_the_parts_of_a_sequence():
    async def main():
        slow, quick, later = zeros(), zeros(), zeros()
        with busy(slow):
            task = asyncio.ensure_future(rt.join(add(slow), add(quick)).then(add(later)))
            await until(lambda: value(quick))
            with rt.Stream() as stream:
                await until(lambda: affine[1](later, 2, 0) or stays_busy(stream))
        await task
        assert value(slow) == 1

    asyncio.run(main())


def test_it_starts_after_the_current_streams_earlier_work(run):
    x, y, stream = zeros(), zeros(), rt.Stream()

    def run_on_stream():
        with stream:
            run(rt.join(add(x), add(y)))

    with held(stream):
        (runner := threading.Thread(target=run_on_stream)).start()
        with rt.Stream() as other:
            asyncio.run(until(lambda: affine[1](y, 1, 0) or stays_busy(other)))
    runner.join()
    assert (value(x), value(y)) == (1, 1)


def test_long_chains_and_wide_joins():
    x, nothing = zeros(), rt.join()
    assert chain([nothing] * 10_000 + [add(x)]).graph().sync() is None
    assert functools.reduce(lambda rest, _: nothing.then(rest), range(10_000), nothing).sync() == ()
    assert functools.reduce(rt.join, [x.download(), *[nothing] * 10_000]).graph().sync()[1] == ()
    counts = []
    rt.join(*[add(x)] * 500, nothing.then(lambda _: counts.extend(map(len, pool._users.values())) or nothing)).sync()
    assert (value(x), max(counts), sum(map(len, pool._users.values()))) == (501, pool.MOST_STREAMS, 0)


def test_tuned_and_loaded_kernels(run):
    @rt.kernel
    def fill(out: MutArray[f32], step: Const[int]):
        if (i := thread.index_1d()) < len(out):
            out[i] += 1

    x, y = rt.zeros(N, f32), rt.zeros(N, f32)
    saxpy = rt.load_kernel(ROOT / "tests/runtime/saving/samples/1/saxpy.rutile")
    operation = rt.autotune(fill, step=[1, 2]).over(N).defer(x).then(saxpy.over(N).defer(3, x, y)).then(y.download())
    assert (value(run(operation)), value(run(operation.graph()))) == (3, 9)


def test_a_fault_is_raised_once_and_the_device_goes_on(run):
    x, outs = zeros(), [zeros() for _ in range(3)]
    for operation in pick[1].defer(x, N, outs[0]), rt.join(*(pick[1].defer(x, N, out) for out in outs)):
        with pytest.raises(IndexError, match="`pick`"):
            run(operation.then(x.download()))
        rt.synchronize()
    assert value(run(add(x).then(x.download()))) == 1


def test_refusals(run):
    x, freed = zeros(), zeros()
    stale = freed.download()
    freed.free()
    with pytest.raises(rt.LaunchError, match="`factor`") as caught:
        run(rt.join(add(x), affine[1].defer(x, 0.5, 1)))
    assert __file__ in caught.value.__notes__[0]
    for error, match, operation in [
        (rt.BorrowError, "freed", stale),
        (ValueError, "shape", x.download(np.zeros(3))),
        (ValueError, "read-only", x.download(np.broadcast_to(0, N))),
        (TypeError, "float64", x.upload(np.zeros(N))),
        (TypeError, "`copy_from`", x.upload(rt.zeros(N, rt.i32))),
        (OverflowError, "do not fit", rt.empty(1, rt.u8).upload([300])),
        (TypeError, "not None: `launch.defer", add(x).then(lambda _: None)),
        (ZeroDivisionError, "zero", add(x).then(lambda _: 1 / 0)),
    ]:
        with pytest.raises(error, match=match):
            run(operation)
    assert not any(pool._users.values())


def test_misuse_is_refused_at_once():
    x = zeros()
    for match, misuse in [
        ("not None: `launch.defer", lambda: add(x).then(None)),
        ("not a `Launch`: `launch.defer", lambda: add(x).then(affine[1])),
        ("each as an argument, not a `list`", lambda: rt.join([add(x)])),
        ("on the host", lambda: x.download(zeros())),
        ("made by", rt.Operation),
        ("made by", rt.Graph),
        ("made by", type("Own", (rt.Operation,), {"__init__": lambda self: None})().sync),
    ]:
        with pytest.raises(TypeError, match=match):
            misuse()


def test_ctrl_c_ends_a_sync_and_nothing_more_reaches_the_host():
    x, y, out = zeros(), zeros(), np.zeros(N, i64)

    def interrupt():
        asyncio.run(until(lambda: value(y)))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with busy(x):
        (other := threading.Thread(target=interrupt)).start()
        with pytest.raises(KeyboardInterrupt):
            rt.join(add(x).then(x.download(out)), add(y)).sync()
        other.join()
    affine[1](x, 10, 0)
    asyncio.run(until_streams_are_back())
    assert (value(x), value(out)) == (10, 0)


def test_a_loop_of_thens_keeps_no_past_turn():
    x, seen = zeros(), []

    def turn(values):
        assert not any(each() is not None for each in seen)
        seen.append(weakref.ref(values))
        return add(x).then(x.download()).then(turn) if values[0] < 5 else x.download()

    assert value(x.download().then(turn).sync()) == 5


@pytest.mark.parametrize(("limit", "most"), [("_MOST_TRANSFERS", 4), ("_MOST_STAGED_BYTES", 3 * 4096)])
def test_a_long_run_stages_only_so_many_downloads_at_once(monkeypatch, limit, most):
    x, outs, counts, staging = zeros(), np.zeros((20, N), i64), [], runs._staging
    monkeypatch.setattr(runs, limit, most)
    monkeypatch.setattr(
        runs, "_staging", lambda *given: counts.append(outs[:, 0].astype(bool).sum()) or staging(*given)
    )
    chain([add(x).then(x.download(out)) for out in outs]).sync()
    assert [value(out) for out in outs] == list(range(1, 21))
    assert all(started - finished < 4 for started, finished in enumerate(counts))


def test_a_refused_copy_names_its_line_and_earlier_downloads_arrive():
    x, out = zeros(), np.zeros(N, i64)
    for mistake in (x.upload([1, 2]), x.download(np.zeros(2))):
        with pytest.raises(ValueError, match="shape") as caught:
            add(x).then(x.download(out)).then(mistake).sync()
        assert f"deferred at {__file__}:" in caught.value.__notes__[0]
        assert value(out) == value(x)


def test_an_error_in_a_function_names_its_line():
    def mistake(_):
        affine[1](x)

    with pytest.raises(rt.LaunchError) as caught:
        add(x := zeros()).then(mistake).sync()
    assert f"{__file__}:{mistake.__code__.co_firstlineno + 1}," in caught.value.__notes__[0]


def test_an_await_inside_a_borrow_is_refused_and_a_task_made_there_runs_after_it():
    async def main():
        with rt.borrow(writes=[x := zeros()]):
            later = asyncio.ensure_future(add(x).then(x.download()))
            with pytest.raises(rt.BorrowError, match=r"inside `rt\.borrow`"):
                await add(x)
        return await later

    assert value(asyncio.run(main())) == 1
