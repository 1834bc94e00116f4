"""A softmax over rows that arrive in parts. A thread has a list of values for each of its rows."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rutile import unroll, warp

Rows = Sequence[Sequence[Any]]


def _folded(op: Callable[[Any, Any], Any], values: Sequence[Any]) -> Any:
    """As a tree, so that few steps wait for each other."""
    half = len(values) // 2
    return op(_folded(op, values[:half]), _folded(op, values[half:])) if half else values[0]


def _shared_out(op: Callable[[Any, Any], Any], value: Any, lanes: int) -> Any:
    for level in unroll(range(lanes.bit_length() - 1)):
        value = op(value, warp.shuffle_xor(value, 1 << level))
    return value


class Softmax(NamedTuple):
    """Each row's greatest score so far, and the thread's part of the sum of its weights, of which the greatest is 1."""

    peaks: Sequence[Any]
    sums: Sequence[Any]

    def extended(self, scores: Rows, scale: Any, lanes: int) -> tuple["Softmax", Rows, Sequence[Any]]:
        """Also gives the weights `2 ** (scale * (score - peak))`, and each row's factor for all earlier weights.

        So many adjacent lanes share a row.
        """
        tops = [_shared_out(np.fmax, _folded(np.fmax, row), lanes) for row in scores]
        peaks = [np.fmax(top, peak) for top, peak in zip(tops, self.peaks, strict=True)]
        # To take one fused instruction, a weight rounds `peak * scale`, and for a huge peak that error would overflow
        # it. Such scores are not known to within 1, so they may as well go unscaled.
        coarse = 2.0 ** (np.finfo(type(scale)).nmant + 3)
        gains = [scale if abs(peak) < coarse else 1 for peak in peaks]
        offsets = [peak * -gain for peak, gain in zip(peaks, gains, strict=True)]
        weights = [[math.exp2(x * gains[i] + offsets[i]) for x in row] for i, row in enumerate(scores)]
        factors = [math.exp2((self.peaks[i] - peak) * gains[i]) for i, peak in enumerate(peaks)]
        sums = [self.sums[i] * factors[i] + _folded(operator.add, row) for i, row in enumerate(weights)]
        return Softmax(peaks, sums), weights, factors

    def last_factors(self, lanes: int) -> Sequence[Any]:
        """They make each row's weights add up to 1. As in PyTorch, a row with no keys gives zeros."""
        totals = [_shared_out(operator.add, part, lanes) for part in self.sums]
        return [1 / total if total else 0 for total in totals]


def start(rows: int, dtype: Any) -> Softmax:
    """The peaks are finite, so that a part whose scores are all masked gives weights of 0 and not NaN."""
    return Softmax([np.finfo(dtype).min] * rows, [dtype(0)] * rows)
