import gc

import numpy as np
import pytest

import rutile as rt
from rutile import f32
from tests.frameworks import Framework, N, delays, only

pytestmark = pytest.mark.gpu


def test_a_launch_returns_at_once_on_the_current_stream(framework, accumulate):
    side = framework.stream()
    for delay in delays():
        with framework.using(side):
            x, out = framework.full(0), framework.full(1)
            with delay(side):
                x += 2
                accumulate(x, out)
                x += 100
            assert only(out) == 3


@pytest.mark.parametrize("slow", [0, 1, 2], ids=["torch", "cupy", "rutile"])
@pytest.mark.parametrize("is_entered", [False, True], ids=["on the output's stream", "on Rutile's"])
def test_the_streams_of_two_frameworks_are_bridged_both_ways(accumulate, slow, is_entered):
    torch, cupy = Framework("torch"), Framework("cupy")
    streams = torch.stream(), cupy.stream(), rt.Stream()
    for delay in delays():
        with torch.using(streams[0]), cupy.using(streams[1]), streams[2] if is_entered else rt.device():
            x, out, total = torch.full(0), cupy.full(0), rt.zeros(N, f32)
            with delay(streams[slow]):
                x += 1
                out += 2
                accumulate(x, out)
                accumulate(out, total)
                x += 100
                out *= 2
            assert (only(out), only(total)) == (6, 3)


def test_a_frameworks_stream_can_be_wrapped(framework, accumulate):
    side = framework.stream()
    for delay in delays():
        x, out = rt.full(N, 2, f32), framework.full(1)
        with delay(side), rt.Stream.wrap(side):
            accumulate(x, out)
            out *= 2
        assert only(out) == 6


def test_a_framework_can_work_on_rutiles_stream(framework, accumulate):
    stream = rt.Stream()
    for delay in delays():
        with framework.using(stream):
            x, out = framework.full(0), framework.full(1)
            with delay(stream):
                x += 2
                accumulate(x, out)
                with stream:
                    accumulate(x, out)
            assert only(out) == 5


def test_a_shortcut_notices_another_current_stream(framework, accumulate):
    x, out, side = framework.full(0), framework.full(0), framework.stream()
    for _ in range(3):
        accumulate(x, out)
    x += 0
    rt.synchronize()
    with framework.using(side):
        with delays()[-1](side):
            x += 1
            accumulate(x, out)
        assert only(out) == 1


def test_a_shortcut_for_tensors_meets_other_arrays(torch, accumulate):
    x, out, on_host = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda"), torch.ones(N)
    for scope in (rt.Stream(), torch.cuda.stream(torch.cuda.Stream())):
        torch.cuda.synchronize()
        with scope:
            for other in (rt.full(N, 1, f32), on_host):
                for given in (x, x, x, other):
                    accumulate(given, out)
    torch.cuda.synchronize()
    assert only(out) == 16


def rehearse(launch, *scenes):
    for arguments in scenes * 3:
        launch(*arguments)
    rt.synchronize()


def test_torch_captures_launches_with_tensors_and_buffers(torch, accumulate):
    x, out, a, b = torch.zeros(N, device="cuda"), torch.zeros(N, device="cuda"), rt.zeros(N, f32), rt.zeros(N, f32)
    scenes = (a, b), (x, a), (b, out), (x, out)
    rehearse(accumulate, *scenes)
    a.copy_from(np.ones(N, f32))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for arguments in scenes * 3:
            accumulate(*arguments)
    assert (only(a), only(b), only(out)) == (1, 0, 0)
    x.fill_(1)
    graph.replay()
    assert (only(a), only(b), only(out)) == (4, 6, 13)


def test_buffers_can_come_and_go_during_a_capture(torch, accumulate):
    x, out = torch.zeros(N, device="cuda"), torch.zeros(N, device="cuda")
    rehearse(accumulate, (x, rt.zeros(N, f32)), (rt.zeros(N, f32), out))
    garbage = [rt.zeros(N, f32), torch.from_dlpack(rt.zeros(N, f32)), rt.from_dlpack(x.clone())]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(3):
            accumulate(x, between := rt.zeros(N, f32))
            torch.from_dlpack(between).mul_(2)
            accumulate(between, out)
        del between, garbage
        gc.collect()
    others = [rt.full(N, 7, f32) for _ in range(6)]
    x.fill_(1)
    graph.replay()
    graph.replay()
    assert (only(out), *map(only, others)) == (12, *[7] * 6)


def test_a_capture_takes_a_launch_inside_a_stream_of_rutiles(torch, accumulate):
    x, out, stream = torch.zeros(N, device="cuda"), rt.zeros(N, f32), rt.Stream()
    with stream:
        rehearse(accumulate, (x, out))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()), stream:
        accumulate(x, out)
        with pytest.raises(rt.LaunchError, match="cannot capture"):
            accumulate(np.ones(N, f32), out)
    x.fill_(2)
    graph.replay()
    assert only(out) == 2


def test_cupy_captures_launches_with_its_arrays_and_buffers(cupy, accumulate):
    x, out, a, b = cupy.zeros(N, f32), cupy.zeros(N, f32), rt.zeros(N, f32), rt.zeros(N, f32)
    scenes = (x, a), (a, b), (b, out), (x, out)
    rehearse(accumulate, *scenes)
    with cupy.cuda.Stream(non_blocking=True) as side:
        side.begin_capture()
        for arguments in scenes * 3:
            accumulate(*arguments)
        graph = side.end_capture()
        x += 1
        graph.launch()
        assert (only(a), only(b), only(out)) == (3, 6, 13)


def test_memory_can_be_dropped_while_a_blocking_stream_captures(cupy):
    garbage, x = [rt.zeros(N, f32)], cupy.zeros(N, f32)
    x += 1
    with cupy.cuda.Stream() as blocking:
        blocking.begin_capture()
        garbage.pop()
        x += 1
        blocking.end_capture().launch()
        assert only(x) == 2
