"""Kernels that do not commute, each with its model. They lose no bits, so that a wrong value lasts until it is read."""

import functools

import rutile as rt
from rutile import Array, MutArray, thread, u64

_ODD = u64(0x9E3779B97F4A7C15)


def _churn(turns):
    state = 1
    for _ in range(turns):
        state = (state ^ state >> 3) * 69069 + 1 & 0xFFFFFFFF
    return state


_churned = functools.cache(_churn)


def _stirred(value, key):
    return (value ^ value >> 29) * _ODD + key


@rt.kernel(block=128)
def stir(out: MutArray[u64], key: u64, turns: int) -> None:
    """Its first thread takes so many turns of a loop, which holds up the stream."""
    i = thread.index_1d()
    if i < len(out):
        out[i] = _stirred(out[i], key) + u64(_churn(turns) if i == 0 else 0)


def model_of_stir(out, key, turns):
    out[:] = _stirred(out, u64(key))
    out[:1] += u64(_churned(turns))


@rt.kernel(block=128)
def mix(source: Array[u64], out: MutArray[u64]) -> None:
    i = thread.index_1d()
    if i < len(out):
        out[i] = _stirred(out[i], source[i])


def model_of_mix(source, out):
    out[:] = _stirred(out, source)
