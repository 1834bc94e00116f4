import itertools

import numpy as np
import pytest

from rutile import CompileError
from rutile.language import numbers
from rutile.language.prelude.ufuncs import UFUNCS
from rutile.language.signatures import common_type, signature
from tests.oracle import FP8, ML_DTYPES_IS_CURRENT, flattened
from tests.support import DTYPES

CLASSES = [cls for cls in (*DTYPES, *FP8) if ML_DTYPES_IS_CURRENT or cls.__module__ != "ml_dtypes"]
CLASSES += [bool, int, float, complex]


def test_every_ufunc_of_numbers_is_there():
    elementwise = {ufunc for ufunc in vars(np).values() if isinstance(ufunc, np.ufunc) and not ufunc.signature}
    assert elementwise - set(UFUNCS) == {np.isnat}


@np.errstate(all="ignore")
def test_results_have_numpys_types():
    for ufunc in UFUNCS:
        for classes in itertools.product(CLASSES, repeat=ufunc.nin):
            types = tuple(map(numbers.of_class, classes))
            try:
                expected = tuple(map(numbers.of_number, flattened(ufunc(*(cls(1) for cls in classes)))))
            except TypeError:
                with pytest.raises(CompileError):
                    signature(ufunc, *types)
                continue
            try:
                found = signature(ufunc, *types).outputs
            except CompileError as error:
                found = expected if "no order" in str(error) or "never 2" in str(error) else None
            assert found == expected, (ufunc, classes)


def test_common_types_are_numpys():
    classes = [cls for cls in CLASSES if cls.__module__ != "ml_dtypes"]
    for three in itertools.combinations_with_replacement(classes, 3):
        expected = numbers.of_dtype(np.result_type(*(cls(1) for cls in three)))
        assert common_type(*map(numbers.of_class, three)) is expected, three
