"""A kernel's arguments with the right answer, in PyTorch for the GPU or in NumPy for the tests."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

Tensor = Any


@dataclass(frozen=True)
class Data:
    """Makes arrays. `xp` is `torch` or `numpy`, and the cases use only what the two share."""

    xp: ModuleType
    uniform: Callable[[tuple[int, ...]], Tensor]
    multiprocessors: int
    is_small: bool

    def size(self, full: Any, *, small: Any) -> Any:
        return small if self.is_small else full

    def random(self, *shape: int, low: float = -1, high: float = 1, dtype: str = "float32") -> Tensor:
        return self.cast(low + (high - low) * self.uniform(shape), dtype)

    def empty(self, *shape: int, dtype: str = "float32") -> Tensor:
        return self.xp.empty(shape, dtype=getattr(self.xp, dtype))

    def cast(self, array: Tensor, dtype: str = "float64") -> Tensor:
        return self.xp.asarray(array, dtype=getattr(self.xp, dtype))


def small_data() -> Data:
    return Data(np, np.random.default_rng(0).random, multiprocessors=1, is_small=True)


@dataclass(frozen=True)
class Output:
    array: Tensor
    expected: Tensor
    start: Tensor = np.nan  # poison, unless the kernel reads it
    tolerance: float = 1e-4  # for any element, as a share of the largest

    def reset(self) -> None:
        self.array[...] = self.start

    def check(self) -> None:
        error = float(abs(self.array - self.expected).max() / abs(self.expected).max())
        if not error <= self.tolerance:
            raise ValueError(f"the result is wrong, with a relative error of {error:.3g}")


@dataclass(frozen=True)
class Problem:
    title: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: list[Tensor | np.float32]
    sizes: list[int]  # what CUDA C++ is passed in place of shapes
    outputs: list[Output]
    work: float  # in `unit`, times nanoseconds
    unit: str = "GB/s"

    def check(self, run: Callable[[], object]) -> None:
        for output in self.outputs:
            output.reset()
        run()
        for output in self.outputs:
            output.check()
