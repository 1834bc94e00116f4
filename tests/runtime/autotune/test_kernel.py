import gc
import inspect
import json
import operator
import weakref
from typing import Any, NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Const, MutArray, atomic, block, f32, grid, i32, thread
from rutile.compiler import cache
from rutile.runtime.autotune import keys, trials
from tests.support import HEADER, run_python

STEP = 1
TOTAL = np.zeros(1, i32)


@pytest.fixture
def searches(monkeypatch):
    """A list that grows each time candidates are timed."""
    seen, fastest = [], trials.Trials.fastest
    monkeypatch.setattr(trials.Trials, "fastest", lambda self: seen.append(self) or fastest(self))
    return seen


@rt.kernel
def bump(x: MutArray, by: int = 1):
    i = thread.index_1d()
    if i < len(x):
        x[i] += by * STEP


@rt.kernel
def bump_runs(x: MutArray[i32], items: Const[int], by: int):
    for k in range(items):
        if (i := thread.index_1d() * items + k) < len(x):
            x[i] += by


def test_it_tunes_once_for_each_key_and_changes_the_arguments_once(searches):
    tuned = rt.autotune(bump, block=[32, 64])
    short, long = np.zeros(100, i32), np.zeros(200, i32)
    for _ in range(5):
        tuned.over(100)(short)
        tuned.over(200)(long, by=2)
        tuned.over(200)(short)
    assert (short.tolist(), long.tolist(), len(searches)) == ([10] * 100, [10] * 200, 3)
    assert tuned.over(100).winner(short) in ({"block": 32}, {"block": 64})
    assert isinstance(tuned, rt.Kernel)


def test_the_least_time_wins_whatever_the_warm_up_took(monkeypatch):
    times = {1: iter([0.001, *[0.003] * 99]), 2: iter([0.9, 0.0009, *[0.005] * 99]), 3: iter([0.01, 0.01])}
    monkeypatch.setattr(trials.Trials, "_time", lambda self, candidate: next(times[candidate.settings["by"]]))
    assert rt.autotune(bump, by=[1, 2, 3]).over(9).winner(np.zeros(9, i32)) == {"by": 2}


@pytest.mark.gpu
def test_the_gpu_tells_a_long_candidate_from_a_short_one():
    @rt.autotune(turns=[1 << 16, 1, 1 << 15])
    @rt.kernel(block=1)
    def churn(x: MutArray[rt.u32], *, turns: int):
        for _ in range(turns):
            x[0] = (x[0] ^ x[0] >> 7) * 77

    x = np.ones(1, rt.u32)
    assert (churn[1].winner(x), x[0]) == ({"turns": 1}, 1)


