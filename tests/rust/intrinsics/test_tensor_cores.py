"""The instructions that only a GPU has."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import rutile as rt
from rutile.devices import selection
from tests.rust.support import load
from tests.support import assemblable_architectures


@pytest.fixture(scope="module")
def kernels():
    return load(Path(__file__).with_name("tensor_cores.rs"))


def operands():
    both = np.random.default_rng(1).integers(-9, 9, (2, 64, 16)).astype(np.float16)
    return both, np.zeros((128, 37), np.float32)


@pytest.mark.gpu
def test_products_and_transposes(kernels):
    if selection.current_device().architecture.capability != 90:
        pytest.skip("needs sm_90")
    both, out = operands()
    kernels.products.options(block=128)[1](both.view(np.uint32).ravel(), out.ravel())
    product = both[0].astype(np.float32) @ both[1].T
    for rank, at in itertools.product(range(128), range(32)):
        row, column = rank // 32 * 16 + rank % 32 // 4 + at // 2 % 2 * 8, at // 4 * 8 + rank % 4 * 2 + at % 2
        assert out[rank, at] == product[row, column]
    assert out[:, 32:36].tolist() == out[:, :4].tolist()
    assert out[:, 36].all()


@pytest.mark.skipif(not assemblable_architectures(), reason="needs nvJitLink")
def test_they_assemble_and_the_cpu_refuses_them(kernels):
    both, out = operands()
    arguments = both.view(np.uint32).ravel(), out.ravel()
    assert kernels.products.options(block=128, arch="sm_90a")[1].compile(*arguments).cubin
    assert kernels.the_rest.options(block=128, arch="sm_90a")[1].compile(0, out.ravel()).cubin
    with rt.device("cpu"), pytest.raises(rt.CompileError, match=r"tensor_cores\.rs"):
        kernels.products.options(block=128)[1](*arguments)
