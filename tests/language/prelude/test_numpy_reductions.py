import numpy as np
import pytest

from rutile import f32, i8, u8
from tests.oracle import assert_agrees, every


@pytest.mark.parametrize("classes", [(f32, f32), (f32, int), (u8, np.bool_), (i8, u8)], ids=str)
def test_reductions_of_tuples(classes):
    def apply(a, b):
        return np.sum((a, b, a)), np.sum([b]), np.prod((a, b)), np.max((a, b)), np.min((a, b, b))

    assert_agrees(apply, every(*classes), signed_zeros=False)
