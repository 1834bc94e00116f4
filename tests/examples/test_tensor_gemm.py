import itertools

import numpy as np
import pytest

import rutile as rt
from examples import tensor_gemm
from rutile import bf16, f16, f64
from tests.language.tensor.support import padded, skip_unless_hopper

pytestmark = pytest.mark.gpu


def assert_multiplies(step, shape, dtype, orders, lay_out):
    skip_unless_hopper()
    (m, n, k), random = shape, np.random.default_rng(0)
    matrices = random.standard_normal((m, k)), random.standard_normal((k, n)), np.full((m, n), np.nan)
    a, b, out = (
        lay_out(matrix.astype(dtype, order=order), order) for matrix, order in zip(matrices, orders, strict=True)
    )
    step(a, b, out)
    rounding = 2**-8 if dtype is bf16 else 2**-11
    np.testing.assert_allclose(out.astype(f64), a.astype(f64) @ b.astype(f64), rtol=rounding, atol=1e-3)


@pytest.mark.parametrize("orders", ["CCC", "CFC", "FCF", "FFC"])
def test_sizes_that_divide_by_nothing(orders):
    assert_multiplies(tensor_gemm.matmul, (1000, 777, 523), bf16, orders, lambda matrix, _: matrix)
    assert_multiplies(tensor_gemm.by_specialised, (1000, 777, 523), bf16, orders, padded)


@pytest.mark.parametrize("name", tensor_gemm.STEPS)
def test_each_step_with_more_tiles_than_blocks_and_with_nothing_to_add(name):
    for shape in (2504, 2056, 328), (8, 8, 0):
        assert_multiplies(tensor_gemm.STEPS[name], shape, f16, "CCC", padded)


def test_the_fastest_spills_nothing_and_assumes_nothing():
    skip_unless_hopper()
    a, b, out = (rt.empty((4096, 4096), bf16) for _ in range(3))
    for orders in itertools.product("CF", "CF", "C"):
        turned = (matrix if order == "C" else matrix.T for matrix, order in zip((a, b, out), orders, strict=True))
        compiled = tensor_gemm.specialised[132].compile(*turned, tensor_gemm.Orders(*orders))
        assert compiled.resources.local_bytes == compiled.resources.spill_bytes == 0
        assert {compiled.ledger[row].status for row in ("ownership", "races", "barriers", "bounds")} == {"proved"}
