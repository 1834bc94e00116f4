"""Kernels that several files make ops of."""

import math

import rutile as rt
from rutile import Array, MutArray, atomic, thread


@rt.kernel
def add(x: Array, y: Array, out: MutArray):
    i = thread.index_1d()
    if i < len(out):
        out[i] = x[i] + y[i]


@rt.kernel
def squash(x: Array, bias: Array | None, out: MutArray, gain: float = 1.0):
    row, col = thread.index_2d()
    if row < x.shape[0] and col < x.shape[1]:
        out[row, col] = math.tanh(gain * x[row, col] + (0 if bias is None else bias[col]))


@rt.kernel
def squash_backward(grad_out: Array, out: Array, gain: float, grad_x: MutArray, grad_bias: MutArray | None):
    row, col = thread.index_2d()
    if row < out.shape[0] and col < out.shape[1]:
        slope = grad_out[row, col] * (1 - out[row, col] ** 2)
        grad_x[row, col] = gain * slope
        if grad_bias is not None:
            atomic.add(grad_bias, col, slope)


@rt.kernel
def total(x: Array, out: MutArray):
    i = thread.index_1d()
    if i < x.size:
        atomic.add(out, 0, x.ravel()[i])


def squash_op(**options):
    return rt.torch.custom_op(squash, **{"outputs": {"out": "x"}, "backward": squash_backward} | options)


def squashed(x, bias, gain=1.0):
    return (gain * x + (0 if bias is None else bias)).tanh()
