import numpy as np

from examples.tensor_gemm import Orders, specialised
from rutile import f16


def test_the_specialised_product_is_proved_for_all_shapes_and_assumes_nothing():
    a, b, out = (np.empty(shape, f16) for shape in [(1100, 1000), (1000, 2000), (1100, 2000)])
    ledger = specialised[7].check(a, b, out, Orders("C", "C", "C"))
    assert ledger["races"].status == ledger["barriers"].status == "proved"
    assert "shape[1] ==" not in str(ledger)
