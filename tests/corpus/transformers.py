"""Attention, rotary embeddings, embedding gradients and optimisers."""

import math

import numpy as np

import rutile as rt
from rutile import Array, Const, MutArray, atomic, block, f32, grid, i32, i64, thread
from tests.corpus.cases import Case, example, expect, floats, integers
from tests.corpus.normalisation import softmax_of

QUERIES, KEYS = 32, 16
CHUNK = 512


@rt.kernel(block=QUERIES)
def flash_attention(q: Array[f32], k: Array[f32], v: Array[f32], out: MutArray[f32], dim: Const[int]):
    """Causal attention with an online softmax: a thread for each query, and shared tiles of keys and values."""
    keys = block.shared((KEYS, dim), f32)
    values = block.shared((KEYS, dim), f32)
    scores = block.shared(QUERIES * KEYS, f32)
    acc = thread.local(dim, f32)
    head, length, t = block.idx.y, q.shape[1], thread.idx.x
    i = block.idx.x * QUERIES + t
    top, total = f32(-math.inf), f32(0)
    for start in range(0, min(length, (block.idx.x + 1) * QUERIES), KEYS):
        block.sync()  # needed
        for e in range(t, KEYS * dim, QUERIES):
            j, d = divmod(e, dim)
            if start + j < length:
                keys[j, d] = k[head, start + j, d]
                values[j, d] = v[head, start + j, d]
        block.sync()  # needed
        if i >= length or start > i:
            continue
        visible, new_top = min(KEYS, i + 1 - start), top
        for j in range(visible):
            s = 0.0
            for d in range(dim):
                s += q[head, i, d] * keys[j, d]
            scores[t * KEYS + j] = s / math.sqrt(dim)
            new_top = max(new_top, scores[t * KEYS + j])
        shrink = math.exp(top - new_top)
        top, total = new_top, total * shrink
        for d in range(dim):
            acc[d] *= shrink
        for j in range(visible):
            p = math.exp(scores[t * KEYS + j] - top)
            total += p
            for d in range(dim):
                acc[d] += p * values[j, d]
    if i < length:
        for d in range(dim):
            out[head, i, d] = acc[d] / total


@example(flash_attention)
def flash_attention_case(rng):
    q, k, v, out = floats(rng, 4, 2, 37, 4)
    wanted = softmax_of(np.where(np.tri(37), q @ k.transpose(0, 2, 1) / 2, -np.inf)) @ v
    return Case(flash_attention[2, 2], (q, k, v, out, 4), expect(out, wanted))


@rt.kernel(block=128)
def rope(x: MutArray[f32], positions: Array[i64], heads: int, head_dim: int):
    """Rotates the two halves of each head together, in place, with a block for each token."""
    token, half = block.idx.x, head_dim // 2
    for i in range(thread.idx.x, heads * half, block.dim.x):
        head, pair = i // half, i % half
        first = (token * heads + head) * head_dim + pair
        angle = positions[token] * 10000.0 ** (-pair / half)
        cos, sin = math.cos(angle), math.sin(angle)
        a, b = x[first], x[first + half]
        x[first] = a * cos - b * sin
        x[first + half] = b * cos + a * sin


@example(rope)
def rope_case(rng):
    x, positions = floats(rng, 3, 7, 48), integers(rng, 100, 3, dtype=i64)
    turned = (x[..., :24] + 1j * x[..., 24:]) * np.exp(1j * positions[:, None, None] * 1e4 ** (-np.arange(24) / 24))
    return Case(rope[3], (x.ravel(), positions, 7, 48), expect(x, np.concatenate([turned.real, turned.imag], 2)))


def embedding_case(rng, launch):
    tokens, dy, table = integers(rng, 9, 20), floats(rng, 20, 150), floats(rng, 9, 150)
    wanted = table.copy()
    np.add.at(wanted, tokens, dy)
    return Case(launch, (tokens, dy, table), expect(table, wanted))


@rt.kernel(block=256)
def embedding_backward(tokens: Array[i32], dy: Array[f32], table: MutArray[f32]):
    """Adds each token's gradient to its row of the table, atomically."""
    width = table.shape[1]
    for i in grid.stride(len(tokens) * width):
        t, c = i // width, i % width
        atomic.add(table, (tokens[t], c), dy[t, c])


@example(embedding_backward)
def embedding_backward_case(rng):
    return embedding_case(rng, embedding_backward[3])


@rt.kernel(block=128)
def embedding_backward_by_column(tokens: Array[i32], dy: Array[f32], table: MutArray[f32]):
    """The deterministic form: a thread owns a column, and walks all the tokens."""
    c = thread.index_1d()
    if c < table.shape[1]:
        for t in range(len(tokens)):
            table[tokens[t], c] += dy[t, c]


@example(embedding_backward_by_column)
def embedding_backward_by_column_case(rng):
    return embedding_case(rng, embedding_backward_by_column.over(150))


@rt.kernel(block=128)
def adamw(p: MutArray[f32], g: Array[f32], m: MutArray[f32], v: MutArray[f32], lr: float, decay: float, step: int):
    """One step of AdamW, with a chunk of the parameters for each block."""
    beta1, beta2 = 0.9, 0.999
    begin = block.idx.x * CHUNK
    for i in range(begin + thread.idx.x, min(begin + CHUNK, len(p)), block.dim.x):
        m[i] = beta1 * m[i] + (1 - beta1) * g[i]
        v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i]
        update = m[i] / (1 - beta1**step) / (math.sqrt(v[i] / (1 - beta2**step)) + 1e-8)
        p[i] -= lr * (update + decay * p[i])


@example(adamw)
def adamw_case(rng):
    (p, g, m), v = floats(rng, 3, 1100), rng.random(1100, f32)
    new_m, new_v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    new_p = p - 0.1 * (new_m / (1 - 0.9**3) / np.sqrt(new_v / (1 - 0.999**3)) + 0.01 * p)
    return Case(adamw[3], (p, g, m, v, 0.1, 0.01, 3), expect((p, m, v), (new_p, new_m, new_v)))
