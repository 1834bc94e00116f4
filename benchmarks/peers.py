"""Each contender turns a case and an output into a function that launches it once, on the default stream."""

import functools
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import cupy
import numpy as np
import torch

from benchmarks import in_numba, in_rutile
from benchmarks.cases import Case

Run = Callable[[], object]


def rutile(case: Case, out: torch.Tensor) -> Run:
    return functools.partial(getattr(in_rutile, case.kernel)[case.grid], *case.inputs, out)


@functools.cache
def _cuda_module() -> cupy.RawModule:
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(__file__).with_name("in_cuda.cu"), Path(folder, "peers.cubin")
        arch = "sm_{}{}".format(*torch.cuda.get_device_capability())
        subprocess.run(["nvcc", "-O3", f"-arch={arch}", "-cubin", source, "-o", cubin], check=True)
        module = cupy.RawModule(path=str(cubin))
        module.compile()
    return module


def cuda(case: Case, out: torch.Tensor) -> Run:
    arguments = *(np.uint64(tensor.data_ptr()) for tensor in [*case.inputs, out]), *map(np.int32, case.sizes)
    return functools.partial(_cuda_module().get_function(case.kernel), case.grid, case.block, arguments)


def numba(case: Case, out: torch.Tensor) -> Run:
    arrays = [in_numba.cuda.as_cuda_array(tensor) for tensor in [*case.inputs, out]]
    return functools.partial(getattr(in_numba, case.kernel)[case.grid, case.block], *arrays)


CONTENDERS: dict[str, Callable[[Case, torch.Tensor], Run]] = {"Rutile": rutile, "CUDA C++": cuda, "Numba": numba}
