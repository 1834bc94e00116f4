import inspect
import math

import numpy as np

from rutile import f32, i32, tile
from rutile.language.tile import elementwise
from tests.tile.running import assert_like_numpy, everywhere

_SHARED = [name for name, _ in inspect.getmembers(elementwise, inspect.isfunction) if name in tile.__all__]
_ARITIES = {name: len(inspect.signature(getattr(tile, name)).parameters) for name in _SHARED if hasattr(np, name)}
_PAIRS = tuple((getattr(np, name), getattr(tile, name), arity) for name, arity in _ARITIES.items())


@everywhere
def test_functions_are_numpys(device):
    def functions(module, *given):
        return tuple((theirs if module is np else ours)(*given[:arity]) for theirs, ours, arity in _PAIRS)

    assert len(_PAIRS) > 30
    with device():
        assert_like_numpy(functions, f32([0.25, -0.5, 0, np.nan]), f32([-1, 0.125, 2, 3]), f32([4]), rtol=1e-6)


@everywhere
def test_any_function_of_numbers(device):
    def steps(n, limit):
        count = i32(0)
        while n != 1 and count < limit:  # padding, which holds 0, would divide by it
            n, count = (3 * n + 1 if n % 2 else n // 2) + 0 // n, count + 1
        return count

    def functions(module, n, x):
        if module is np:
            return np.vectorize(steps)(n, 9), 1 / np.sqrt(x), f32([math.erf(each) for each in x])
        return tile.each(steps, n, 9), tile.rsqrt(x), tile.erf(x)

    with device():
        assert_like_numpy(functions, np.arange(1, 38, dtype=i32), f32([0.5, 2]), rtol=1e-6)
