import asyncio
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Distinct, MutArray, atomic, block, grid, i64, thread
from rutile.devices.cuda.driver import bindings
from rutile.runtime.operations.holdings import Holdings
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
    value,
    values,
    zeros,
)


def edges(graph):
    return [sorted(step.after) for step in graph._recorded]


@pytest.mark.parametrize("device", [None, "sanitizer"])
def test_recording_runs_nothing_and_freezes_scalars(device):
    @rt.kernel(block=N)
    def apply(function, x: MutArray[i64]):
        x[thread.idx.x] = function(x[thread.idx.x])

    with rt.device(device):
        x, terms = zeros(), [1]
        graph = add(x, 2).then(lambda _: apply[1].defer(lambda v, term=terms[0]: 10 * v + term, x)).graph()
        terms[0] = 5
        assert (value(x), graph.device, repr(graph)) == (0, x.device, f"<Graph of 2 steps on {x.device.name}>")
    assert graph.replay() is None
    with x.device, rt.Stream():
        graph.replay()
    assert value(x) == 231


def test_any_tree_gives_the_serial_answer_also_within_another_graph():
    whole, model = rt.zeros((3, N), i64), np.zeros(5, i64)
    buffers = [zeros(), zeros(), *(whole[row] for row in range(3))]
    for seed in range(12):
        with np.errstate(over="ignore"):
            turns = [random_operation(np.random.default_rng(seed), buffers, model, 3) for _ in range(4)]
        graph = turns[0][0].graph()
        graph.replay()
        assert values(graph.sync()) == turns[1][1]
        assert values(rt.join(graph, graph).graph().sync()) == (turns[2][1], turns[3][1])
        assert list(map(value, buffers)) == model.tolist()


def test_branches_stay_parallel_but_where_they_conflict():
    a, b, c, halves = zeros(), zeros(), zeros(), rt.zeros((2, N), i64)
    branches = mix[1].defer(a, b), mix[1].defer(a, c), add(a), add(halves[0]), add(halves[1])
    graph = add(a).then(rt.join(*branches)).then(add(b)).graph()
    assert edges(graph) == [[], [0], [0], [1, 2], [0], [0], [3, 4, 5]]
    if a.device.name != "cpu":
        assert bindings().cuGraphGetEdges(graph._recording.graph)[-1] == 9
    wide = rt.join(*(add(zeros()) for _ in range(20)))
    graph = wide.then(wide).then(add(a)).graph()
    assert sum(map(len, edges(graph))) == 60
    graph.replay()
    assert value(a) == 1


def test_replays_are_ordered_against_other_work_on_any_stream():
    random, streams = np.random.default_rng(0), [rt.Stream.current(), rt.Stream(), rt.Stream()]
    buffers, model = [zeros() for _ in range(4)], np.zeros(4, i64)
    pairs = [[(0, 1), (1, 2)], [(0, 3), (2, 3)]]
    graphs = [rt.join(*(mix[1].defer(buffers[a], buffers[b]) for a, b in each)).graph() for each in pairs]
    for turn in range(600):
        if turn == 400:
            del streams[1:]  # so that a GPU's default stream is lazy
        with streams[random.integers(len(streams))], np.errstate(over="ignore"):
            if (choice := random.integers(9)) < 4:
                affine[1](buffers[choice], 1, turn)
                model[choice] += turn
            elif choice == 4:
                assert value(buffers[turn % 4]) == model[turn % 4]
            else:
                graphs[choice % 2].replay()
                for a, b in pairs[choice % 2]:
                    model[b] = 3 * model[b] + model[a]
    assert list(map(value, buffers)) == model.tolist()


def test_a_replay_returns_at_once_waits_for_conflicts_and_holds_them_up():
    x, out, one, two = zeros(), zeros(), rt.Stream(), rt.Stream()
    graph = mix[1].defer(x, out).graph()
    with one:
        graph.replay()
    with busy(x), one:
        graph.replay()
        assert stays_busy(one)
    with held(one):
        with one:
            graph.replay()  # with nothing new to order
        with two:
            mix[1](x, zeros())
            two.synchronize()
            affine[1](x, 1, 1)
        assert stays_busy(two)
    assert value(out) == 0


def test_a_replay_looks_only_at_the_buffers_that_other_work_has_used(monkeypatch):
    buffers, counts, end = [zeros() for _ in range(20)], [], Holdings._end
    graph = chain(map(add, buffers)).graph()
    monkeypatch.setattr(Holdings, "_end", lambda *args: counts.append(len(args[-1])) or end(*args))
    for turn in range(4):
        with rt.Stream():
            graph.replay()
            affine[1](buffers[turn], 1, 0) if turn else None
    assert (counts, set(map(value, buffers))) == ([20, 0, 1, 1], {4})


def test_replays_from_several_threads_and_tasks():
    x, y = zeros(), zeros()
    graph = rt.join(add(x), add(y)).then(x.download()).graph()

    def replay(_):
        with x.device, rt.Stream():
            for _ in range(50):
                graph.replay()

    async def main():
        return await asyncio.gather(*(graph.then(lambda host: y.upload(host).then(rt.join())) for _ in range(3)))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(replay, range(4)))
        assert sorted(threads.map(lambda _: value(graph.sync()), range(40))) == list(range(201, 241))
    asyncio.run(main())
    assert value(x) == 243


