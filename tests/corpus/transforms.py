"""Fourier and Walsh-Hadamard transforms."""

import math

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, c64, f32, thread
from tests.corpus.cases import Case, example, expect, floats

LOG_N = 8
N = 1 << LOG_N


def reverse_bits(i, bits):
    result = 0
    for _ in range(bits):
        result = (result << 1) | (i & 1)
        i >>= 1
    return result


def twiddle(k, n):
    angle = -2.0 * math.pi * k / n
    return complex(math.cos(angle), math.sin(angle))


def signals(rng, *shape):
    return floats(rng, *shape) + 1j * floats(rng, *shape)


@rt.kernel(block=N // 2)
def fft_in_place(x: MutArray[c64]):
    """Cooley-Tukey on one row in each block, loaded into bit-reversed places."""
    s = block.shared(N, c64)
    t, row = thread.idx.x, block.idx.x
    s[reverse_bits(t, LOG_N)] = x[row, t]
    s[reverse_bits(t + N // 2, LOG_N)] = x[row, t + N // 2]
    block.sync()  # needed
    half = 1
    while half < N:
        group, k = divmod(t, half)
        i = group * 2 * half + k
        even, odd = s[i], s[i + half] * twiddle(k, 2 * half)
        s[i] = even + odd
        s[i + half] = even - odd
        block.sync()  # needed
        half *= 2
    x[row, t] = s[t]
    x[row, t + N // 2] = s[t + N // 2]


@example(fft_in_place)
def fft_in_place_case(rng):
    x = signals(rng, 2, N)
    return Case(fft_in_place[2], (x,), expect(x, np.fft.fft(x)))


@rt.kernel(block=128)
def bit_reverse_permute(x: MutArray[c64], bits: int):
    """Swaps each element with the one at its reversed index."""
    i = thread.index_1d()
    if i < 1 << bits:
        j = reverse_bits(i, bits)
        if i < j:
            x[i], x[j] = x[j], x[i]


@example(bit_reverse_permute)
def bit_reverse_permute_case(rng):
    x = signals(rng, 512)
    return Case(bit_reverse_permute.over(512), (x, 9), expect(x, x.reshape([2] * 9).T.flatten()))


@rt.kernel(block=N // 2)
def fft_stockham(x: Array[c64], out: MutArray[c64]):
    """A self-sorting FFT between two shared buffers."""
    buf = block.shared((2, N), c64)
    j, base = thread.idx.x, block.idx.x * N
    for i in range(j, N, block.dim.x):
        buf[0, i] = x[base + i]
    for stage in range(LOG_N):
        src, dst, span = buf[stage & 1], buf[(stage + 1) & 1], 1 << stage
        k = j & (span - 1)
        a, b = src[j], src[j + N // 2] * twiddle(k, 2 * span)
        at = ((j - k) << 1) + k
        dst[at] = a + b
        dst[at + span] = a - b
        block.sync()  # needed
    for i in range(j, N, block.dim.x):
        out[base + i] = buf[LOG_N & 1, i]


@example(fft_stockham)
def fft_stockham_case(rng):
    x, out = signals(rng, 2, 2, N)
    return Case(fft_stockham[2], (x.ravel(), out.ravel()), expect(out, np.fft.fft(x)))


@rt.kernel(block=128)
def fft_global_pass(re: MutArray[f32], im: MutArray[f32], n: int, half: int):
    """One radix-2 pass in place over split arrays; the host doubles `half`."""
    t = thread.index_1d()
    if t >= n // 2:
        return
    k = t % half
    top = (t // half) * (2 * half) + k
    bottom = top + half
    angle = f32(-math.pi * k / half)
    c, s = math.cos(angle), math.sin(angle)
    tr = c * re[bottom] - s * im[bottom]
    ti = s * re[bottom] + c * im[bottom]
    re[bottom], im[bottom] = re[top] - tr, im[top] - ti
    re[top] += tr
    im[top] += ti


@example(fft_global_pass)
def fft_global_pass_case(rng):
    re, im = floats(rng, 2, 1024)
    even, odd = (re + 1j * im).reshape(-1, 2, 16).transpose(1, 0, 2)
    odd = odd * np.exp(-1j * np.pi * np.arange(16) / 16)
    wanted = np.stack([even + odd, even - odd], 1).ravel()
    return Case(fft_global_pass.over(512), (re, im, 1024, 16), expect((re, im), (wanted.real, wanted.imag)))


@rt.kernel(block=128)
def walsh_hadamard(data: MutArray[f32], log_n: int):
    """Transforms rows of up to 1,024 elements, with several butterflies for each thread."""
    s = block.shared(1024, f32)
    n = 1 << log_n
    base = block.idx.x << log_n
    for i in range(thread.idx.x, n, block.dim.x):
        s[i] = data[base + i]
    stride = n >> 1
    while stride > 0:
        block.sync()  # needed
        for pair in range(thread.idx.x, n >> 1, block.dim.x):
            low = pair & (stride - 1)
            i = ((pair ^ low) << 1) | low
            a, b = s[i], s[i | stride]
            s[i], s[i | stride] = a + b, a - b
        stride >>= 1
    block.sync()  # needed
    for i in range(thread.idx.x, n, block.dim.x):
        data[base + i] = s[i]


@example(walsh_hadamard)
def walsh_hadamard_case(rng):
    data, i = floats(rng, 2, 512), np.arange(512)
    hadamard = (-1.0) ** np.bitwise_count(i[:, None] & i)
    return Case(walsh_hadamard[2], (data.ravel(), 9), expect(data, data @ hadamard))
