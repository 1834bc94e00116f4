import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import rutile as rt
from benchmarks import in_rutile
from rutile import MutArray, atomic, block, grid, i32, thread, warp
from rutile.devices.cpu import kernel as cpu
from tests.holding import ended_by_silent_ctrl_c
from tests.language.test_grid import rotate
from tests.support import HEADER, run_python


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with rt.device("cpu"):
        yield


def test_blocks_run_at_the_same_time():
    if cpu.CORES < 2:
        pytest.skip("needs two cores")

    @rt.kernel(block=1)
    def meet(arrived: MutArray[i32], met: MutArray[i32]):
        atomic.add(arrived, 0, 1)
        for _ in range(2**31):
            if atomic.add(arrived, 0, 0) == 2:
                met[block.idx.x] = 1
                break

    met = np.zeros(2, i32)
    meet[2](np.zeros(1, i32), met)
    assert met.tolist() == [1, 1]


def test_a_deadlock_is_a_fault():
    @rt.kernel(block=32)
    def torn():
        with rt.unsafe("it is not: the device must report it"):
            if thread.idx.x < 16:
                warp.sync()
            else:
                block.sync()

    with pytest.raises(rt.KernelFault, match="deadlock"):
        torn[1]()


def test_host_threads_compile_and_launch_at_once():
    start = threading.Barrier(4)

    def work(size):
        x, out = np.ones(size * 256, rt.f32), np.zeros(size, rt.f32)
        start.wait()
        with rt.device("cpu"):
            in_rutile.tree_sum.options(min_blocks=size)[size](x, out)
        return out.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [1, 2, 3, 4])) == [[256] * size for size in (1, 2, 3, 4)]


def test_a_forked_child_can_launch_even_if_another_thread_was_compiling():
    script = """
import os, signal, threading, time, numpy as np
from benchmarks.in_rutile import add
from rutile.compiler.pipeline import compiling
x, out, begun = np.ones(9999, "f4"), np.zeros(9999, "f4"), threading.Event()
add.over(9999)(x, x, out)

def compile_slowly():
    with compiling():
        begun.set()
        time.sleep(0.1)

threading.Thread(target=compile_slowly).start()
begun.wait()
if os.fork():
    os.wait()
else:
    signal.alarm(60)
    add.over(9999)(x, out, out)
    print(out.sum())
"""
    assert run_python("-c", script, RUTILE_DEVICE="cpu").stdout == "29997.0\n"


@pytest.mark.parametrize("workers", [1, 3, 40])
def test_any_number_of_workers_can_run_a_cooperative_launch(workers, monkeypatch):
    monkeypatch.setattr(cpu, "CORES", workers)
    with ThreadPoolExecutor(min(workers, 5)) as pool:
        monkeypatch.setattr(cpu, "_workers", pool)
        x = np.arange(7 * 40)
        rotate[7](x, 30)
    assert (x == np.roll(np.arange(7 * 40), -30 * 41)).all()


def test_waiting_for_the_block_and_the_grid_at_once_is_a_fault():
    @rt.kernel(block=64)
    def torn():
        with rt.unsafe("it is not: the device must report it"):
            if thread.idx.x < 32:
                grid.sync()
            else:
                block.sync()

    with pytest.raises(rt.KernelFault, match="deadlock"):
        torn[3]()


def test_a_short_launch_stays_on_the_calling_thread(monkeypatch):
    x, out = np.ones(200, rt.f32), np.zeros(200, rt.f32)
    monkeypatch.setattr(cpu, "_SHARE_NANOSECONDS", 10**15)
    monkeypatch.setattr(cpu._workers, "submit", lambda job: pytest.fail("it went to the pool"))
    in_rutile.add.over(200)(x, x, out)
    assert (out == 2).all()


@pytest.mark.parametrize("cores", [1, 16])
def test_a_launch_that_outlasts_its_slices_runs_each_block_once(cores, monkeypatch):
    monkeypatch.setattr(cpu, "CORES", cores)
    monkeypatch.setattr(cpu, "_FIRST_SLICE_NANOSECONDS", 1)
    monkeypatch.setattr(cpu, "_SLICE_NANOSECONDS", 1)
    x, out = np.ones(300_001, rt.f32), np.zeros(300_001, rt.f32)
    for _ in range(2):
        in_rutile.add.over(len(x))(x, out, out)
    assert (out == 2).all()


def test_a_second_ctrl_c_leaves_no_thread_at_work(monkeypatch):
    @rt.kernel(block=1)
    def idle(n: int):
        while n:
            pass

    def press_twice_and_go_on():
        for _ in range(2):
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)
        ended.append(True)

    idle[1](0)
    (executable,) = idle[1]._plan((0,), {}).variant.executables.values()
    monkeypatch.setattr(executable, "_code", replace(executable._code, run=lambda *_: press_twice_and_go_on()))
    ended = []
    with pytest.raises(KeyboardInterrupt):
        idle[1](0)
    assert ended


def test_a_ctrl_c_that_wakes_no_thread_still_stops_a_kernel():
    @rt.kernel(block=1)
    def spin(x: MutArray[i32]):
        while atomic.add(x, 0, 0) == 0:
            pass

    spin[1](x := np.ones(1, i32))
    x[0] = 0
    with ended_by_silent_ctrl_c(lambda: x.fill(1)):
        spin[1](x)


def test_ctrl_c_stops_a_kernel(tmp_path):
    script = tmp_path / "main.py"
    script.write_text(
        HEADER
        + """
import signal, threading
import numpy as np

@rt.kernel
def spin(x, n):
    while n:
        pass

@rt.kernel
def spin_together(x, n):
    while n:
        grid.sync()

@rt.kernel
def stride(x, n):
    for i in grid.stride(n):
        atomic.add(x, 0, 1)

@rt.kernel
def count(x, n):
    atomic.add(x, 0, block.idx.y)

for kernel, blocks in ((spin, 4), (spin_together, 4), (stride, 4), (count, (2**31 - 1, 65535))):
    x = np.zeros(1, int)
    for _ in range(3):
        kernel[4](x, 0)
    kernel[blocks].check(x, 2**62)
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        kernel[blocks](x, 2**62)
    except KeyboardInterrupt:
        kernel[4](x, 0)
        print("stopped")
"""
    )
    assert run_python(script, RUTILE_DEVICE="cpu").stdout == "stopped\n" * 4