def test_it_keeps_its_buffers_until_it_is_dropped_but_not_through_a_free():
    x, out = rt.full(N, 4, i64), zeros()
    graph, storage = mix[1].defer(x[:], out).graph(), x._storage
    del x
    others = [rt.full(N, 9, i64) for _ in range(4)]
    with busy(out), rt.Stream():
        graph.replay()
        reference, graph = weakref.ref(graph), None
        storage.allocation = None
        others += [rt.full(N, 9, i64) for _ in range(4)]
    assert value(out) == 4
    rt.synchronize()
    assert reference() is None
    graph = add(out[:]).graph()
    out.free()
    for use in graph.replay, graph.sync, graph.graph:
        with pytest.raises(rt.BorrowError, match="freed"):
            use()


def test_refusals():
    x, host = zeros(), np.zeros(N, i64)
    for operation in add(host), add(rt.pinned(N, i64)), x.upload(host), x.download(host):
        with pytest.raises(rt.LaunchError, match="NumPy"):
            add(x).then(operation).graph()
    with pytest.raises(rt.LaunchError, match="download to a function"):
        rt.join(x.download()).then(lambda _: add(x)).graph()
    with pytest.raises(rt.RaceError):
        mix[2].defer(zeros(), x).graph()
    with rt.device("cpu"), pytest.raises(rt.DeviceError, match="no CUDA handle"):
        _ = rt.join().graph().handle
    rt.join().graph().replay()
    assert value(x) == 0


@rt.kernel(block=N)
def scatter_and_sum(where: Distinct[i64], x: Array[i64], out: MutArray[i64], total: MutArray[i64]):
    i = thread.index_1d()
    out[where[i]] = x[i]
    atomic.add(total, 0, x[i])
    grid.sync()
    if i == 0 and block.idx.x == 0:
        print("total", atomic.load(total, 0))


def test_validation_faults_prints_and_grid_barriers(capsys):
    order = np.arange(2 * N)[::-1].copy()
    where, x, out, total = rt.to_device(order), rt.to_device(order), rt.zeros(2 * N, i64), rt.zeros(1, i64)
    graph = scatter_and_sum[2].defer(where, x, out, total).then(out[::2].download()).graph()

    def replay_with(*entries):
        where.copy_from([*entries, *order[len(entries) :]])
        graph.replay()
        rt.synchronize()

    replay_with()
    assert graph.sync().tolist() == list(range(0, 2 * N, 2))
    assert capsys.readouterr().out == "total 2016\ntotal 4032\n"
    for _ in range(2):
        with pytest.raises(rt.Error, match="`where`"):
            replay_with(0)
        with pytest.raises(IndexError):
            replay_with(2 * N)
    out.copy_from(order)
    replay_with()
    assert out.numpy().tolist() == list(range(2 * N))


def test_the_thread_that_replayed_learns_of_the_fault_that_another_saw():
    graph = pick[1].defer(zeros(), N, zeros()).graph()

    def replay():
        with graph.device, rt.Stream():
            graph.replay()

    with ThreadPoolExecutor(1) as other:
        other.submit(replay).result()
        with pytest.raises(IndexError):
            rt.synchronize()
        assert isinstance(other.submit(rt.synchronize).exception(), IndexError)


@pytest.mark.gpu
def test_tensors_are_bridged_at_each_replay_and_their_versions_bumped():
    torch = pytest.importorskip("torch")
    x, out, side = torch.zeros(N, dtype=torch.int64, device="cuda"), zeros(), torch.cuda.Stream()
    x += 1
    graph = add(x).then(mix[1].defer(x, out)).graph()
    version = x._version
    torch.cuda.synchronize()
    with torch.cuda.stream(side), rt.Stream() as stream, held(rt.Stream.wrap(side)):
        x += 1
        graph.replay()
        assert stays_busy(stream)
        x += 1
    graph.sync()
    assert (value(x.tolist()), value(out), x._version) == (5, 14, version + 4)
    x.data = torch.zeros_like(x)
    with pytest.raises(rt.BorrowError, match="replaced"):
        graph.replay()


@pytest.mark.gpu
def test_within_a_capture_of_pytorchs():
    torch = pytest.importorskip("torch")
    x, outer = zeros(), torch.cuda.CUDAGraph()
    graph, doomed = add(x).then(add(x)).graph(), [add(zeros()).graph()]
    with torch.cuda.graph(outer):
        graph.replay()
        doomed.clear()
        with pytest.raises(rt.LaunchError, match="cannot capture an operation"):
            graph.sync()
    assert value(x) == 0
    outer.replay()
    assert value(x) == 2


@pytest.mark.gpu
def test_a_graph_that_is_dropped_within_a_recording_and_the_raw_handle():
    x = zeros()
    doomed, graphs = [add(x).graph()], x._storage.device.graphs

    def work(*args):
        real = affine[1]._work((x, 1, 1), {})
        return real._replace(enqueue=lambda *args: (doomed.clear(), gc.collect(0), real.enqueue(*args)))

    graph = type(add(x))(work, (), {}).graph()
    assert len(graphs.dropped) == 1
    with rt.borrow(writes=[x]) as stream:
        assert not bindings().cuGraphLaunch(graph.handle, stream.handle)[0]
    assert (value(x), len(graphs.dropped)) == (1, 0)


@pytest.mark.gpu
def test_cuda_cpp_and_a_second_device():
    source = 'extern "C" __global__ void twice(long long* x) { x[threadIdx.x] *= 2; }'
    x, twice = zeros(), rt.cuda.compile(source).twice.options(block=N)[1]
    operation = add(x).then(twice.defer(x)).then(x.download())
    assert (value(operation.sync()), value(operation.graph().sync())) == (2, 6)
    with rt.device("cpu"):
        both = operation.then(lambda _: (y := zeros()).upload([3] * N).then(add(y)).then(y.download()))
        assert value(both.sync()) == 4
        with pytest.raises(rt.LaunchError, match="one device"):
            add(x).then(add(zeros())).graph()
