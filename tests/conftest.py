"""The suite runs on the current device, so `RUTILE_DEVICE` chooses it."""

import functools
import gc
import importlib.util
import os
import signal
import sys
import uuid
import weakref
import zlib
from pathlib import Path

import pytest
from hypothesis import settings

import rutile as rt
from rutile.codegen import llvm
from rutile.codegen.architectures import ARCHITECTURES
from rutile.compiler import pipeline
from rutile.devices.cpu.device import CpuDevice
from rutile.ir.hardware import Native
from rutile.ir.printer import format_kernel
from rutile.runtime.plan import Plan
from tests.support import assemblable_architectures

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")
gc.set_threshold(2_000_000)  # compiling makes many objects, and the collection before each module is nearly enough
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each process that a test starts spins a thread for every core
# LLVM, z3 and the assembler free their heaps after each kernel. Workers keep that memory, to save faulting it in again.
os.environ.setdefault("GLIBC_TUNABLES", f"glibc.malloc.trim_threshold={2**28}:glibc.malloc.mmap_threshold={2**25}")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored


@functools.cache
def no_gpu():
    try:
        rt.device("cuda")
    except rt.DeviceError as reason:
        return f"needs a GPU: {reason}"
    return None


def pytest_report_header():
    names = ", ".join(arch.name for arch in assemblable_architectures()) or "none, as nvJitLink is missing"
    return [f"device: {rt.device()}", f"architectures that can be assembled: {names}"]


@pytest.fixture(autouse=True, scope="module")
def _spare_the_collector_what_lasts():
    """Modules and their kernels pile up, and a full collection would come to take a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _cache_of_the_session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUTILE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("RUTILE_CACHE_MB", raising=False)
        yield


@pytest.fixture(autouse=True)
def cache_folder(_cache_of_the_session, monkeypatch):
    """One for each test, which may have planted a bug or may count what is compiled. It does not exist yet."""
    folder = Path(os.environ["RUTILE_CACHE_DIR"], uuid.uuid4().hex)
    monkeypatch.setenv("RUTILE_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True, scope="session")
def _run_llvm_once_for_each_text():
    """Kernels often come out alike, and the same text gives the same machine code whatever a test has planted."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llvm, "to_host_object", functools.lru_cache(256)(llvm.to_host_object))
        yield


@pytest.fixture(autouse=True)
def _gpu_marker(request):
    if not request.node.get_closest_marker("gpu"):
        yield
    elif no_gpu():
        pytest.skip(no_gpu())
    else:
        with rt.device("cuda"):
            yield


@pytest.fixture(autouse=True)
def _leave_no_fault_behind():
    yield
    rt.synchronize()


@pytest.fixture(autouse=True, scope="session")
def _assemble_what_the_cpu_runs():
    """Without a GPU, every kernel is still compiled and assembled, each for one of the architectures."""
    run, architectures, assembled = Plan.tailored, assemblable_architectures(), weakref.WeakKeyDictionary()

    def fitting(program):
        only = [op.needs.only[0] for op in program.kernel.body.walk() if isinstance(op, Native) and op.needs.only]
        return ARCHITECTURES[only[0]] if only else architectures[-1]

    def tailor_and_assemble(plan, device):
        if isinstance(device, CpuDevice) and (program := run(plan, None).program) not in assembled:
            spread = zlib.crc32(format_kernel(program.kernel).encode())
            target = plan.options.arch or architectures[spread % len(architectures)]
            assembled[program] = True
            try:
                code = pipeline.compile_for_gpu(program, plan.options.tuning, target)
            except rt.CompileError:  # it needs another architecture, or this fails too
                code = pipeline.compile_for_gpu(program, plan.options.tuning, plan.options.arch or fitting(program))
            assert code.assemble()[0].startswith(b"\x7fELF")
        return run(plan, device)

    with pytest.MonkeyPatch.context() as patch:
        if architectures and no_gpu():
            patch.setattr(Plan, "tailored", tailor_and_assemble)
        yield


@pytest.fixture
def assembler():
    if not assemblable_architectures():
        pytest.skip("needs nvJitLink and libdevice, from the cu13 or cu12 extra")


@pytest.fixture
def import_source(tmp_path, monkeypatch):
    """Writes bytes or text to a file, and imports it."""

    def load(source, name="module.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        spec = importlib.util.spec_from_file_location("imported", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows each time the front end runs."""
    seen, build = [], pipeline.build_program
    monkeypatch.setattr(pipeline, "build_program", lambda *args: seen.append(args) or build(*args))
    return seen
