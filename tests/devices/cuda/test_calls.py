"""Launches by a shortcut, on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, f32, i32, thread
from rutile.devices.cuda.driver import bindings, checked
from tests.support import HEADER, run_python

pytestmark = pytest.mark.gpu

N = 256
SLOW = 200_000_000  # GPU clock cycles


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@rt.kernel
def add(a: Array[f32], b: Array[f32], out: MutArray[f32]):
    i = thread.index_1d()
    out[i] = a[i] + b[i]


@rt.kernel(block=1)
def gather(at: Array[i32], out: MutArray[f32]):
    out[0] = out[at[0]] + 1


def warmed_up(kernel, *args):
    launch = kernel.options()[1]
    for _ in range(3):
        launch(*args)
    rt.synchronize()
    assert launch._entry.__name__ == "shortcut"
    return launch


def test_it_follows_torchs_current_stream(torch):
    x, out = torch.zeros(N, device="cuda"), torch.zeros(N, device="cuda")
    launch = warmed_up(add, x, x, out)
    x.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        x.fill_(2)
        launch(x, x, out)
        assert not stream.query()
        assert out.tolist() == [4] * N


def test_frameworks_that_part_streams_are_bridged(torch):
    cupy = pytest.importorskip("cupy")
    x, twos, out = torch.zeros(N, device="cuda"), rt.full(N, 2, f32), cupy.zeros(N, "f4")
    launch = warmed_up(add, x, twos, out)
    x.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        x.fill_(1)
        launch(x, twos, out)
        assert out.tolist() == [3] * N


def test_it_follows_cupys_current_stream(torch):
    cupy = pytest.importorskip("cupy")
    x, out = cupy.zeros(N, "f4"), cupy.zeros(N, "f4")
    x.fill(1)
    launch = warmed_up(add, x, x, out)
    with torch.cuda.stream(stream := torch.cuda.Stream()), cupy.cuda.Stream.from_external(stream):
        torch.cuda._sleep(SLOW)
        x.fill(2)
        launch(x, x, out)
        assert out.tolist() == [4] * N


def test_a_graph_keeps_the_arguments_of_each_launch(torch):
    """The first of them is also the first of its kernel, and the second writes the shortcut."""
    x, outs = torch.zeros(N, device="cuda"), [torch.zeros(N, device="cuda") for _ in range(6)]
    launch = rt.kernel(add.__wrapped__)[1]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for before, out in zip([x, *outs], outs, strict=False):
            launch(x, before, out)
    x.fill_(1)
    graph.replay()
    assert [out[0].item() for out in outs] == [2, 3, 4, 5, 6, 7]


def test_a_known_fault_stops_the_next_launch(torch):
    good, bad = (torch.tensor([at], dtype=torch.int32, device="cuda") for at in (0, 9))
    launch = warmed_up(gather, good, out := torch.zeros(1, device="cuda"))
    launch(bad, torch.zeros(1, device="cuda"))
    torch.cuda.synchronize()
    with pytest.raises(IndexError, match="index 9"):
        launch(good, out)
    launch(good, out)
    assert out.item() == 4


def test_a_fault_that_another_thread_saw_first_stops_it_too():
    good, bad, out = rt.zeros(1, i32), rt.full(1, 9, i32), rt.zeros(1, f32)
    launch = warmed_up(gather, good, out)
    launch(bad, out)
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(rt.synchronize).exception(), IndexError)
        assert pool.submit(launch, good, out).exception() is None
    with pytest.raises(IndexError):
        launch(good, out)


def test_a_thread_keeps_a_context_of_its_own():
    driver, at, out = bindings(), rt.zeros(1, i32), rt.zeros(1, f32)
    launch = warmed_up(gather, at, out)
    own = checked(driver.cuCtxCreate, *[None] * (driver.CUDA_VERSION >= 13000), 0, 0)
    try:
        launch(at, out)
        gather.options()[1](at, out)
        assert int(checked(driver.cuCtxGetCurrent)) == int(own)
    finally:
        checked(driver.cuCtxDestroy, own)
    assert out.numpy() == 5


def test_host_arrays_are_copied_every_time():
    x, out = rt.full(N, 1, f32), np.zeros(N, f32)
    for value in range(4):
        add[1](x, np.full(N, value, f32), out)
        assert (out == value + 1).all()


REPEATED = """
import sys
from rutile.devices import launcher

@rt.kernel(block=1)
def count(x):
    x[0] += 1

x = rt.zeros(1, i32)
for _ in range(int(sys.argv[1])):
    count[1](x)
print(x.numpy()[0], bool(launcher._definitions), "llvmlite" in sys.modules, "cuda.core" in sys.modules)
"""


def test_a_cache_hit_launches_natively_with_neither_llvm_nor_cuda_core(tmp_path):
    (script := tmp_path / "main.py").write_text(HEADER + REPEATED)
    settings = {"RUTILE_DEVICE": "cuda", "RUTILE_CACHE_DIR": str(tmp_path), "RUTILE_CACHE_MB": "8"}
    assert run_python(script, 1, **settings).stdout == "1 False True False\n"
    assert run_python(script, 5, **settings).stdout == "5 True False False\n"
