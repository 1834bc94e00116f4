"""What an example is made of."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import rutile as rt


@dataclass(frozen=True)
class Case:
    """Run it with `case.launch(*case.args)`, and then `case.check()`."""

    launch: rt.Launch
    args: tuple
    check: Callable[[], None]


@dataclass(frozen=True)
class Example:
    kernel: rt.Kernel
    build: Callable[[np.random.Generator], Case]

    def make(self):
        """A case with fresh arrays, and the same values each time."""
        return self.build(np.random.default_rng(zlib.crc32(self.kernel.__name__.encode())))


def example(kernel):
    """Makes a function from a random generator to a `Case` the example of a kernel."""
    return lambda build: Example(kernel, build)


def examples_in(namespace):
    return {value.kernel.__name__: value for value in namespace.values() if isinstance(value, Example)}


def expect(outputs, wanted):
    """A check that an array, or each of a tuple of them, has come to hold the wanted values."""
    pairs = list(zip(outputs, wanted, strict=True)) if isinstance(outputs, tuple) else [(outputs, wanted)]

    def check():
        for output, values in pairs:
            if output.dtype.kind in "fc":
                np.testing.assert_allclose(output, values, rtol=1e-4, atol=1e-4)
            else:
                np.testing.assert_array_equal(output, values)

    return check


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def integers(rng, stop, *shape, dtype=np.int32):
    return rng.integers(0, stop, shape).astype(dtype)
