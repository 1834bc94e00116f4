"""Each contender turns a problem into a function that launches it once, on the default stream.

A contender imports its library when it is first used, so a run that leaves one out does not wait for it.
"""

import functools
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import in_rutile
from benchmarks.problems import Problem

Run = Callable[[], object]


class Code(NamedTuple):
    ptx: str
    disassemble: Callable[[], str]  # slow, so it waits until nothing is being timed


class Entry(NamedTuple):
    run: Run
    code: Callable[[], Code] | None = None


def disassemble(cubin: bytes, *options: str) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        listing = subprocess.check_output(["cuobjdump", "-sass", *options, file.name], text=True)
    return re.sub(r"\s*/\* 0x\w{16} \*/", "", listing)


def rutile(name: str, problem: Problem) -> Entry:
    launch = getattr(in_rutile, name)[problem.grid]

    def code() -> Code:
        compiled = launch.compile(*problem.arguments)
        return Code(compiled.ptx, functools.partial(disassemble, compiled.cubin))

    return Entry(functools.partial(launch, *problem.arguments), code)


@functools.cache
def built_by_nvcc(capability: tuple[int, int]) -> tuple[str, bytes]:
    """The PTX and the cubin of every kernel."""
    with tempfile.TemporaryDirectory() as folder:
        source, arch = Path(__file__).with_name("in_cuda.cu").resolve(), "-arch=sm_{}{}".format(*capability)
        subprocess.run(["nvcc", "-O3", arch, "-cubin", "--keep", source], cwd=folder, check=True)
        return Path(folder, "in_cuda.ptx").read_text(), Path(folder, "in_cuda.cubin").read_bytes()


def cuda(name: str, problem: Problem) -> Entry:
    import cupy
    import torch

    ptx, cubin = built_by_nvcc(torch.cuda.get_device_capability())
    module = cupy.cuda.Module()
    module.load(cubin)
    arguments = [value if np.isscalar(value) else np.uint64(value.data_ptr()) for value in problem.arguments]
    arguments += map(np.int32, problem.sizes)
    run = functools.partial(module.get_function(name), problem.grid, problem.block, tuple(arguments))
    entry = re.search(rf"(?ms)^\.visible \.entry {name}\(.*?^}}", ptx)[0]
    return Entry(run, lambda: Code(entry, functools.partial(disassemble, cubin, "-fun", name)))


def numba(name: str, problem: Problem) -> Entry:
    from benchmarks import in_numba

    kernel, wrap = getattr(in_numba, name), in_numba.cuda.as_cuda_array
    arguments = [value if np.isscalar(value) else wrap(value) for value in problem.arguments]

    def code() -> Code:
        signature = kernel.signatures[-1]
        return Code(kernel.inspect_asm(signature), functools.partial(kernel.inspect_sass, signature))

    return Entry(functools.partial(kernel[problem.grid, problem.block], *arguments), code)


def pytorch(name: str, problem: Problem) -> Entry | None:
    import torch

    if name not in ("add", "add_f16"):
        return None
    a, b, out = problem.arguments
    return Entry(functools.partial(torch.add, a, b, out=out))


CONTENDERS: dict[str, Callable[[str, Problem], Entry | None]] = {
    contender.__name__: contender for contender in (rutile, cuda, numba, pytorch)
}
TITLES = {"rutile": "Rutile", "cuda": "CUDA C++", "numba": "Numba", "pytorch": "PyTorch"}
