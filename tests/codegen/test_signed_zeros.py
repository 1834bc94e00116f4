import numpy as np
import pytest

import rutile as rt
from rutile import bf16, f16, f32, f64, thread


@rt.kernel(block=2)
def clamp(x, out):
    i = thread.index_1d()
    out[i] = min(x[i], 0.0), max(x[i], 0.0), min(0.0, x[i]), max(0.0, x[i]), min(x[i], -0.0), max(x[i], -0.0)


@pytest.mark.parametrize(("source", "result"), [(f16, f32), (bf16, f32), (f32, f64), (f64, f32), (f32, f16)])
def test_a_chosen_zero_keeps_its_sign_when_it_is_converted(source, result):
    out = np.ones((2, 6), result)
    clamp[1](np.array([0.0, -0.0], source), out)
    assert np.signbit(out).astype(int).tolist() == [[0, 0, 0, 0, 0, 0], [1, 1, 0, 0, 1, 1]]


@pytest.mark.usefixtures("assembler")
def test_a_choice_between_literals_is_still_folded():
    @rt.kernel(block=1)
    def step(x):
        x[0] *= 0.0 if x[1] > 0 else 0.5

    assert "f64" not in step[1].compile(f32([0, 0])).ptx