@pytest.mark.parametrize(
    ("key", "count"),
    [("x", 2), (["x", "by"], 3), ((), 1), (lambda by: by > 1, 2), (lambda array, *rest, **named: len(array) // 999, 1)],
)
def test_the_key_says_which_launches_share_a_winner(key, count, searches):
    tuned = rt.autotune(bump, key=key, block=[32, 64])
    for size, by in [(100, 1)] * 4 + [(100, 2), (200, 1)]:
        tuned.over(size)(x := np.zeros(size, i32), by=by)
        assert (x == by).all()
    assert len(searches) == count


def test_a_key_function_gets_the_arguments_that_it_names():
    signature = inspect.signature(lambda x, n, by=1: None)
    for key in (lambda n, **_: n, lambda *, n: n, lambda n, times=1: n * times, lambda **all: all["n"] * all["by"]):
        assert keys.reader_for(key, signature)((5, 7), {}) == keys.reader_for(key, signature)((5,), {"n": 7}) == 7


def test_a_class_is_a_value_and_a_function_may_take_every_setting():
    tuned = rt.autotune(bump_runs, x=f32, items=[4], by=lambda **settings: len(settings))
    assert tuned._tuner.candidates[0].settings == {"x": f32, "items": 4, "by": 2}


def test_a_refused_candidate_keeps_no_argument_alive():
    reference = weakref.ref(x := np.zeros(9, i32))
    gc.disable()
    try:
        rt.autotune(bump, block=[32, 2048]).over(9)(x)
        del x
        assert reference() is None
    finally:
        gc.enable()


def test_a_changed_global_or_dtype_retunes(searches, monkeypatch):
    launch, x = rt.autotune(bump, key=(), block=[32, 64]).over(99), np.zeros(99, i32)
    for step in (1, 1, 1, 1, 10, 1):
        monkeypatch.setitem(globals(), "STEP", step)
        launch(x)
    assert (x[0], len(searches)) == (15, 2)
    launch(x.astype(f32))
    assert len(searches) == 3


def test_arrays_change_once_wherever_they_are_and_prints_appear_once(capsys):
    class Pair(NamedTuple):
        source: Any
        target: Any

    @rt.kernel
    def everything(pair, columns, log, count, also):
        i = thread.index_1d()
        if i < len(pair.target):
            pair.target[i] = pair.source[i] + 1
            columns[0][i] += columns[1][i]
            atomic.add(log, atomic.add(count, 0, 1), 1)  # a second run on the same copies would be out of bounds
            atomic.add(TOTAL, 0, 1)
            also(i)
        if i == 0:
            print("ran")

    same, table, log, count, captured = (np.zeros(shape, i32) for shape in (50, (50, 3), 50, 1, 50))
    table[:, 2], TOTAL[0] = 7, 0

    def also(i):
        captured[i] += 1

    rt.autotune(everything, block=[32, 64]).over(50)(Pair(same, same), (table[::-1, 1], table[:, 2]), log, count, also)
    assert {*same, *log, *captured} == {1}
    assert (table.tolist(), count[0], TOTAL[0]) == ([[0, 7, 7]] * 50, 50, 50)
    assert capsys.readouterr().out == "ran\n"


def test_copies_keep_their_layout(searches):
    x = np.zeros(301, i32)[:0:-3]
    rt.autotune(bump, block=[32, 64]).over(100)(x)
    ((source, copy),) = searches[0]._copies.items()
    assert (copy.strides, copy.address % 256) == (source.strides, source.address % 256)
    assert copy.address != source.address


def test_tuned_parameters_can_decide_the_block_and_the_grid():
    tuned = rt.autotune(bump_runs, items=[1, 4], block=lambda items: 128 // items)
    x = np.zeros(1000, i32)
    for _ in range(4):
        for n in (1000, 384):
            tuned.over(lambda items, n=n: rt.cdiv(n, items))(x, 1)
        tuned[lambda: 8](x, by=10)
    assert x.tolist() == [48] * 384 + [44] * 616
    launch = tuned[lambda: 8]
    winner = launch.winner(x, 1)
    assert winner["block"] * winner["items"] == 128
    assert launch.compile(x, 1).ir == bump_runs.options(block=winner["block"])[8].compile(x, winner["items"], 1).ir
    assert launch.check(x, 1)["races"].status == "proved"
    assert launch.audit(lambda x, by: x + by, x[:300], 1)["algorithm"].status == "passed"
    with pytest.raises(rt.LaunchError, match="`items` is tuned"):
        launch(x, by=1, items=4)


def test_checking_and_compiling_run_nothing(searches):
    launch, x = rt.autotune(bump, block=[2048, 32, 64]).over(99), np.zeros(99, i32)
    assert launch.check(x)["races"].status == "proved"
    assert launch.compile(x).ir == bump.options(block=32).over(99).compile(x).ir
    rt.autotune(bump, block=[32, 64]).over(0)(x)
    assert (x.any(), searches) == (False, [])


def test_an_option_that_is_set_is_no_longer_tuned():
    tuned, x = rt.autotune(bump, block=[32, 64]).options(block=128, fma=False), np.zeros(99, i32)
    assert tuned.over(99).winner(x) == {"block": 128}


def test_a_fixed_grid_varies_the_block_only_for_a_kernel_that_strides(searches):
    x = np.zeros(256, i32)
    with pytest.warns(rt.PerformanceWarning, match="only its largest block"):
        rt.autotune(bump, block=[32, 64, 2048])[4](x)
    assert ((x == 1).all(), searches) == (True, [])

    def by_grid(x):
        for i in grid.stride(len(x)):
            x[i] += 1

    def by_block(x):
        i = thread.idx.x
        while i < 64:
            x[block.idx.x * 64 + i] += 1
            i += block.dim.x

    for function in (by_grid, by_block):
        rt.autotune(rt.kernel(function), block=[32, 64])[4](x)
    assert ((x == 3).all(), len(searches)) == (True, 2)


def test_a_loop_with_a_fixed_step_does_not_adapt_to_the_block():
    @rt.kernel
    def by_128(x):
        for i in range(thread.index_1d(), len(x), 128):
            x[i] += 1

    with pytest.warns(rt.PerformanceWarning, match="only its largest block"):
        rt.autotune(by_128, block=[8, 64])[2](x := np.zeros(256, i32))
    assert (x == 1).all()


def test_a_smaller_block_does_not_stand_in_for_a_refused_one_on_a_fixed_grid():
    @rt.kernel
    def fold(x):
        x[thread.idx.x % 32] = thread.idx.x

    with pytest.raises(rt.LaunchError, match=r"(?s)with block=32:.*work undone.*with block=64"):
        rt.autotune(fold, block=[32, 64])[1](np.zeros(64, i32))


def test_refused_candidates_are_skipped_and_if_all_are_each_has_its_reason():
    @rt.kernel
    def fold(x: MutArray[i32], period: Const[int]):
        x[thread.idx.x % period] = thread.idx.x

    x = np.zeros(64, i32)
    assert rt.autotune(fold, block=[2048, 64], period=[8, 64]).over(64).winner(x) == {"block": 64, "period": 64}
    with pytest.raises(rt.RaceError, match=r"(?s)with block=2048, period=8:.*1024 threads.*with block=64") as caught:
        rt.autotune(fold, block=[2048, 64], period=[8]).over(64)(x)
    assert isinstance(caught.value, rt.LaunchError)
    with pytest.raises(rt.LaunchError, match=r"^`x` must be an array of i32"):
        rt.autotune(fold, block=[32, 64], period=[64]).over(64)(x.astype(f32))
    assert not x.any()


def test_another_candidate_runs_where_the_winner_is_refused(monkeypatch):
    @rt.kernel(block=1)
    def rows(x: MutArray[i32], width: int, stride: int):
        for k in range(width):
            x[block.idx.x * stride + k] = 1

    tuned, x = rt.autotune(rows, key=(), stride=[2, 8]), np.zeros(16, i32)
    monkeypatch.setattr(trials.Trials, "fastest", lambda self: next(iter(self._trials)))
    assert tuned[2].winner(x, 2) == {"stride": 2}
    tuned[2](x, 8)
    assert x.all()


def test_a_fault_is_not_hidden():
    @rt.kernel
    def unguarded(x: MutArray[i32]):
        x[thread.index_1d()] = 1

    x = np.zeros(96, i32)
    with pytest.raises(IndexError) as caught:
        rt.autotune(unguarded, block=[32, 64]).over(96)(x)
    assert "block=64" in caught.value.__notes__[0]
    assert not x.any()


def test_the_sanitizer_runs_one_candidate_untimed(searches):
    @rt.kernel
    def heap(x: MutArray[i32], items: Const[int]):
        x[thread.idx.x] += len({k for k in range(items)})  # noqa: C416

    x = np.zeros(4, i32)
    with rt.device("sanitizer"):
        rt.autotune(bump, block=[2048, 4, 8]).over(4)(x)
        rt.autotune(heap, block=[2048, 4], items=[2]).over(4)(x)
    assert (x.tolist(), searches) == ([3] * 4, [])


def test_a_foreign_entry_is_a_miss(searches, monkeypatch):
    entries, put_json = [], cache.put_json
    monkeypatch.setattr(cache, "put_json", lambda key, data: entries.append((key, data)) or put_json(key, data))

    def launch():
        rt.autotune(bump, block=[32, 64]).over(9)(x := np.zeros(9, i32))
        assert (x == 1).all()

    launch()
    launch()
    key, data = next(entry for entry in entries if isinstance(entry[1], dict) and "winner" in entry[1])
    for stored in (b"\xff{", b"[]", json.dumps(data | {"winner": 2}).encode()):
        cache.put(key, stored)
        launch()
    assert len(searches) == 4


def test_the_winner_outlives_the_process_but_not_an_edit_to_a_callee(tmp_path):
    source = """
import numpy as np
from rutile.runtime.autotune.trials import Trials
Trials.fastest = lambda self, fastest=Trials.fastest: print("tuning") or fastest(self)

def value():
    return {}

@rt.autotune(block=[32, 64], key="x")
@rt.kernel
def fill(x):
    x[thread.index_1d()] = value()

fill.over(64)(np.zeros(64))
"""
    outputs = []
    for value in (1, 1, 2):
        (script := tmp_path / "main.py").write_text(HEADER + source.format(value))
        outputs.append(run_python(script).stdout)
    assert outputs == ["tuning\n", "", "tuning\n"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"blok": [32]}, "neither an option nor a parameter of `bump`.*block"),
        ({"block": []}, "no candidates"),
        ({"block": (32, 8)}, "one block or several"),
        ({"block": [0]}, "at least 1"),
        ({"block": lambda tile: tile}, "tuned values by name"),
        ({"block": range(1, 99), "by": range(99)}, "combinations"),
        ({"key": ["y"]}, "no argument of a launch"),
        ({"key": lambda x, block: 0}, r"all or by name \(`x`, `by`\)"),
        ({"by": operator.itemgetter(0)}, "tuned values by name"),
        ({"key": 3}, "`key` must be"),
        ({"key": lambda x: object()}, "kept on disk"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(rt.LaunchError, match=message):
        rt.autotune(bump, **arguments).over(1)(np.zeros(1, i32))


@pytest.mark.gpu
def test_device_arrays_change_once(searches):
    x = rt.zeros((1 << 20, 2), i32)
    launch = rt.autotune(bump, block=[128, 256]).over(1 << 20)
    for _ in range(5):
        launch(x[:, 1])
    assert ((x.numpy() == [0, 5]).all(), len(searches)) == (True, 1)


@pytest.mark.gpu
def test_nothing_is_timed_while_a_graph_is_captured(searches):
    torch = pytest.importorskip("torch")
    launch, x = rt.autotune(bump, block=[32, 64]).over(999), torch.zeros(999, dtype=torch.int32, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        launch(x)
    graph.replay()
    assert (x.sum().item(), searches) == (999, [])
    with torch.cuda.stream(torch.cuda.Stream()):
        launch(x)
        assert (x.sum().item(), len(searches)) == (2 * 999, 1)
