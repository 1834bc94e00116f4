"""Tile kernels, which name no thread and no architecture: a matrix product, a softmax and attention."""

import math
import sys

import numpy as np

import rutile as rt
from rutile import Array, Const, bf16, f32, tile


@tile.kernel
def matmul(a: Array[bf16], b: Array[bf16], out: tile.Out[bf16]) -> None:
    (i, j), (m, n) = out.index, out.tile_shape
    acc = tile.zeros((m, n), f32)
    for k in range(rt.cdiv(a.shape[1], 64)):
        acc = tile.mma(tile.load(a, (i, k), (m, 64)), tile.load(b, (k, j), (64, n)), acc)
    out.store(acc)


@tile.kernel(fast_math=True)
def softmax(x: Array, out: tile.Out) -> None:
    """A piece holds whole rows."""
    rows = tile.load(x, out.index, out.tile_shape, fill=-math.inf).astype(f32)
    weights = tile.exp(rows - tile.max(rows, 1, keepdims=True))
    out.store(weights * (1 / tile.sum(weights, 1, keepdims=True)))


@tile.kernel(fast_math=True)
def attention(q: Array, k: Array, v: Array, out: tile.Out, keys: Const[int] = 128) -> None:
    """On (heads, length, dim). It goes through so many keys at a time, and rescales the sums whenever a peak rises."""
    (head, i, _), (_, m, dim) = out.index, out.tile_shape
    queries, scale = tile.load(q[head], (i, 0), (m, dim)), f32(1 / math.sqrt(q.shape[2]))
    peak, total, sums = tile.full((m, 1), -math.inf, f32), tile.zeros((m, 1), f32), tile.zeros((m, dim), f32)
    for j in range(rt.cdiv(k.shape[1], keys)):
        scores = tile.mma(queries, tile.load(k[head], (j, 0), (keys, dim)).T, tile.zeros((m, keys), f32)) * scale
        if (j + 1) * keys > k.shape[1]:
            scores = tile.where(tile.arange(keys) < k.shape[1] - j * keys, scores, -math.inf)
        higher = tile.maximum(peak, tile.max(scores, 1, keepdims=True))
        weights, decay, peak = tile.exp(scores - higher), tile.exp(peak - higher), higher
        total = total * decay + tile.sum(weights, 1, keepdims=True)
        sums = tile.mma(weights.astype(v.dtype), tile.load(v[head], (j, 0), (keys, dim)), sums * decay)
    out.store(sums * (1 / total))


def main() -> None:
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 40, 16), f32).astype(bf16)
    scores, weights, direct = np.empty((40, 40), bf16), np.empty((40, 40), f32), np.empty((1, 40, 16), f32)
    matmul(q[0], k[0].T, tile.partition(scores, (32, 32)))
    softmax(scores / 4, tile.partition(weights, (4, 64)))
    attention(q, k, v, tile.partition(direct, (1, 32, 16)), keys=16)
    exact = np.exp(q[0].astype(f32) @ k[0].astype(f32).T / 4)
    exact /= exact.sum(1, keepdims=True)
    if not (np.allclose(weights, exact, atol=0.01) and np.allclose(direct[0], exact @ v[0].astype(f32), atol=0.01)):
        sys.exit("FAILED: attention differs from NumPy's")
    print(f"PASSED: attention in steps and in one kernel matches NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    main()
