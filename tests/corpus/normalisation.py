"""Softmax, layer norm, RMS norm and cross-entropy, forward and backward."""

import math

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, i64, thread, warp
from tests.corpus.cases import Case, example, expect, floats, integers

THREADS = 128
EPS = 1e-5


def softmax_of(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def tree_reduce(scratch, v, op):
    t = thread.idx.x
    scratch[t] = v
    block.sync()  # needed
    s = block.dim.x // 2
    while s >= 1:
        if t < s:
            scratch[t] = op(scratch[t], scratch[t + s])
        block.sync()  # needed
        s //= 2
    result = scratch[0]
    block.sync()  # needed
    return result


@rt.kernel(block=THREADS)
def softmax_rows(x: Array[f32], out: MutArray[f32], cols: int):
    """A block for each row; both reductions use one scratch array."""
    scratch = block.shared(THREADS, f32)
    start = block.idx.x * cols
    top = -math.inf
    for c in range(thread.idx.x, cols, THREADS):
        top = max(top, x[start + c])
    top = tree_reduce(scratch, top, max)
    total = 0.0
    for c in range(thread.idx.x, cols, THREADS):
        out[start + c] = math.exp(x[start + c] - top)
        total += out[start + c]
    total = tree_reduce(scratch, total, lambda a, b: a + b)
    for c in range(thread.idx.x, cols, THREADS):
        out[start + c] /= total


@example(softmax_rows)
def softmax_rows_case(rng):
    x, out = floats(rng, 2, 3, 200)
    return Case(softmax_rows[3], (x.ravel(), out.ravel(), 200), expect(out, softmax_of(x)))


@rt.kernel(block=(32, 4))
def softmax_backward(y: Array[f32], grad: MutArray[f32]):
    """Turns the output's gradient into the input's, in place, with a warp for each row."""
    row = block.idx.x * block.dim.y + thread.idx.y
    if row < len(y):
        columns = range(thread.idx.x, y.shape[1], 32)
        dot = warp.sum(sum(y[row, c] * grad[row, c] for c in columns))
        for c in columns:
            grad[row, c] = y[row, c] * (grad[row, c] - dot)


@example(softmax_backward)
def softmax_backward_case(rng):
    y, grad = softmax_of(floats(rng, 10, 75)), floats(rng, 10, 75)
    return Case(softmax_backward[3], (y, grad), expect(grad, y * (grad - (y * grad).sum(1, keepdims=True))))


@rt.kernel(block=THREADS)
def layer_norm(x: Array[f32], weight: Array[f32], bias: Array[f32], out: MutArray[f32], stats: MutArray[f32]):
    """Normalises a row in each block, and saves its mean and reciprocal deviation."""
    row, n = block.idx.x, x.shape[1]
    total = squares = f32(0)
    for c in range(thread.idx.x, n, block.dim.x):
        total += x[row, c]
        squares += x[row, c] * x[row, c]
    mean = block.sum(total) / n
    rstd = 1.0 / math.sqrt(block.sum(squares) / n - mean * mean + EPS)
    if thread.idx.x == 0:
        stats[row] = mean, rstd
    for c in range(thread.idx.x, n, block.dim.x):
        out[row, c] = (x[row, c] - mean) * rstd * weight[c] + bias[c]


def row_stats(x):
    return np.stack([x.mean(1), (x.var(1) + EPS) ** -0.5], 1)


@example(layer_norm)
def layer_norm_case(rng):
    (x, out), (weight, bias), stats = floats(rng, 2, 3, 200), floats(rng, 2, 200), floats(rng, 3, 2)
    saved = row_stats(x)
    wanted = (x - saved[:, :1]) * saved[:, 1:] * weight + bias
    return Case(layer_norm[3], (x, weight, bias, out, stats), expect((out, stats), (wanted, saved)))


@rt.kernel(block=THREADS)
def layer_norm_backward(
    dy: Array[f32], x: Array[f32], weight: Array[f32], stats: Array[f32], dx: MutArray[f32], dweight: MutArray[f32]
):
    """Warps take rows in turn, and gather the weight's gradient in shared memory first."""
    partial = block.shared(1024, f32)
    rows, n = x.shape
    warps = block.dim.x // 32
    for c in range(thread.idx.x, n, block.dim.x):
        partial[c] = 0.0
    block.sync()  # needed
    for row in range(block.idx.x * warps + warp.index(), rows, grid.dim.x * warps):
        mean, rstd = stats[row]
        plain = scaled = f32(0)
        for c in range(warp.lane(), n, 32):
            g = dy[row, c] * weight[c]
            plain += g
            scaled += g * (x[row, c] - mean) * rstd
        plain, scaled = warp.sum(plain) / n, warp.sum(scaled) / n
        for c in range(warp.lane(), n, 32):
            normed = (x[row, c] - mean) * rstd
            dx[row, c] = (dy[row, c] * weight[c] - plain - normed * scaled) * rstd
            atomic.add(partial, c, dy[row, c] * normed)
    block.sync()  # needed
    for c in range(thread.idx.x, n, block.dim.x):
        atomic.add(dweight, c, partial[c])


@example(layer_norm_backward)
def layer_norm_backward_case(rng):
    (dy, x, dx), weight, dweight = floats(rng, 3, 11, 70), floats(rng, 70), np.zeros(70, f32)
    stats = row_stats(x)
    normed, g = (x - stats[:, :1]) * stats[:, 1:], dy * weight
    wanted = (g - g.mean(1)[:, None] - normed * (g * normed).mean(1)[:, None]) * stats[:, 1:], (dy * normed).sum(0)
    return Case(layer_norm_backward[2], (dy, x, weight, stats, dx, dweight), expect((dx, dweight), wanted))


@rt.kernel(block=256)
def add_rms_norm(x: MutArray[f32], residual: MutArray[f32], weight: Array[f32], hidden: int):
    """Adds the residual and normalises, both in place; thread 0 passes the scale on through shared memory."""
    sums = block.shared(8, f32)
    scale = block.shared(1, f32)
    offset = block.idx.x * hidden
    squares = f32(0)
    for i in range(thread.idx.x, hidden, block.dim.x):
        residual[offset + i] += x[offset + i]
        squares += residual[offset + i] ** 2
    squares = warp.sum(squares)
    if warp.lane() == 0:
        sums[warp.index()] = squares
    block.sync()  # needed
    if thread.idx.x == 0:
        scale[0] = 1.0 / math.sqrt(sum(sums) / hidden + EPS)
    block.sync()  # needed
    for i in range(thread.idx.x, hidden, block.dim.x):
        x[offset + i] = residual[offset + i] * scale[0] * weight[i]


def inverse_rms(x):
    return ((x * x).mean(1, keepdims=True) + EPS) ** -0.5


@example(add_rms_norm)
def add_rms_norm_case(rng):
    (x, residual), weight = floats(rng, 2, 2, 300), floats(rng, 300)
    both = x + residual
    check = expect((x, residual), (both * inverse_rms(both) * weight, both))
    return Case(add_rms_norm[2], (x.ravel(), residual.ravel(), weight, 300), check)


@rt.kernel(block=THREADS)
def rms_norm_backward(dy: Array[f32], x: Array[f32], w: Array[f32], dx: MutArray[f32], dw_parts: MutArray[f32]):
    """Each block takes a run of rows, and adds to its own row of the weight's partial gradients."""
    rows, n = x.shape
    share = rt.cdiv(rows, grid.dim.x)
    for row in range(block.idx.x * share, min(rows, (block.idx.x + 1) * share)):
        squares = dot = f32(0)
        for c in range(thread.idx.x, n, THREADS):
            squares += x[row, c] ** 2
            dot += dy[row, c] * w[c] * x[row, c]
        squares, dot = block.sum(squares), block.sum(dot)
        r = 1.0 / math.sqrt(squares / n + EPS)
        for c in range(thread.idx.x, n, THREADS):
            dx[row, c] = r * (dy[row, c] * w[c] - x[row, c] * r * r * dot / n)
            dw_parts[block.idx.x, c] += dy[row, c] * x[row, c] * r


@example(rms_norm_backward)
def rms_norm_backward_case(rng):
    (dy, x, dx), w, parts = floats(rng, 3, 5, 150), floats(rng, 150), np.zeros((2, 150), f32)
    r = inverse_rms(x)
    wanted = r * (dy * w - x * r * r * (dy * w * x).mean(1)[:, None]), np.add.reduceat(dy * x * r, [0, 3])
    return Case(rms_norm_backward[2], (dy, x, w, dx, parts), expect((dx, parts), wanted))


@rt.kernel(block=THREADS)
def cross_entropy_fused(logits: MutArray[f32], targets: Array[i64], losses: MutArray[f32]):
    """Gives each row's loss, and overwrites the logits with their gradient; a negative target is ignored."""
    row, target = logits[block.idx.x], targets[block.idx.x]
    columns = range(thread.idx.x, len(row), block.dim.x)
    if target < 0:
        for c in columns:
            row[c] = 0.0
    else:
        top = f32(-math.inf)
        for c in columns:
            top = max(top, row[c])
        top = block.max(top)
        total = f32(0)
        for c in columns:
            total += math.exp(row[c] - top)
        log_total = top + math.log(block.sum(total))
        if thread.idx.x == 0:
            losses[block.idx.x] = log_total - row[target]
        block.sync()  # needed
        for c in columns:
            row[c] = math.exp(row[c] - log_total) - (1.0 if c == target else 0.0)


@example(cross_entropy_fused)
def cross_entropy_fused_case(rng):
    logits, targets, losses = floats(rng, 3, 200), np.array([77, -100, 150]), np.zeros(3, f32)
    p, hot = softmax_of(logits), np.arange(200) == targets[:, None]
    wanted = (p - hot) * (targets >= 0)[:, None], -(np.log(p) * hot).sum(1)
    return Case(cross_entropy_fused[3], (logits, targets, losses), expect((logits, losses), wanted))


@rt.kernel(block=THREADS)
def cross_entropy_backward(probs: Array[f32], targets: Array[i64], dlogits: MutArray[f32], classes: int):
    """Copies the scaled probabilities; then one thread corrects the target's entry."""
    base = block.idx.x * classes
    scale = 1.0 / len(targets)
    for c in range(thread.idx.x, classes, block.dim.x):
        dlogits[base + c] = probs[base + c] * scale
    block.sync()  # needed
    target = targets[block.idx.x]
    if thread.idx.x == 0 and 0 <= target < classes:
        dlogits[base + target] -= scale


@example(cross_entropy_backward)
def cross_entropy_backward_case(rng):
    probs, targets, dlogits = softmax_of(floats(rng, 4, 150)), integers(rng, 150, 4, dtype=i64), floats(rng, 4, 150)
    wanted = (probs - np.eye(150)[targets]) / 4
    return Case(cross_entropy_backward[4], (probs.ravel(), targets, dlogits.ravel(), 150), expect(dlogits, wanted))
