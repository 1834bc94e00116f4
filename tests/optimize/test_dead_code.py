import numpy as np

import rutile as rt
from tests.support import refusal


def test_an_unused_load_goes_but_its_check_stays():
    def unused(x, k):
        _ = x[k] * 2

    ir = rt.kernel(unused)[1].compile(np.zeros(2), 5).ir
    assert "load" not in ir
    assert "mul" not in ir
    refusal(unused, np.zeros(2), 5, error=IndexError)
