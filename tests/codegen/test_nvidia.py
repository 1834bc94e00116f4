import math

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, f32, thread
from rutile.codegen import nvidia
from rutile.codegen.architectures import ARCHITECTURES


def divide(x: Array[f32], out: MutArray[f32]):
    i = thread.index_1d()
    out[i] = x[i] / math.sqrt(x[i + 1]) + i // int(x[0])


def compiled():
    return rt.kernel(divide, arch="sm_80")[4].compile(np.ones(2048, f32), np.ones(1024, f32))


def test_a_kernel_is_a_whole_program_in_which_division_is_no_call_by_the_abi(assembler):
    whole = compiled()
    cubin, relocatable = nvidia.assemble_as_written(whole.ptx, "divide_kernel", ARCHITECTURES["sm_80"])
    assert b".text.__cuda_sm20_div" in cubin
    assert b".text.__cuda_sm20_div" not in whole.cubin
    assert 0 < whole.resources.registers <= relocatable.registers
    assert b"test_nvidia.py" in whole.cubin  # for profilers


def test_if_libnvvm_refuses_a_kernel_is_assembled_as_written(assembler, monkeypatch):
    module = nvidia.EMPTY_NVVM_MODULE
    monkeypatch.setattr(nvidia, "EMPTY_NVVM_MODULE", module.replace("i32 2,", "i32 99,"))
    with pytest.warns(rt.PerformanceWarning, match="relocatable code"):
        assert b".text.__cuda_sm20_div" in compiled().cubin
    monkeypatch.setattr(nvidia, "EMPTY_NVVM_MODULE", module)
    assert b".text.__cuda_sm20_div" not in compiled().cubin
