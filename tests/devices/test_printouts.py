"""How prints reach the host. What they say is the front end's concern."""

import re

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, block, grid, i32, thread
from rutile.codegen import abi
from tests.support import DTYPES, HEADER, run_python


@rt.kernel(block=64)
def count_aloud(turns: int, out: MutArray[i32]):
    for turn in range(turns):
        print(thread.index_1d(), turn)
    out[thread.index_1d()] = 1


def test_numbers_of_every_type(capsys):
    @rt.kernel(block=1)
    def say(arrays):
        for x in arrays:
            print(x[0], x[1])

    arrays = tuple(np.array([-3, 100]).astype(dtype) for dtype in DTYPES)
    say[1](arrays)
    assert capsys.readouterr().out.splitlines() == [f"{x[0]!s} {x[1]!s}" for x in arrays]


def test_each_print_is_whole_and_each_threads_are_in_order(capsys):
    count_aloud[40](3, np.zeros(2560, i32))
    lines = capsys.readouterr().out.splitlines()
    by_thread = sorted(lines, key=lambda line: int(line.split()[0]))
    assert by_thread == [f"{i} {turn}" for i in range(2560) for turn in range(3)]
    assert lines == by_thread or rt.device().name != "cpu"


def test_barriers_order_prints(capsys):
    @rt.kernel(block=3)
    def phases():
        print(0, block.idx.x, 0, thread.idx.x)
        block.sync()
        print(0, block.idx.x, 1, thread.idx.x)
        grid.sync()
        print(1, block.idx.x, 0, thread.idx.x)

    phases[8]()
    lines = capsys.readouterr().out.splitlines()
    assert [line[0] for line in lines] == ["0"] * 48 + ["1"] * 24
    assert [line[4] for line in lines if line.startswith("0 5")] == list("000111")
    assert lines == sorted(lines) or rt.device().name != "cpu"


@pytest.mark.parametrize("waits", [False, True])
def test_a_thread_prints_up_to_its_fault(waits, capsys):
    @rt.kernel(block=1)
    def stumble(x):
        print("before")
        value = x[5]
        print("after", value)
        if waits:
            block.sync()
        print("later")

    with pytest.raises(IndexError):
        stumble[1](np.zeros(1))
    assert capsys.readouterr().out == "before\n"


def test_what_does_not_fit_is_counted_once(capsys, monkeypatch):
    if rt.device().name == "cpu":  # a GPU keeps one buffer for good
        monkeypatch.setattr(abi, "PRINT_WORDS", 1 << 17)

    @rt.kernel(block=64)
    def flood(n: int):
        for i in grid.stride(n):
            print(*(i,) * 63)

    kept = abi.PRINT_WORDS // 64
    flood[4](kept + 1234)
    rt.synchronize()
    printed = capsys.readouterr()
    assert printed.out.count("\n") == kept
    assert re.findall("dropped ([0-9,]+) prints", printed.err) == ["1,234"]
    flood[1](1)
    rt.synchronize()
    assert capsys.readouterr() == (" ".join("0" * 63) + "\n", "")


def test_kernels_that_do_not_print_take_no_channel():
    def parameter_count(function):
        return rt.kernel(function)[1].compile().ptx.count(".param ")

    def loud():
        print()

    assert (parameter_count(lambda: None), parameter_count(loud)) == (4, 7)


def test_what_nothing_waits_for_is_shown_at_exit(tmp_path):
    script = tmp_path / "main.py"
    script.write_text(HEADER + "@rt.kernel(block=1)\ndef k(x):\n    print('late', x[0])\nk[1](rt.zeros(1, i32))\n")
    assert run_python(script).stdout == "late 0\n"


@pytest.mark.gpu
def test_every_wait_and_the_next_launch_show_prints(capsys):
    torch = pytest.importorskip("torch")
    out, tensor = rt.zeros(64, i32), torch.zeros(64, dtype=torch.int32, device="cuda")
    for wait in (rt.synchronize, out.numpy, lambda: (torch.cuda.synchronize(), count_aloud[1](0, out))):
        count_aloud[1](1, out)
        wait()
        assert capsys.readouterr().out.count("\n") == 64
    graph = torch.cuda.CUDAGraph()
    count_aloud[1](1, tensor)
    with torch.cuda.graph(graph):
        count_aloud[1](2, tensor)
    graph.replay()
    graph.replay()
    rt.synchronize()
    assert capsys.readouterr().out.count("\n") == 5 * 64


@pytest.mark.gpu
def test_the_buffer_is_emptied_for_a_program_that_never_waits_through_rutile(capsys):
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(64, dtype=torch.int32, device="cuda")
    for _ in range(6):
        count_aloud[1](2000, tensor)
        torch.cuda.synchronize()
    rt.synchronize()
    printed = capsys.readouterr()
    assert (printed.out.count("\n"), printed.err) == (6 * 64 * 2000, "")
