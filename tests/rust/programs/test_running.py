"""One program, built once, and run where there is no rustc, no source and nothing in the cache."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rutile as rt
from tests.rust.support import line_of, skip_without_rustc
from tests.support import ROOT, run_python

SOURCE = Path(__file__).with_name("program.rs")


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    skip_without_rustc()
    folder = tmp_path_factory.mktemp("é and spaces")
    result = run_python("-m", "rutile", "build", source := shutil.copy(SOURCE, folder), "-o", folder)
    assert result.returncode == 0, result.stderr
    assert result.stderr.splitlines()[-1] == f"rutile: wrote {folder / 'program.rutile'}"
    assert "warning" not in result.stderr
    os.remove(source)
    environment = {
        **os.environ,
        "PATH": "",
        "RUSTC": str(folder / "missing"),
        "RUST_BACKTRACE": "0",
        "PYTHONPATH": str(ROOT / "src"),
        "RUTILE_CACHE_DIR": str(folder / "cache"),
        "RUTILE_DEVICE": rt.device().name,
    }
    environment.pop("PYTHONUNBUFFERED", None)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", "rutile", "run", "program.rutile"]
    return lambda *arguments: subprocess.Popen([*command, *arguments], cwd=folder, env=environment, text=True, **pipes)


def finish(process):
    """Its status, its output, and its errors after the line that names the device."""
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert errors.startswith("rutile: the device is "), errors
    assert "Traceback" not in errors
    return process.returncode, output, errors.partition("\n")[2]


def assert_shows_the_fault_once(errors, heading):
    assert errors.startswith(f"{heading}index out of bounds: the len is 999 but the index is 999\n"), errors
    assert errors.count(f"program.rs:{line_of(SOURCE, 'the line that can fail')}:") == 1
    assert "from[index.get()]" in errors


def test_buffers_launches_streams_the_order_of_output_and_a_fault_that_main_returns(start):
    status, output, errors = finish(start("checks"))
    assert_shows_the_fault_once(errors, "Error: KernelFault: ")
    assert (status, output) == (1, "before\nkernel\nbetween\nkernel\nafter\nall checked")


def test_a_fault_that_the_program_never_sees_fails_the_run(start):
    status, _, errors = finish(start("unseen"))
    assert_shows_the_fault_once(errors, "error[KernelFault]: ")
    assert status == 1


@pytest.mark.parametrize(("mode", "words"), [("other", "no checks are called"), ("host", "only a kernel can use")])
def test_a_panic_gives_101(start, mode, words):
    status, _, errors = finish(start(mode))
    assert (status, words in errors, "thread 'main'" in errors) == (101, True, True)


def test_arguments_input_and_stack_are_the_programs_own_and_ctrl_c_ends_a_wait(start):
    process = start("stall", "é b", "--size", "--", "--device")
    print("typed", file=process.stdin, flush=True)
    line = process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert finish(process) == (-signal.SIGINT, "", "")
    assert line == '["program.rutile", "stall", "é b", "--size", "--device"] Some(Ok("typed")) 1\n'
