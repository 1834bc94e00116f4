"""What is timed: each kernel's data, its launch, and the answer in f64."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

ELEMENTS = 2**28
SIDE = 4096


@dataclass
class Case:
    title: str
    kernel: str  # its name in every language
    grid: tuple[int, ...]
    block: tuple[int, ...]
    inputs: list[torch.Tensor]
    expected: torch.Tensor
    sizes: list[int]  # what CUDA C++ is passed in place of shapes
    work: float  # in `unit`, times seconds
    unit: str
    accumulates: bool = False  # the output must start at zero


def random(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cuda")


def add() -> Case:
    a, b, n = random(ELEMENTS), random(ELEMENTS), ELEMENTS
    return Case("Vector add, 2^28", "add", (n // 256,), (256,), [a, b], a.double() + b, [n], 12 * n / 1e9, "GB/s")


def matmul() -> Case:
    a, b, tiles = random(SIDE, SIDE) - 0.5, random(SIDE, SIDE) - 0.5, (SIDE // 16,) * 2
    expected, work = a.double() @ b.double(), 2 * SIDE**3 / 1e9
    return Case("Tiled matmul, 4096", "matmul", tiles, (16, 16), [a, b], expected, [SIDE] * 3, work, "GFLOP/s")


def tree_sum() -> Case:
    x, n = random(ELEMENTS), ELEMENTS
    expected = x.view(-1, 256).sum(1, dtype=torch.float64)
    return Case("Tree reduction, 2^28", "tree_sum", (n // 256,), (256,), [x], expected, [n], 4 * n / 1e9, "GB/s")


def shuffle_sum() -> Case:
    x, n = random(ELEMENTS), ELEMENTS
    grid = (32 * torch.cuda.get_device_properties(0).multi_processor_count,)
    expected = x.sum(0, keepdim=True, dtype=torch.float64)
    return Case("Shuffle reduction, 2^28", "shuffle_sum", grid, (256,), [x], expected, [n], 4 * n / 1e9, "GB/s", True)


CASES: list[Callable[[], Case]] = [add, matmul, tree_sum, shuffle_sum]
