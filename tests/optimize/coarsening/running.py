"""Runs a kernel with every pass and with none."""

import math

import rutile as rt
from rutile.optimize.switches import ALL_PASSES, NO_PASSES
from tests.optimize.vectors.comparing import optimised, placed
from tests.support import with_passes


class Twins:
    def __init__(self, function, block):
        kernel = rt.kernel(block=block)(function)
        self.kernels = [with_passes(kernel, passes) for passes in (NO_PASSES, ALL_PASSES)]
        self.block = block if isinstance(block, tuple) else (block,)

    def launches(self, shape, blocks=None):
        threads = shape if len(shape) == len(self.block) else math.prod(shape)
        return [kernel[blocks] if blocks else kernel.over(threads) for kernel in self.kernels]

    def compare(self, shape, arguments, blocks=None):
        """The optimised IR, once every byte that it leaves, around the arrays too, is seen to be the same."""
        outcomes = []
        for launch in self.launches(shape, blocks):
            wholes, given = placed(arguments)
            launch(*given)
            outcomes.append([whole.numpy().tobytes() for whole in wholes])
        is_same = outcomes[0] == outcomes[1]
        assert is_same, f"coarsening changed the results for the shape {shape}"
        return optimised(launch, given)

    def is_coarsened(self, shape, arguments, blocks=None):
        """After comparing."""
        return self.reshapes(self.compare(shape, arguments, blocks))

    def reshapes(self, kernel):
        return kernel.merged_blocks > 1 or kernel.block != (*self.block, 1, 1)[:3]
